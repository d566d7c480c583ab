// How each BigQuery type is kept in DuckDB, and the SQL that takes values in and out.
import { duckdbIdentifier as quote } from "../../duckdb-names.ts";
import type { TableField } from "../../warehouse.ts";
import { literal } from "./names.ts";

type Expression = (value: string) => string;

interface ScalarType {
  stored: string;
  /** For a type that a load file holds as text which DuckDB would not cast by itself. */
  fromText?: Expression;
  /** To the form of a `RowPage`. */
  print?: Expression;
}

const asText: Expression = (value) => `${value}::VARCHAR`;
const withoutZeroFraction = (text: string): string => `replace(${text}, '.000000', '')`;
/** Through microseconds, because a cast goes by way of a calendar library and is several times slower. */
export const inUtc: Expression = (value) => `make_timestamp(epoch_us(${value}))`;

export const SCALAR_TYPES: Record<string, ScalarType> = {
  STRING: { stored: "VARCHAR" },
  BOOL: { stored: "BOOLEAN" },
  INT64: { stored: "BIGINT", print: asText },
  FLOAT64: {
    stored: "DOUBLE",
    print: (value) =>
      `CASE WHEN isnan(${value}) THEN '"NaN"'::JSON WHEN isinf(${value}) ` +
      `THEN if(${value} > 0, '"Infinity"', '"-Infinity"')::JSON ELSE to_json(${value}) END`,
  },
  NUMERIC: { stored: "DECIMAL(38,9)", print: (value) => `rtrim(rtrim(${value}::VARCHAR, '0'), '.')` },
  // DuckDB's widest decimal has 38 digits, and this has 76.
  BIGNUMERIC: { stored: "VARCHAR" },
  GEOGRAPHY: { stored: "VARCHAR" },
  JSON: { stored: "JSON", fromText: (value) => `${value}::JSON`, print: asText },
  BYTES: { stored: "BLOB", fromText: (value) => `from_base64(${value})`, print: (value) => `to_base64(${value})` },
  DATE: { stored: "DATE", print: asText },
  TIME: {
    stored: "TIME",
    print: (value) => withoutZeroFraction(`strftime(DATE '1970-01-01' + ${value}, '%H:%M:%S.%f')`),
  },
  DATETIME: {
    stored: "TIMESTAMP",
    print: (value) => withoutZeroFraction(`strftime(${value}, '%Y-%m-%dT%H:%M:%S.%f')`),
  },
  TIMESTAMP: { stored: "TIMESTAMPTZ", print: (value) => `strftime(${inUtc(value)}, '%Y-%m-%dT%H:%M:%S.%fZ')` },
};

function typeOf(field: TableField, scalarType: (type: ScalarType) => string): string {
  const members = field.fields?.map((member) => `${quote(member.name)} ${typeOf(member, scalarType)}`);
  const element = members?.length ? `STRUCT(${members.join(", ")})` : scalarType(SCALAR_TYPES[field.type]);
  return field.mode === "REPEATED" ? `${element}[]` : element;
}

export function storedType(field: TableField): string {
  return typeOf(field, ({ stored }) => stored);
}

/** The type under which DuckDB reads the field from a load file. */
export function fileType(field: TableField): string {
  return typeOf(field, ({ stored, fromText }) => (fromText ? "VARCHAR" : stored));
}

/** Maps each element of a repeated field, or else the value itself. A null array is an empty one, as in BigQuery. */
function eachElement(field: TableField, value: string, map: Expression): string {
  if (field.mode !== "REPEATED") return map(value);
  // An inner lambda's text holds the outer one's variable, so it is longer, and its own variable differs.
  const element = quote(`element.${value.length}`);
  return `coalesce(list_transform(${value}, lambda ${element}: ${map(element)}), [])`;
}

function record(value: string, members: [name: string, value: string][]): string {
  const packed = members.map(([name, member]) => `${quote(name)} := ${member}`).join(", ");
  return `CASE WHEN ${value} IS NOT NULL THEN struct_pack(${packed}) END`;
}

const member = (value: string, name: string): string => `struct_extract(${value}, ${literal(name)})`;

function mapScalars(field: TableField, value: string, step: "fromText" | "print"): string {
  return eachElement(field, value, (element) => {
    if (field.type !== "RECORD") return SCALAR_TYPES[field.type][step]?.(element) ?? element;
    return record(
      element,
      field.fields!.map((child) => [child.name, mapScalars(child, member(element, child.name), step)]),
    );
  });
}

/** A select list that turns columns read under their `fileType` into stored ones. */
export function selectFromFile(fields: TableField[]): string {
  return fields.map((field) => `${mapScalars(field, quote(field.name), "fromText")} AS ${quote(field.name)}`).join();
}

/** An expression for a whole row as JSON, in the form of a `RowPage`. */
export function printedRow(fields: TableField[]): string {
  const members = fields.map((field) => `${quote(field.name)} := ${mapScalars(field, quote(field.name), "print")}`);
  return `to_json(struct_pack(${members.join()}))`;
}

/** The values of `fields` from rows that have only the fields `from`, in any order. The rest are empty. */
export function widened(fields: TableField[], from: TableField[], valueOf: Expression = quote): string[] {
  const sources = new Map(from.map((field) => [field.name.toLowerCase(), field]));
  return fields.map((field) => {
    const source = sources.get(field.name.toLowerCase());
    if (!source) return `${field.mode === "REPEATED" ? "[]" : "NULL"}::${storedType(field)}`;
    if (storedType(source) === storedType(field)) return valueOf(source.name);
    return eachElement(field, valueOf(source.name), (element) => {
      const values = widened(field.fields!, source.fields!, (name) => member(element, name));
      return record(
        element,
        field.fields!.map(({ name }, i) => [name, values[i]]),
      );
    });
  });
}
