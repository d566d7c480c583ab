import { expect, test } from "vitest";
import {
  type BigQueryOptions,
  csv,
  type CsvOptions,
  fromFiles,
  jsonl,
  pipeline,
  toBigQuery,
  watchFiles,
} from "weirflow";
import { lines, project, reference } from "./project.ts";

const schema = "id:INT64";

function feed(
  reading: CsvOptions = { schema },
  writing: BigQueryOptions = {},
  source: typeof fromFiles = watchFiles as never,
) {
  const bq = project({ splitBytes: 40 });
  const options = { schema, unknownFields: "add", ...writing };
  const deployed = bq.deploy(
    pipeline("feed", (p) => void p.read(source("gs://in/*", csv(reading))).write(toBigQuery("d.t", options as object))),
  );
  return {
    bq,
    deployed,
    types: async () => (await bq.table("d.t")).schema!.fields.slice(1).map(({ type }) => type),
    values: async () => (await bq.rows("d.t")).sort((a, b) => Number(a.id) - Number(b.id)).map(({ x }) => x),
  };
}
const file = (cells: readonly string[], first = 0) => `id,x\n${cells.map((x, i) => `${first + i},${x}\n`).join("")}`;

test.for([
  [["1", "", "9007199254740993"], "INT64", ["1", null, "9007199254740993"]],
  [["1", "2.50"], "FLOAT64", [1, 2.5]],
  [["1", "12345678901234567890123"], "NUMERIC", ["1", "12345678901234567890123"]],
  [["TRUE", "false"], "BOOL", [true, false]],
  [["2026-01-02"], "DATE", ["2026-01-02"]],
  [["03:04:05"], "TIME", ["03:04:05"]],
  [["2026-01-02 03:04:05"], "DATETIME", ["2026-01-02T03:04:05"]],
  [["2026-01-02T03:04:05+01:00"], "TIMESTAMP", ["2026-01-02T02:04:05.000000Z"]],
] as const)("an extra CSV column of %j becomes %s", async ([cells, type, values]) => {
  const f = feed();
  await f.deployed.land("gs://in/a", file(cells));
  expect([await f.types(), await f.values()]).toEqual([[type], values]);
});

test.for(["007", "0E8", "+15551234567", "03/04/2026", "2026-02-30", "n/a"])(
  "%s in the last split leaves every cell as it was written",
  async (last) => {
    for (const usual of ["2.50", "TRUE", "2026-01-02T03:04:05+01:00"]) {
      const cells = [...Array<string>(30).fill(usual), last];
      const f = feed(undefined, {}, fromFiles);
      f.bq.objects.put("gs://in/a", file(cells));
      expect((await f.deployed.run()).error).toBeUndefined();
      expect([await f.types(), await f.values()]).toEqual([["STRING"], cells]);
    }
  },
);

test("a later value that the column would change, or cannot hold, is set aside alone", async () => {
  const f = feed({});
  await f.deployed.land("gs://in/a", file(["1", ""]));
  await f.deployed.land("gs://in/b", file(["007", "1.5", "", "2"], 2));
  expect(await f.values()).toEqual(["1", null, null, "2"]);
  expect(await f.bq.deadLetters()).toMatchObject([
    { line: 2, column: "x", reason: expect.stringMatching(/would be changed.*STRING/) },
    { line: 3, column: "x" },
  ]);
});

test("a column that the format declares keeps its text, and Avro temporary files are no obstacle", async () => {
  const f = feed({ schema: "id:INT64,x:STRING" }, { tempFileFormat: "AVRO" });
  await f.deployed.land("gs://in/a", "id,x,y\n1,12,12\n");
  expect(await f.types()).toEqual(["STRING", "INT64"]);
});

test("a batch staged before its column got a narrower type waits whole until the column is changed", async () => {
  const f = feed();
  f.bq.hooks.before = () => {
    delete f.bq.hooks.before;
    return f.bq.given("d.t", { schema: "id:INT64,x:INT64" });
  };
  await f.deployed.land("gs://in/a", file(["007"]));
  await f.bq.replay(f.deployed);
  expect(await f.bq.deadLetters()).toMatchObject([{ reason: expect.stringMatching(/x is NULLABLE INT64.*STRING/) }]);
  await f.bq.real.deleteTable(reference("d.t"));
  await f.bq.given("d.t", { schema: "id:INT64,x:STRING" });
  await f.bq.replay(f.deployed);
  expect(await f.values()).toEqual(["007"]);
});

async function loaded(...rows: object[]) {
  const bq = project();
  const sink = toBigQuery("d.t", { schema, unknownFields: "add" } as object);
  await bq
    .deploy(pipeline("feed", (p) => void p.read(watchFiles("gs://in/*", jsonl())).write(sink)))
    .land("gs://in/a", lines(rows.map((row, id) => ({ id, ...row }))));
  const written = (await bq.rows("d.t")).sort((a, b) => Number(a.id) - Number(b.id));
  return { values: written.map(({ x }) => x), refusedLines: (await bq.deadLetters()).map(({ line }) => line) };
}

test("a nested column widens whatever lies beside it", async () => {
  expect(await loaded({ x: [{ b: 1 }] }, { x: [{ b: "abc" }, {}] })).toEqual({
    values: [[{ b: "1" }], [{ b: "abc" }, { b: null }]],
    refusedLines: [],
  });
  expect(
    await loaded({ x: { a: [1, [2]], b: 1 } }, { x: { a: 1, b: "abc", c: true, "no name!": null } }),
  ).toMatchObject({
    values: [{ b: "1" }, { b: "abc", c: true }],
    refusedLines: [],
  });
});

test("names that differ only in case, and a value of another shape, cost no other row", async () => {
  expect(await loaded({ y: 1, Y: 2 }, { x: 1 }, { x: { a: 1 } })).toEqual({ values: ["1"], refusedLines: [1, 3] });
  expect(await loaded({ x: { a: 1, A: 2 } })).toEqual({ values: ['{"a":1,"A":2}'], refusedLines: [] });
});
