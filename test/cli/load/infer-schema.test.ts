import fc from "fast-check";
import { expect, test } from "vitest";
import { formatByName } from "../../../cli/load/formats.ts";
import { inferSchema } from "../../../cli/load/infer-schema.ts";
import type { ReadingOptions } from "../../../cli/load/spec.ts";
import { ManualClock } from "../../../core/ports/local/manual-clock.ts";
import { MemoryObjects } from "../../../core/ports/local/memory-objects.ts";
import type { TableField } from "../../../core/ports/warehouse.ts";
import { avroFile, EVERY_PARQUET_TYPE, parquetFile } from "../../core/formats/binary-files.ts";
import { rowsOf } from "../../core/formats/reading.ts";

const brief = (fields: TableField[]): string =>
  fields
    .map(
      ({ name, type, mode, fields }) =>
        `${name}:${fields ? `{${brief(fields)}}` : type}${mode === "REPEATED" ? "[]" : ""}`,
    )
    .join();

/** The schema of some files, and their rows, every one of which must fit it. */
async function infer(files: Record<string, string | Uint8Array>, options: ReadingOptions = {}) {
  const objects = new MemoryObjects(new ManualClock());
  const stored = Object.entries(files).map(([name, content]) => objects.put(`gs://b/${name}`, content));
  const schema = (await inferSchema(objects, stored, options))!;
  const rows = [];
  for (const [name, content] of Object.entries(files))
    rows.push(...(await rowsOf(formatByName(schema, options), content, { name })));
  return { schema: brief(schema.fields), rows: rows as Record<string, unknown>[] };
}

const column = (cells: readonly string[], options?: ReadingOptions) =>
  infer({ "a.tsv": `id\tv\n${cells.map((cell) => `1\t${cell}\n`).join("")}` }, options);

test.for<[string, string[], ReadingOptions?]>([
  ["INT64", ["1", "", "-9223372036854775808"]],
  ["INT64", ["1", "NULL"], { nullValues: ["NULL"] }],
  ["NUMERIC", ["1", "9223372036854775808"]],
  ["NUMERIC", ["0.5", "9007199254740993"]],
  ["BIGNUMERIC", ["0.1234567890123456789"]],
  ["FLOAT64", ["1", "2.5", "1e-7", "NaN"]],
  ["FLOAT64", ["1.234", "0,5"]],
  ["INT64", ["1.234", "1.234.567"]],
  ["FLOAT64", ["+1.5", "(2)"]],
  ["STRING", ["1", "007"]],
  ["STRING", ["0E8", "1E5"]],
  ["STRING", ["+15551234567"]],
  ["STRING", ["555 123 456"]],
  ["STRING", ["1".repeat(40)]],
  ["STRING", ["1.5", "2,5"]],
  ["STRING", [...Array<string>(50_000).fill("1"), "n/a"]],
  ["STRING", ["NO", "NO"]],
  ["STRING", ["NaN"]],
  ["STRING", [""]],
  ["BOOL", ["TRUE", "false", "Yes"]],
  ["DATE", ["2026-01-02", "3 Jan 2026", "03/04/2026", "25/04/2026"]],
  ["STRING", ["2026-01-02", "2026-02-30"]],
  ["STRING", ["13/04/2026", "04/13/2026"]],
  ["STRING", ["1.2.30"]],
  ["DATETIME", ["2026-01-02", "2026-01-02 03:04"]],
  ["TIMESTAMP", ["2026-01-02 03:04"], { timeZone: "Asia/Tokyo" }],
  ["TIMESTAMP", ["2026-01-02T03:04:05+01:00"]],
  ["STRING", ["2026-01-02T03:04:05Z", "2026-01-02T03:04:05"]],
  ["STRING", ["2026-01-02T03:04:05.123456789Z"]],
  ["TIME", ["03:04:05", "3:04 PM"]],
])("%s, case %#", async ([type, cells, options]) => {
  expect((await column(cells, options)).schema).toBe(`id:INT64,v:${type}`);
});

test("a lone header fixes no types", async () => {
  const objects = new MemoryObjects(new ManualClock());
  expect(await inferSchema(objects, [objects.put("gs://b/a.csv", "id,n\n,\n")], {})).toBeUndefined();
});

test("what is ambiguous is not guessed", async () => {
  await expect(column(["03/04/2026"])).rejects.toThrow(/--date-order/);
  await expect(column(["1,234"])).rejects.toThrow(/--decimal-mark/);
});

test("whatever a column holds, it loads or is called ambiguous, and no digit is lost", async () => {
  const cell = fc.stringMatching(/^[-+]?[0-9]{1,22}([.,][0-9]{1,12})?$/);
  const digits = (value: unknown) =>
    String(value)
      .replace(/e.*|\D/g, "")
      .replace(/^0+|0+$/g, "");
  await fc.assert(
    fc.asyncProperty(fc.array(cell, { minLength: 1, maxLength: 3 }), async (cells) => {
      const found = await column(cells).catch((error: Error) => void expect(error.message).toMatch(/ambiguous/));
      if (found) expect(found.rows.map(({ v }) => digits(v))).toEqual(cells.map(digits));
    }),
    { seed: 2, numRuns: 500 },
  );
});

test("files are merged by column, each with its own spellings", async () => {
  expect(
    await infer({ "a.csv": "Id,Cost $,2nd\n1,2.5,x\n", "b.csv": "cost;ID;new\n2,5;2;y\n", "c.jsonl": '{"id":3}' }),
  ).toMatchObject({
    schema: "Id:INT64,Cost:FLOAT64,_2nd:STRING,new:STRING",
    rows: [{ Id: 1n, Cost: 2.5, _2nd: "x" }, { Id: 2n, Cost: 2.5, new: "y" }, { Id: 3n }],
  });
});

test("nested JSON becomes RECORD and REPEATED, and what has no one shape becomes JSON", async () => {
  const rows = [
    {
      who: { "first name": "A" },
      items: [{ n: 1 }],
      zip: "01",
      at: "2026-01-02T03:04:05Z",
      mixed: 1,
      grid: [[1]],
      holes: [null],
      either: 1,
      "C++": 1,
      id: 1,
      ID: "x",
    },
    { who: { age: 1 }, items: [{ n: 1.5, tags: [] }], zip: "12", mixed: "a", either: { a: 1 }, empty: {}, "C#": true },
  ];
  const found = await infer({ "a.json": JSON.stringify(rows) });
  expect(found.schema).toBe(
    "who:{first_name:STRING,age:INT64},items:{n:FLOAT64,tags:STRING[]}[],zip:STRING,at:TIMESTAMP,mixed:STRING,grid:JSON,holes:JSON,either:JSON,C++:INT64,id:INT64,ID_2:STRING,empty:JSON,C#:BOOL",
  );
  expect(found.rows).toMatchObject([
    { mixed: "1", "C++": 1n, ID_2: "x" },
    { either: { a: 1 }, "C#": true },
  ]);
});

test("XML is typed as CSV is, and an element that ever repeats is REPEATED", async () => {
  const found = await infer({ "a.xml": '<a><r id="1"><n>2</n></r><r id="2"><n>3</n><n>4</n><zip>01</zip></r></a>' });
  expect(found).toMatchObject({ schema: "id:INT64,n:INT64[],zip:STRING", rows: [{ n: [2n] }, { n: [3n, 4n] }] });
});

test("Avro and Parquet keep the types that they declare", async () => {
  const fields = [
    { name: "code", type: "string" },
    { name: "day", type: ["null", { type: "int", logicalType: "date" }] },
  ];
  const avro = await avroFile({ type: "record", name: "R", fields }, [{ code: "1", day: null }]);
  expect((await infer({ "a.avro": avro })).schema).toBe("code:STRING,day:DATE");
  expect((await infer({ "a.parquet": await parquetFile(EVERY_PARQUET_TYPE) })).schema).toBe(
    "big:INT64,huge:NUMERIC,small_one:INT64,real:FLOAT64,flag:BOOL,word:STRING,bytes:BYTES,wide:NUMERIC,narrow:NUMERIC,day:DATE,clock:TIME,civil:DATETIME,instant:TIMESTAMP,list:NUMERIC[],grid:JSON,buyer:{since:DATE,tags:STRING[]},map:JSON,doc:JSON,missing:DATE,uuid:STRING",
  );
});

test("a Parquet column is widened only if its rows hold what BigQuery's type cannot", async () => {
  const file = await parquetFile(`SELECT * FROM (VALUES
    (TIMESTAMP_NS '2026-01-02 03:04:05', TIMESTAMP_NS '2026-01-02 03:04:05', [9007199254740993], [1]),
    (TIMESTAMP_NS '2026-01-02 03:04:05.000006', TIMESTAMP_NS '2026-01-02 03:04:05.123456789', NULL, [1, NULL])
  ) AS t(micros, nanos, whole, "with holes")`);
  const { schema, rows } = await infer({ "a.parquet": file });
  expect(schema).toBe("micros:DATETIME,nanos:STRING,whole:INT64[],with_holes:JSON");
  expect(rows[1]).toMatchObject({ nanos: "2026-01-02T03:04:05.123456789", with_holes: [1, null] });
});

test("keys that differ only in case keep their own columns, in any order and when one is missing", async () => {
  expect(await infer({ "a.jsonl": '{"id":1}\n{"ID":"x","id":2}\n{"ID":"y"}\n' })).toEqual({
    schema: "id:INT64,ID_2:STRING",
    rows: [
      { id: 1n, ID_2: null },
      { id: 2n, ID_2: "x" },
      { id: null, ID_2: "y" },
    ],
  });
});
