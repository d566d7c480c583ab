import { existsSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { eventually, pipelineSource, project, start } from "../../support/command.ts";

test("Ctrl-C says how to resume, and resuming doubles nothing", async () => {
  const wait = 'async (n) => { console.log("in"); while (!existsSync("go")) await setTimeout(20); return n; }';
  const top = 'import { existsSync } from "node:fs"; import { setTimeout } from "node:timers/promises";';
  const { weirflow, folder, write } = project({
    "p.ts": pipelineSource(`p.create([1]).map(${wait}).write(toFiles("out/x", jsonl()));`, top),
  });
  const { child, output, closed } = start(folder, "run", "p.ts");
  await eventually(() =>
    expect(output).toMatchObject({ stdout: "in\n", stderr: expect.stringContaining("0 rows read") }),
  );
  expect((await weirflow("status")).stdout).toContain("1 running");
  child.kill("SIGINT");
  expect((await closed)[0]).toBe(130);
  expect(output.stderr).toContain("run the same command again");
  expect(existsSync(join(folder, "out"))).toBe(false);
  write("go", "");
  expect(JSON.parse((await weirflow("run", "p.ts", "--json")).stdout)).toMatchObject({ rowsWritten: 1 });
});

test.each([
  ["a throw", "p.create([7]).map((n) => n.a.b);", 1, /step "map": Cannot read.*thrown at p\.ts:3, given 7/],
  ["a missing param", "p.create([params.day]);", 2, /^p\.ts:3: .*--param day=/],
  ["a syntax error", "p.create([;", 1, /^p\.ts:3:11: /],
  ["a promise that never settles", "p.create([1]).map(() => new Promise(() => {}));", 1, /nothing will ever settle/],
  ["an unhandled rejection", 'p.create([1]).map((n) => void Promise.reject(new Error("lost")));', 1, /p\.ts:3: lost/],
  [
    "a graph that is built at random",
    "p.create([1]).write(toFiles(`out/${Math.random()}`, jsonl()));",
    1,
    /differently each time/,
  ],
])("%s is reported without a stack", async (_, body, status, message) => {
  const result = await project({ "p.ts": pipelineSource(body) }).weirflow("run", "p.ts", "--workers", "1");
  expect(result).toMatchObject({ status, stdout: "", stderr: expect.stringMatching(message) });
  expect(result.stderr).not.toMatch(/^\s+at /m);
});

test("a pipeline imports CommonJS, installed or its own, and may leave a timer running", async () => {
  const { weirflow } = project({
    "node_modules/old/package.json": '{ "name": "old", "main": "index.js" }',
    "node_modules/old/index.js": 'module.exports = Object.fromEntries([["twice", (n) => 2 * n]]);',
    "lib/own.cjs": 'exports.folder = require("node:path").basename(__dirname);',
    "p.ts": pipelineSource(
      "p.create([2]).map((n) => console.log(twice(n), folder));",
      'import { twice } from "old"; import { folder } from "./lib/own.cjs"; setInterval(() => {}, 1000);',
    ),
  });
  expect(await weirflow("run", "p.ts")).toMatchObject({ status: 0, stdout: "4 lib\n" });
});

test("a bad row that fails a run says how to get past it, and other failures do not", async () => {
  const { weirflow } = project({ "a.csv": "id\n1\nx\n" });
  const load = (file: string) => weirflow("load", file, "--table", "d.t", "--schema", "id:INT64");
  expect((await load("a.csv")).stderr).toMatch(/a\.csv, line 3, .*"x".*\nNothing was written\..*--max-bad-rows/);
  expect((await load("missing.csv")).stderr).not.toContain("--max-bad-rows");
});

test("a misspelt import is reported with its line", async () => {
  const { weirflow } = project({ "p.ts": '\nimport { pipelin } from "weirflow";\nexport default pipelin;' });
  expect(await weirflow("run", "p.ts")).toMatchObject({
    status: 1,
    stderr: 'p.ts:2: weirflow has no export "pipelin". Check its spelling.\n',
  });
});

test("a run that finds nothing to read says where it looked, or which marker is missing", async () => {
  const { weirflow, write } = project({
    "p.ts": pipelineSource('p.read(watchFiles("gs://in/*.csv", csv(), { waitFor: "_DONE" })).map(() => 1);'),
  });
  expect((await weirflow("run", "p.ts")).stderr).toMatch(/No new file is in \S+\.weirflow\/buckets\/in\/\*\.csv/);
  write(".weirflow/buckets/in/a.csv", "n\n1\n");
  expect((await weirflow("run", "p.ts")).stderr).toContain("Files wait for a marker, such as gs://in/_DONE.");
});
