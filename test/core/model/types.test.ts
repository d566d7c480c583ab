import { join } from "node:path";
import ts from "typescript";
import { expect, test } from "vitest";
import { ROOT } from "../../support/command.ts";

test("element types flow through every transform with no `any`, and mistakes do not compile", () => {
  const fixture = join(import.meta.dirname, "fixtures/types.ts");
  const { config } = ts.readConfigFile(join(ROOT, "tsconfig.json"), (path) => ts.sys.readFile(path));
  const { options } = ts.convertCompilerOptionsFromJson(config.compilerOptions, ROOT);
  const program = ts.createProgram([fixture], { ...options, pathsBasePath: ROOT });
  const file = program.getSourceFile(fixture)!;
  const lines = file.text.split("\n");
  const failing = program
    .getSemanticDiagnostics(file)
    .map(({ start }) => lines[file.getLineAndCharacterOfPosition(start!).line]);
  expect([...new Set(failing)]).toEqual(lines.filter((line) => line.endsWith("// refused")));
});
