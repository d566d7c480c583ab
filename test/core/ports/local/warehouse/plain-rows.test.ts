import fc from "fast-check";
import { expect, test } from "vitest";
import { encoderFor } from "../../../../../core/bigquery/rows/row-encoder.ts";
import { FolderObjects } from "../../../../../core/ports/local/folder-objects.ts";
import { plainRowSkipper, plainValuePattern } from "../../../../../core/ports/local/warehouse/plain-rows.ts";
import { scratchFolder } from "../../../../contract/scratch.ts";
import { fails, openWarehouse, schemaOf, succeeds } from "../../../../contract/warehouse-kit.ts";

test("the plain dates are exactly the days that exist", () => {
  const pattern = plainValuePattern("DATE");
  const wrong = [];
  for (const year of ["0001", "0004", "0100", "0400", "1900", "1996", "2000", "2026", "2028", "9999"]) {
    for (let i = 0; i < 1400; i++) {
      const day = year + String(i).padStart(4, "0").replace(/../g, "-$&");
      if (pattern.test(`"${day}"`) !== (new Date(day).toJSON()?.startsWith(day) ?? false)) wrong.push(day);
    }
  }
  expect(wrong).toEqual([]);
});

test("plain rows, which DuckDB reads in place, keep their values", async () => {
  const { load, rows } = await openWarehouse({ objects: new FolderObjects(scratchFolder()) });
  const schema = schemaOf("s:STRING", "i:INT64", "f:FLOAT64", "b:BYTES", "t:TIMESTAMP");
  const date = fc.date({ min: new Date("0001-01-01"), max: new Date("9999-12-31"), noInvalidDate: true });
  const row = fc.record({
    s: fc.option(fc.string({ unit: "binary" })),
    i: fc.bigInt({ min: -(8n * 10n ** 18n), max: 8n * 10n ** 18n }).map(String),
    f: fc.oneof(fc.double({ min: 1e-90, max: 1e90, noNaN: true }), fc.integer(), fc.constantFrom("NaN", "-Infinity")),
    b: fc.uint8Array().map((bytes) => Buffer.from(bytes).toString("base64")),
    t: date.map((instant) => instant.toISOString().replace("Z", "123Z")),
  });
  const written = fc.sample(row, { seed: 1, numRuns: 3000 });
  const text = Buffer.from(written.map((each) => JSON.stringify(each)).join("\n"));
  expect(plainRowSkipper(schema.fields)(text.toString("latin1"), 0)).toBe(text.length);
  await succeeds(load("t", text, { schema }));
  expect(await rows("t")).toEqual(written);
});

test("the rows that pipelines stage are plain, with declared or inferred columns", async () => {
  const { load, rows } = await openWarehouse();
  const schema = schemaOf("i:INT64", "f:FLOAT64", "z:FLOAT64", "b:BOOL", "n:NUMERIC", "t:TIMESTAMP", "s:STRING");
  const row = { i: 8e15, f: 0.1 + 0.2, z: -0, b: false, n: "1.5", t: "2026-01-02T03:04:05.000006Z", s: "é\n" };
  for (const fields of [schema.fields, schema.fields.map((field) => ({ ...field, isInferred: true }))]) {
    const line = Buffer.from(encoderFor(fields)(row));
    expect(plainRowSkipper(schema.fields)(line.toString("latin1"), 0)).toBe(line.length);
    await succeeds(load("t", line, { schema, writeDisposition: "WRITE_TRUNCATE" }));
    expect(await rows("t")).toEqual([{ ...row, i: "8000000000000000" }]);
  }
});

test("a wide row is plain only if every one of its columns is", () => {
  const { fields } = schemaOf(...Array.from({ length: 1500 }, (_, i) => `c${i}:INT64`));
  const skip = plainRowSkipper(fields);
  const lineWith = (changes: object) =>
    `${JSON.stringify({ ...Object.fromEntries(fields.map(({ name }, i) => [name, i])), ...changes })}\n`;
  const plain = lineWith({}) + lineWith({ c700: undefined, c1499: undefined });
  expect(skip(plain, 0)).toBe(plain.length);
  for (const name of ["c0", "c700", "c1499", "stray"])
    expect(skip(plain + lineWith({ [name]: 1.5 }) + plain, 0)).toBe(plain.length);
});

test("files that are read in place and files that are rewritten keep their order", async () => {
  const objects = new FolderObjects(`${scratchFolder()}/it's`);
  const { load, stage, ids } = await openWarehouse({ objects });
  const many = Array.from({ length: 50_000 }, (_, id) => ({ id }));
  const sourceUris = [await stage('{ "id": -1 }'), await stage(many), await stage('{"id":-2}\n{"ID":-3}\n{"id":-4}')];
  await succeeds(load("t", "", { sourceUris }));
  expect(await ids("t")).toEqual([-1, ...many.map(({ id }) => id), -2, -3, -4]);
  await fails(load("t", [...many, { id: 1.7 }]), "invalid", "1.7");
});

test("a folder's name is not taken for a pattern", async () => {
  const { load, ids } = await openWarehouse({ objects: new FolderObjects(`${scratchFolder()}/id=7/[a]`) });
  await succeeds(load("t", [{ id: 1 }]));
  expect(await ids("t")).toEqual([1]);
});

test("a row may be far larger than DuckDB's default limit", async () => {
  const { warehouse, load } = await openWarehouse({ objects: new FolderObjects(scratchFolder()) });
  await succeeds(load("t", [{ s: "x".repeat(40e6) }, { s: "y" }], { schema: schemaOf("s:STRING") }));
  expect((await warehouse.query("weirflow-test", "select sum(len(s)) n from shop.t")).rows).toEqual([
    { n: "40000001" },
  ]);
});

test("a table may have 10,000 columns", async () => {
  const { load, rows } = await openWarehouse();
  const schema = schemaOf(...Array.from({ length: 10_000 }, (_, i) => `c${i}:STRING`));
  await succeeds(load("t", [{ c9999: "last" }], { schema }));
  expect(await rows("t")).toMatchObject([{ c0: null, c9999: "last" }]);
});
