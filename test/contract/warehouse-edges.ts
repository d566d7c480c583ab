import { field } from "./warehouse-kit.ts";

/** The least and greatest, or else the most awkward, values of each type, as a `RowPage` has them. */
const EDGES: Record<string, unknown[]> = {
  STRING: ["", "\ufeff'\"\\\n\0\u2028é🦆", "null"],
  INT64: ["-9223372036854775808", "9223372036854775807", "0"],
  FLOAT64: [-0, 5e-324, 1.7976931348623157e308, "NaN", "Infinity", "-Infinity", 0.1 + 0.2, 0],
  NUMERIC: ["-99999999999999999999999999999.999999999", "0.000000001", "0", "100"],
  BIGNUMERIC: [
    "-578960446186580977117854925043439539266.34992332820282019728792003956564819968",
    "578960446186580977117854925043439539266.34992332820282019728792003956564819967",
    "0.00000000000000000000000000000000000001",
  ],
  BOOL: [false, true],
  BYTES: ["", "AP+A", "XHgwMA=="],
  DATE: ["0001-01-01", "9999-12-31", "1582-10-10"],
  TIME: ["00:00:00", "23:59:59.999999"],
  DATETIME: ["0001-01-01T00:00:00", "9999-12-31T23:59:59.999999", "1969-12-31T23:59:59.999999"],
  TIMESTAMP: ["0001-01-01T00:00:00.000000Z", "9999-12-31T23:59:59.999999Z", "1969-12-31T23:59:59.999999Z"],
  GEOGRAPHY: ["POINT(-180 -90)"],
  JSON: ['{"big":12345678901234567890123,"list":[null]}', '"text"', "null"],
};

const scalars = Object.keys(EDGES).map((type) => field(type.toLowerCase(), type));

export const edgeFields = [
  field("id", "INT64", "REQUIRED"),
  ...scalars,
  field("floats", "FLOAT64", "REPEATED"),
  field("outer", [field("inner", scalars, "REPEATED")]),
];

const records = Array.from({ length: 9 }, (_, i) =>
  Object.fromEntries(scalars.map(({ name, type }) => [name, EDGES[type][i] ?? null])),
);

export const edgeRows = records.map((record, i) => ({
  id: String(i),
  ...record,
  floats: i === 0 ? EDGES.FLOAT64 : [],
  outer: [{ inner: records }, { inner: [] }][i] ?? null,
}));

/** The same rows as a load file holds them: a JSON column inline, and left out when it is null. */
export const edgeLines = edgeRows.map((row) =>
  JSON.stringify(row, (_, value) => (Object.is(value, -0) ? "-0" : value))
    .replaceAll(',"json":null', "")
    .replace(/(?<="json":)"(\\.|[^"\\])*"/g, (text) => JSON.parse(text)),
);
