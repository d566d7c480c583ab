import { execFile } from "node:child_process";
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { promisify } from "node:util";
import ts from "typescript";
import { afterAll, beforeAll, expect, test } from "vitest";
import { runPipeline } from "weirflow/testing";
import { ROOT } from "../support/command.ts";
import { inputFor } from "./made-up-input.ts";
import { blocks, pages } from "./pages.ts";

let folder: string;
const fileOf = ({ place }): string => join(folder, `${place.replace(/\W/g, "-")}.ts`);

beforeAll(() => {
  // Inside the project, so that "weirflow" is the source.
  mkdirSync(join(ROOT, ".cache"), { recursive: true });
  folder = mkdtempSync(join(ROOT, ".cache", "docs-"));
  for (const block of blocks) writeFileSync(fileOf(block), block.code);
});
afterAll(() => rmSync(folder, { recursive: true }));

test("every example compiles", () => {
  const { config } = ts.readConfigFile(join(ROOT, "tsconfig.json"), (path) => ts.sys.readFile(path));
  const { options } = ts.convertCompilerOptionsFromJson(config.compilerOptions, ROOT);
  const program = ts.createProgram(blocks.map(fileOf), { ...options, pathsBasePath: ROOT });
  const problems = blocks.flatMap((block) => {
    const file = program.getSourceFile(fileOf(block))!;
    return [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)].map(
      ({ start = 0, messageText }) =>
        `${block.path}:${block.line + file.getLineAndCharacterOfPosition(start).line} ${ts.flattenDiagnosticMessageText(messageText, "\n")}`,
    );
  });
  expect(blocks.length).toBeGreaterThan(0);
  expect(problems).toEqual([]);
});

const isPipeline = ({ code }): boolean => code.includes("export default pipeline(");

test.each(blocks.filter(isPipeline))("the pipeline at $place reads rows and writes some", async (block) => {
  const { default: pipeline } = await import(fileOf(block));
  const { counts, deadLetters } = await runPipeline(pipeline, inputFor(pipeline, block.code));
  expect(deadLetters).toEqual([]);
  expect(counts.rowsRead).toBeGreaterThan(0);
  expect(counts.rowsWritten).toBeGreaterThan(0);
});

test.each(blocks.filter((block) => !isPipeline(block)))("the module at $place runs", async (block) => {
  // Its own assertions are the test. Those inside a runner's `test` need that runner.
  const running = block.code.includes('from "node:test"')
    ? promisify(execFile)(process.execPath, [join(ROOT, "dist/cli/main.js"), "test", fileOf(block)])
    : import(fileOf(block));
  await expect(running).resolves.toBeDefined();
});

const withoutCode = (text: string): string => text.replace(/^ *```[^]*?^ *```$/gm, "");

function anchorsOf(path: string): string[] {
  return [...withoutCode(readFileSync(path, "utf8")).matchAll(/^#+ (.*)$/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\d _-]/gu, "")
      .replaceAll(" ", "-"),
  );
}

test("every relative link leads to a file, and to a heading if it names one", () => {
  const links = pages.flatMap(({ path, text }) =>
    [...withoutCode(text).matchAll(/\]\((?![a-z]+:)([^)#]*)(?:#([^)]*))?\)/g)].map(([, to, anchor]) => ({
      path,
      to,
      anchor,
    })),
  );
  const broken = links.filter(({ path, to, anchor }) => {
    const target = join(ROOT, to === "" ? path : join(dirname(path), to));
    return !existsSync(target) || (anchor !== undefined && !anchorsOf(target).includes(anchor));
  });
  expect(links.length).toBeGreaterThan(0);
  expect(broken).toEqual([]);
});
