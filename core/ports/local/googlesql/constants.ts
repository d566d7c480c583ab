import { standardType } from "../../../bigquery/schema/schema.ts";
import type { QueryParameter } from "../../warehouse.ts";
import { callScalar } from "./functions.ts";
import { invalidQuery, spoken, unsupported } from "./syntax.ts";
import { parsed, quoteText, SPELLINGS, storedAs, type Typed, typed } from "./types.ts";

export const NULL: Typed = { sql: "NULL", type: "NULL" };

function textConstant(text: string): Typed {
  return { ...typed("STRING", quoteText(text)), text };
}

export function literal({ literal_type: kind, value }: { literal_type: string; value: string | string[] }): Typed {
  const text = typeof value === "string" ? value : value[0];
  if (kind === "string" || kind === "raw_string" || (kind === "triple_quoted_string" && !text.includes("\\")))
    return textConstant(text);
  if (kind === "number" && /^-?\d+$/.test(text)) return typed("INT64", quoteText(text));
  if (kind === "number") return { ...typed("FLOAT64", quoteText(text)), digits: text };
  if (["date", "time", "datetime", "timestamp"].includes(kind)) return parsed(quoteText(text), kind.toUpperCase());
  throw unsupported(`${spoken(kind)} literals`);
}

/** A parameter's value, or each of an array's. */
export function parameterValues({ name, parameterType, parameterValue }: QueryParameter): Typed[] {
  const type = standardType((parameterType.arrayType ?? parameterType).type);
  return (parameterType.arrayType ? (parameterValue.arrayValues ?? []) : [parameterValue]).map(({ value }) => {
    if (value === null || value === undefined) return typed(type, "NULL");
    if (type === "STRING") return textConstant(value);
    if (type === "BYTES") return typed(type, `from_base64(${quoteText(value)})`);
    if (!(type in SPELLINGS)) throw unsupported(`${type} parameters, such as @${name}`);
    return parsed(quoteText(value), type);
  });
}

export function typeNamed({ data_type, name, precision, length }: Record<string, string | undefined>): string {
  if (precision ?? length) throw unsupported("parameterised types");
  const given = (name ?? data_type ?? "").toUpperCase();
  return given === "BIG_INT" ? "INT64" : standardType(given);
}

/** Casts, other than from text, that DuckDB does as GoogleSQL does. */
const SAME_CASTS: Record<string, string[]> = {
  BOOL: ["INT64", "STRING"],
  INT64: ["BOOL", "NUMERIC", "FLOAT64", "STRING"],
  NUMERIC: ["INT64", "FLOAT64"],
  FLOAT64: ["INT64"],
  DATE: ["STRING", "DATETIME", "TIMESTAMP"],
  DATETIME: ["DATE", "TIMESTAMP"],
  TIMESTAMP: ["DATE", "DATETIME"],
};

export function cast(value: Typed, type: string, isSafe: boolean): Typed {
  if (value.type === type || value.type === "NULL") return typed(type, value.sql);
  if (value.digits !== undefined && type === "NUMERIC") return typed(type, quoteText(value.digits));
  if (value.type === "STRING" && type in SPELLINGS) return parsed(value.sql, type, isSafe);
  if (value.type === "BOOL" && type === "FLOAT64") throw invalidQuery("Invalid cast from BOOL to FLOAT64.");
  if (!SAME_CASTS[value.type]?.includes(type)) throw unsupported(`CAST from ${value.type} to ${type}`);
  // GoogleSQL rounds halves away from zero, and DuckDB's cast rounds them to even.
  const { sql } = value.type === "FLOAT64" ? callScalar("ROUND", [value]) : value;
  return { type, sql: `${isSafe ? "TRY_CAST" : "CAST"}(${sql} AS ${storedAs(type)})` };
}
