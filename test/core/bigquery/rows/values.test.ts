import { describe, expect, test } from "vitest";
import { parseSchema } from "../../../../core/bigquery/schema/schema.ts";
import { parseTableSpec, tableName } from "../../../../core/bigquery/destinations/table-spec.ts";
import { rowReader, valueReader } from "../../../../core/bigquery/rows/values.ts";
import { edgeRows, everyType } from "../every-type.ts";

const read = (type: string, value: unknown) => valueReader(parseSchema(`c:${type}`).fields[0])(value);

describe("a value", () => {
  test.each([
    ["INT64", "-12", -12],
    ["INT64", "1.20e2", 120],
    ["INT64", 5n, 5],
    ["BIGINT", "9223372036854775807", 2n ** 63n - 1n],
    ["FLOAT64", "-inf", -Infinity],
    ["FLOAT64", "NaN", NaN],
    ["FLOAT64", "100000000000000000000000", 1e23],
    ["NUMERIC", "1.50", "1.50"],
    ["NUMERIC", 1e-7, "0.0000001"],
    ["BOOL", "FALSE", false],
    ["BYTES", "AP8=", new Uint8Array([0, 255])],
    ["DATE", "2024-2-29", "2024-02-29"],
    ["DATE", new Date(0), "1970-01-01"],
    ["TIME", "3:04:05.5", "03:04:05.500000"],
    ["DATETIME", "2026-01-02 03:04", "2026-01-02T03:04:00"],
    ["TIMESTAMP", "2026-01-01 00:30:00.000006+01:00", "2025-12-31T23:30:00.000006Z"],
    ["TIMESTAMP", "2026-01-02", "2026-01-02T00:00:00.000000Z"],
    ["TIMESTAMP", 1767225600001, "2026-01-01T00:00:00.001000Z"],
    ["STRING:REPEATED", null, []],
  ])("for %s, %o is read as %o", (type, value, expected) => {
    expect(read(type, value)).toEqual(expected);
  });

  test.each([
    ["INT64", "9007199254740993", /BIGINT/],
    ["INT64", 1.5, /whole number/],
    ["INT64", "", /whole number/],
    ["INT64", "0x10", /whole number/],
    ["BIGINT", 2 ** 60, /lost digits/],
    ["BIGINT", 2n ** 63n, /too large/],
    ["FLOAT64", "1e999", /range/],
    ["FLOAT64", 9007199254740993n, /rounded/],
    ["NUMERIC", 0.1 + 0.2, /rounded/],
    ["NUMERIC", "1e29", /too large/],
    ["BIGNUMERIC", "6e38", /too large/],
    ["BOOL", "maybe", /BOOL/],
    ["STRING", "\ud83e", /half/],
    ["STRING", {}, /STRING/],
    ["BYTES", "not base64!", /base64/],
    ["DATE", "2026-02-29", /DATE/],
    ["DATE", new Date(1), /DATE/],
    ["TIME", "03:04:05.0000001", /TIME/],
    ["DATETIME", "2026-01-02T03:04:05+02:00", /zone/],
    ["TIMESTAMP", 1767225600, /seconds or milliseconds/],
    ["TIMESTAMP", "0001-01-01T00:00:00+01", /TIMESTAMP/],
    ["JSON", { a: NaN }, /JSON/],
    ["GEOGRAPHY", "Paris", /WKT/],
    ["STRING:REQUIRED", undefined, /REQUIRED/],
    ["STRING:REPEATED", ["a", null], /null/],
  ])("for %s, %o is refused", (type, value, message) => {
    expect(() => read(type, value)).toThrow(message);
  });
});

test("edge values pass the row check unchanged", () => {
  expect(edgeRows.map(rowReader(everyType.fields, { wideIntegers: true }))).toEqual(edgeRows);
});

test("a nested field is named by its path", () => {
  expect(() => rowReader(everyType.fields)({ id: 1, nested: [{ stray: 1 }] })).toThrow(/"nested\.stray"/);
});

test.each([
  ["id", /Write it like/],
  ["id:TEXT", /Use one of STRING/],
  ["id:INT64:NEEDED", /Use one of NULLABLE/],
  ["id:INT64,ID:STRING", /twice/],
  ["a.b:INT64", /cannot be a column's name/],
  ["_file_name:STRING", /keeps names/],
  ["r:RECORD", /no fields/],
  ["", /no columns/],
])("the schema %o is refused", (schema, message) => {
  expect(() => parseSchema(schema)).toThrow(message);
});

test("table specs", () => {
  const name = (spec: string) => tableName(parseTableSpec(spec, "home"));
  expect(["d.t", "p.d.t$20260102", "example.com:p:d.t"].map(name)).toEqual([
    "home:d.t",
    "p:d.t$20260102",
    "example.com:p:d.t",
  ]);
  for (const spec of ["t", "d.", "d.t$", "d.../t", "d.t`; DROP", "a.b.c.d", "d-x.t"])
    expect(() => name(spec)).toThrow(/is not a table/);
});
