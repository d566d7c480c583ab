import { expect, test } from "vitest";
import { pipelineSource, project } from "../support/command.ts";

const cyclic = "p.create([1]).map(() => { const a = []; a.push(a); return a; })";

test.each([
  [
    "a value that a sink refuses",
    'p.create([{ id: "x" }])\n.write(toBigQuery("d.t", { schema: "id:INT64" }));',
    /^step "toBigQuery": column "id": "x" is not a whole number.*thrown at p\.ts:4, given \{ id: 'x' \}/,
  ],
  ["a value that is no pair", "p.create([7])\n.groupByKey();", /^step "groupByKey": 7 is not.*keyBy.*p\.ts:4/],
  [
    "a DoFn that cannot be set up",
    'p.create([1]).parDo({ process() {},\nsetup() { throw new Error("no database"); } });',
    /^Step "parDo": no database \(thrown at p\.ts:4\)/,
  ],
  [
    "a value that contains itself, at a branch",
    `const all = ${cyclic};\nall.map(String); all.map(String);`,
    /^Step "map": .*Circular.* contains itself.*p\.ts:3/,
  ],
  [
    "a stateful DoFn's output that contains itself",
    'p.create([["k", 1]])\n.statefulParDo({ initialState: () => 0, *process() { const a = []; a.push(a); yield a; } }).map(String);',
    /^Step "statefulParDo": .*Circular.* contains itself.*p\.ts:4/,
  ],
  [
    "a stateful DoFn's input that contains itself",
    `${cyclic}.keyBy(() => "k").statefulParDo({ initialState: () => 0, process() {} });`,
    /^Step "statefulParDo": .*contains itself/,
  ],
  [
    "a created value that contains itself",
    "const a = []; a.push(a);\np.create([a]);",
    /^Step "create": .*itself.*p\.ts:4/,
  ],
])("%s is reported with its step and the user's line", async (_, body, message) => {
  const result = await project({ "p.ts": pipelineSource(body) }).weirflow("run", "p.ts", "--workers", "1");
  expect(result).toMatchObject({ status: 1, stderr: expect.stringMatching(message) });
});
