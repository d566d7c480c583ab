import { parseSchema } from "../../../core/bigquery/schema/schema.ts";

const TYPES = "STRING INT64 FLOAT64 NUMERIC BIGNUMERIC BOOL BYTES DATE TIME DATETIME TIMESTAMP GEOGRAPHY JSON";
const scalars = TYPES.split(" ").map((type) => ({ name: `a_${type.toLowerCase()}`, type }));

export const everyType = parseSchema([
  { name: "id", type: "INT64", mode: "REQUIRED" },
  ...scalars,
  { name: "tags", type: "STRING", mode: "REPEATED" },
  { name: "nested", type: "RECORD", mode: "REPEATED", fields: scalars },
]);

const least = {
  a_string: "",
  a_int64: -(2n ** 63n),
  a_float64: -Infinity,
  a_numeric: "-99999999999999999999999999999.999999999",
  a_bignumeric: "-578960446186580977117854925043439539266.34992332820282019728792003956564819968",
  a_bool: false,
  a_bytes: new Uint8Array(),
  a_date: "0001-01-01",
  a_time: "00:00:00",
  a_datetime: "0001-01-01T00:00:00",
  a_timestamp: "0001-01-01T00:00:00.000000Z",
  a_geography: "POINT(-180 -90)",
  a_json: "text",
};
const greatest = {
  a_string: 'a "quote", \\ \n \0 \u2028 é 🦆',
  a_int64: 2n ** 63n - 1n,
  a_float64: 5e-324,
  a_numeric: "0.000000001",
  a_bignumeric: "578960446186580977117854925043439539266.34992332820282019728792003956564819967",
  a_bool: true,
  a_bytes: new Uint8Array([0, 255, 128]),
  a_date: "9999-12-31",
  a_time: "23:59:59.999999",
  a_datetime: "1969-12-31T23:59:59.999999",
  a_timestamp: "9999-12-31T23:59:59.999999Z",
  a_geography: "POINT(4.9 52.4)",
  a_json: { list: [1, null, { deep: true }] },
};
const nulls = Object.fromEntries(scalars.map(({ name }) => [name, null]));

/** The edge values of every type, in the form that pipelines see. */
export const edgeRows = [
  { id: 1, ...least, tags: [], nested: [] },
  { id: 2, ...greatest, tags: ["a", ""], nested: [least, greatest, nulls] },
  { id: 3, ...nulls, a_float64: NaN, a_int64: 7, tags: [], nested: [] },
];
