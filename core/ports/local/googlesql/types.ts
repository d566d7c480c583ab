import { standardType } from "../../../bigquery/schema/schema.ts";
import type { TableField } from "../../warehouse.ts";
import { SCALAR_TYPES } from "../warehouse/columns.ts";
import { literal } from "../warehouse/names.ts";
import { invalidQuery, unsupported } from "./syntax.ts";

/** DuckDB's SQL for an expression, and the type that GoogleSQL gives it. */
export interface Typed {
  sql: string;
  /** A BigQuery type, `ARRAY`, or `NULL` for that literal. */
  type: string;
  /** The column that it is, which says what lies inside a record or an array. */
  field?: TableField;
  /** The text of a string literal or parameter. GoogleSQL lets those stand for dates and times. */
  text?: string;
  /** The digits of a literal with a fraction. Beside a NUMERIC it is one too. */
  digits?: string;
}

/** The types that expressions work on. Any other can only be selected, counted and tested for null. */
const OPERAND_TYPES = [
  "BOOL",
  "INT64",
  "NUMERIC",
  "FLOAT64",
  "STRING",
  "BYTES",
  "DATE",
  "TIME",
  "DATETIME",
  "TIMESTAMP",
];

/** Each can stand for those after it. */
const WIDENINGS = [
  ["INT64", "NUMERIC", "FLOAT64"],
  ["DATE", "DATETIME"],
];
export const NUMBERS = WIDENINGS[0];

const DAY = String.raw`\d{4}-\d{1,2}-\d{1,2}`;
const CLOCK = String.raw`\d{1,2}:\d{1,2}:\d{1,2}(\.\d{1,6})?`;
/** DuckDB reads more spellings than GoogleSQL does, so text is matched against these first. */
export const SPELLINGS: Record<string, string> = {
  BOOL: "(?i:true|false)",
  INT64: String.raw`\s*[+-]?(\d+|0[xX][0-9a-fA-F]+)\s*`,
  NUMERIC: String.raw`\s*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?\s*`,
  FLOAT64: String.raw`\s*[+-]?((\d+\.?\d*|\.\d+)([eE][+-]?\d+)?|(?i:inf|infinity|nan))\s*`,
  DATE: DAY,
  TIME: CLOCK,
  DATETIME: `${DAY}([ T]${CLOCK})?`,
  TIMESTAMP: String.raw`${DAY}([ T]${CLOCK}( ?UTC|Z|[+-]\d\d(:\d\d)?)?)?`,
};

export function quoteText(text: string): string {
  return text.split("\0").map(literal).join(" || chr(0) || ");
}

export function ofField(sql: string, field: TableField): Typed {
  return { sql, type: field.mode === "REPEATED" ? "ARRAY" : standardType(field.type), field };
}

export function storedAs(type: string): string {
  if (!OPERAND_TYPES.includes(type)) throw unsupported(`operations on ${type}`);
  return SCALAR_TYPES[type].stored;
}

export function typed(type: string, sql: string): Typed {
  return { type, sql: `CAST(${sql} AS ${storedAs(type)})` };
}

export function failure(message: string): string {
  return `error(${quoteText(message)})`;
}

/** Reads text as `type`. If it is not one, a safe cast gives NULL and any other fails the query. */
export function parsed(text: string, type: string, isSafe = false): Typed {
  const cast = `${isSafe ? "TRY_CAST" : "CAST"}(${text} AS ${storedAs(type)})`;
  const otherwise = isSafe ? "NULL" : `error('Bad ${type} value: ' || ${text})`;
  return typed(
    type,
    `CASE WHEN NOT regexp_full_match(${text}, ${quoteText(SPELLINGS[type])}) THEN ${otherwise} ELSE ${cast} END`,
  );
}

function canCoerce(value: Typed, type: string): boolean {
  if (value.type === type || value.type === "NULL") return true;
  if (value.digits !== undefined) return type === "NUMERIC";
  if (value.text !== undefined) return ["DATE", "TIME", "DATETIME", "TIMESTAMP"].includes(type);
  return WIDENINGS.some((chain) => chain.includes(value.type) && chain.indexOf(value.type) < chain.indexOf(type));
}

/** `value` as the first of `types` that GoogleSQL lets it stand for. */
export function coerce(value: Typed, construct: string, ...types: string[]): Typed {
  const type = types.includes(value.type) ? value.type : types.find((each) => canCoerce(value, each));
  if (type === undefined) throw unsupported(`${construct} on ${value.type}`);
  if (type === value.type) return value;
  if (value.digits !== undefined) return typed(type, quoteText(value.digits));
  return value.text === undefined ? typed(type, value.sql) : parsed(value.sql, type);
}

/** All the values in their common type. */
export function unify(values: Typed[], construct: string): Typed[] {
  const literalsLast = values.toSorted((a, b) => Number(a.digits !== undefined) - Number(b.digits !== undefined));
  const candidates = literalsLast.map(({ type }) => type).filter((type) => type !== "NULL");
  const type =
    candidates.length === 0 ? "INT64" : candidates.find((each) => values.every((value) => canCoerce(value, each)));
  if (type === undefined) throw invalidQuery(`No matching signature for ${construct} with ${candidates.join(", ")}.`);
  storedAs(type);
  return values.map((value) => coerce(value, construct, type));
}
