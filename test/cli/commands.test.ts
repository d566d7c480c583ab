import { spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { MAIN, pipelineSource, project } from "../support/command.ts";

function start(folder: string, ...args: string[]) {
  const child = spawn(process.execPath, [MAIN, ...args], { cwd: folder });
  onTestFinished(() => void child.kill("SIGKILL"));
  const output = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"] as const) child[stream].on("data", (chunk) => (output[stream] += chunk));
  return { child, output, closed: once(child, "close") };
}

const until = (check) => vi.waitFor(check, { timeout: 120_000, interval: 100 });

test("init makes a project that runs and passes its test, and overwrites nothing", async () => {
  const manifest = { name: "mine", scripts: { start: "node server.js" } };
  const { weirflow, folder, write } = project({ "package.json": JSON.stringify(manifest) });
  expect((await weirflow("init")).status).toBe(0);
  expect(JSON.parse(readFileSync(join(folder, "package.json"), "utf8")).scripts).toMatchObject({
    start: "node server.js",
    "start:pipeline": "weirflow run pipeline.ts",
    test: "weirflow test pipeline.test.ts",
  });
  expect(JSON.parse((await weirflow("run", "pipeline.ts", "--json")).stdout)).toMatchObject({
    rowsRead: 4,
    rowsWritten: 4,
  });
  expect(await weirflow("test", "pipeline.test.ts")).toMatchObject({
    status: 0,
    stdout: expect.stringContaining("pass 2"),
  });
  write("pipeline.ts", "mine");
  await weirflow("init");
  expect(readFileSync(join(folder, "pipeline.ts"), "utf8")).toBe("mine");
  expect((await weirflow("test", "pipeline.test.ts")).status).toBe(1);
});

test("a bad row is found, mended and replayed, with the params of the last run", async () => {
  const orders = (check: string) =>
    pipelineSource(`p.read(watchFiles("in/*.csv", csv({ schema: "id:INT64,note:STRING" })))
      .map((row) => { console.log("noise"); ${check}; return row; })
      .write(toBigQuery(params.table, { schema: "id:INT64,note:STRING" }));`);
  const { weirflow, write, folder } = project({
    "p.ts": orders('if (row.id === 2) throw new Error("no " + row.note)'),
    "in/a.csv": "id,note\n1,a\n2,\x1b[2Jb\n",
  });
  const run = await weirflow("run", "p.ts", "--param", "table=d.t", "--json");
  expect([run.status, JSON.parse(run.stdout)]).toMatchObject([3, { rowsRead: 2, rowsWritten: 1, deadLetters: 1 }]);
  expect(run.stderr).toContain("noise");
  expect(JSON.parse((await weirflow("dead-letters", "--json")).stdout)).toMatchObject([
    { file: expect.stringMatching(/in\/a\.csv$/), line: 3, step: "map", thrownAt: "p.ts:4" },
  ]);
  expect((await weirflow("dead-letters")).stdout).toContain('line 3, step "map": no b (thrown at p.ts:4)');
  expect((await weirflow("status", "--since", "1h")).stdout).toMatch(/a\.csv +loaded +\S+ +2 +1 +1 +local:d\.t/);

  expect((await weirflow("replay", "p.ts")).status).toBe(3);
  write("p.ts", orders(""));
  const replays = await Promise.all([weirflow("replay"), weirflow("replay", "p.ts")]);
  expect(replays.map(({ status }) => status)).toEqual([0, 0]);
  expect((await weirflow("query", "select id from d.t order by 1")).stdout).toBe("id\n1\n2\n");
  await weirflow("run", "p.ts", "--param", "table=d.t");
  expect(readdirSync(join(folder, ".weirflow/compiled"))).toHaveLength(1);
});

test("a held file is released, and a paused pipeline takes nothing in", async () => {
  const { weirflow, write } = project({
    "p.ts": pipelineSource('p.read(watchFiles("in/*.csv", csv())).write(toFiles("out/x", jsonl()));'),
    "in/a.csv": "n\n1\n",
  });
  const rowsRead = async (...args: string[]) => JSON.parse((await weirflow(...args, "--json")).stdout).rowsRead;
  await weirflow("run", "p.ts");
  write("in/a.csv", "n\n1\n2\n");
  expect((await weirflow("run", "p.ts")).status).toBe(3);
  expect((await weirflow("pause", "p.ts")).status).toBe(0);
  expect(await rowsRead("release", "p.ts", "in/a.csv")).toBe(0);
  expect(await rowsRead("resume", "p.ts")).toBe(2);
  expect(await weirflow("reload", "p.ts", "in/a.csv")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("--append"),
  });
});

test("rows stops quietly when its reader does", async () => {
  const { weirflow, folder } = project({
    "p.ts": pipelineSource(
      'p.create([0]).flatMap(() => Array.from({ length: 50000 }, (_, n) => ({ n }))).write(toBigQuery("d.t", { schema: "n:INT64" }));',
    ),
  });
  await weirflow("run", "p.ts");
  expect(new Set((await weirflow("rows", "d.t")).stdout.trim().split("\n")).size).toBe(50_000);
  const { child, output, closed } = start(folder, "rows", "d.t");
  await once(child.stdout, "data");
  child.stdout.destroy();
  expect([(await closed)[0], output.stderr]).toEqual([0, ""]);
  expect(await weirflow("rows", "d.missing")).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("There is no table"),
  });
});

test("Ctrl-C says how to resume, and resuming doubles nothing", async () => {
  const wait = 'async (n) => { console.log("in"); while (!existsSync("go")) await setTimeout(20); return n; }';
  const top = 'import { existsSync } from "node:fs"; import { setTimeout } from "node:timers/promises";';
  const { weirflow, folder, write } = project({
    "p.ts": pipelineSource(`p.create([1]).map(${wait}).write(toFiles("out/x", jsonl()));`, top),
  });
  const { child, output, closed } = start(folder, "run", "p.ts");
  await until(() => expect(output).toMatchObject({ stdout: "in\n", stderr: expect.stringContaining("0 rows read") }));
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

test("graph shows the fused stages, as text or Mermaid", async () => {
  const { weirflow } = project({
    "p.ts": pipelineSource(
      `p.create([1]).keyBy((n) => n, { name: 'say "hi"' }).groupByKey().write(toFiles("gs://out/x", jsonl()));`,
    ),
  });
  expect((await weirflow("graph", "p.ts")).stdout).toMatch(
    /stage-create → stage-group-by-key\n {2}create .*\n {2}say "hi" /,
  );
  expect((await weirflow("graph", "p.ts", "--mermaid")).stdout).toMatch(
    /^flowchart TD\n[^]*say #34;hi#34;[^]*s1 --> s2/,
  );
});

test("every command's help has an example, and wrong usage gives status 2", async () => {
  const { weirflow } = project();
  const names = [
    ...(await weirflow("--help")).stdout.split("Commands:")[1].matchAll(/^ {2}(?!help|weirflow)([a-z-]+) /gm),
  ].map(([, name]) => name);
  expect(names).toEqual(expect.arrayContaining(["init", "run", "load", "dev", "build", "status", "replay"]));
  for (const name of names)
    expect((await weirflow(name, "--help")).stdout).toMatch(new RegExp(`Examples?:\n +weirflow ${name}`));
  for (const args of [["nonsense"], ["run", "missing.ts"], ["rows", "nodot"], ["status", "--since", "soon"]])
    expect((await weirflow(...args)).status).toBe(2);
});

test("a row that load set aside is replayed with the options of the latest load", async () => {
  const { weirflow } = project({ "a.csv": "id,v\n1,2\n2,n/a\n" });
  await weirflow("load", "a.csv", "--table", "d.t", "--schema", "id:INT64,v:INT64", "--max-bad-rows", "1");
  await weirflow("load", "a.csv", "--table", "d.t", "--null-value", "n/a");
  expect((await weirflow("replay")).status).toBe(0);
  expect((await weirflow("query", "select * from d.t order by 1")).stdout).toBe("id  v\n1   2\n2   null\n");
});

test("replay goes through a running dev, once that has the mended code", async () => {
  const orders = (check: string) =>
    pipelineSource(
      `p.read(watchFiles("in/*.csv", csv())).map((row) => { ${check}; return row; }).write(toFiles("out/x", jsonl()));`,
    );
  const { weirflow, folder, write } = project({ "p.ts": orders('throw new Error("no")'), "in/a.csv": "id,v\n1,2\n" });
  const { child, output, closed } = start(folder, "dev", "p.ts", "--port", "0");
  await until(() => expect(output.stderr).toContain("set aside"));
  write("p.ts", orders(""));
  const { status, stdout } = await weirflow("replay", "p.ts", "--json");
  expect([status, JSON.parse(stdout)]).toMatchObject([0, { rowsReplayed: 1, rowsWritten: 1 }]);
  child.kill("SIGINT");
  await closed;
});
