// BigQuery's reading of a JSON row. It shares no code with the checks that pipelines make, so it can catch them out.
import Big from "big.js";
import { preview } from "../../../base/errors.ts";
import type { TableField } from "../../warehouse.ts";
import { numberText, parseExactly, stringifyExactly } from "./exact-json.ts";
import { invalid } from "./names.ts";
import { plainValuePattern } from "./plain-rows.ts";

const DECIMAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d{1,4})?$/i;
const DATE = String.raw`(?<year>\d{4})-(?<month>\d\d?)-(?<day>\d\d?)`;
const TIME = String.raw`(?<hour>[01]?\d|2[0-3]):(?<minute>[0-5]?\d)(?::(?<second>[0-5]?\d)(?<fraction>\.\d{1,6})?)?`;
const ZONE = String.raw` ?(?:Z|UTC|(?<sign>[+-])(?<zoneHours>0?\d|1[0-4])(?::?(?<zoneMinutes>[0-5]\d))?)`;
const WKT = /^\s*((MULTI)?(POINT|LINESTRING|POLYGON)|GEOMETRYCOLLECTION)\s*(EMPTY|\(.*\))\s*$|^\s*\{.*"type".*\}\s*$/is;
/** Most short values are plain, and need no further reading. */
const MAX_SHORTCUT_LENGTH = 256;
const BIGNUMERIC_BOUND = new Big(`${2n ** 255n}e-38`);

/** Each gives a spelling that DuckDB reads exactly, or undefined if BigQuery would refuse the text. */
const SCALAR_READERS: Record<string, (text: string, isNumber: boolean) => unknown> = {
  STRING: (text) => (/\p{Surrogate}/u.test(text) ? undefined : text),
  BOOL: (text) => (/^(true|1)$/i.test(text) ? true : /^(false|0)$/i.test(text) ? false : undefined),
  INT64(text, isNumber) {
    if (!/^[+-]?\d{1,30}$/.test(text)) return undefined;
    const fits = isNumber ? Number.isSafeInteger(Number(text)) : BigInt.asIntN(64, BigInt(text)) === BigInt(text);
    return fits ? String(BigInt(text)) : undefined;
  },
  FLOAT64(text) {
    const isFinite = DECIMAL.test(text) && Number.isFinite(Number(text));
    return isFinite || /^(nan|[+-]?inf(inity)?)$/i.test(text) ? text : undefined;
  },
  NUMERIC: (text) => decimal(text, 9, (value) => value.abs().lt("1e29")),
  BIGNUMERIC: (text) => decimal(text, 38, (value) => value.lt(BIGNUMERIC_BOUND) && value.gte(BIGNUMERIC_BOUND.neg())),
  GEOGRAPHY: (text) => (WKT.test(text) ? text : undefined),
  BYTES(text) {
    const canonical = Buffer.from(text, "base64").toString("base64");
    return canonical === text ? text : undefined;
  },
  DATE: temporal(DATE, (instant) => instant.slice(0, 10)),
  TIME: temporal(TIME, (instant) => instant.slice(11)),
  DATETIME: temporal(`${DATE}(?:[T ]${TIME})?`, (instant) => instant),
  TIMESTAMP: temporal(`${DATE}(?:[T ]${TIME}(?:${ZONE})?)?`, (instant) => `${instant}Z`),
};

function decimal(text: string, scale: number, isInRange: (value: Big) => boolean): string | undefined {
  if (!DECIMAL.test(text)) return undefined;
  const value = new Big(text.replace(/^\+/, ""));
  return isInRange(value) && value.round(scale).eq(value) ? value.toFixed() : undefined;
}

function temporal(pattern: string, spell: (instant: string) => string): (text: string) => string | undefined {
  const whole = new RegExp(`^${pattern}$`, "i");
  return (text) => {
    const parts = whole.exec(text)?.groups;
    if (!parts) return undefined;
    const { year = 1970, month = 1, day = 1, hour = 0, minute = 0, second = 0, fraction = "" } = parts;
    const date = new Date(0);
    date.setUTCFullYear(+year, +month - 1, +day);
    if (date.getUTCMonth() !== +month - 1) return undefined;
    const offsetMinutes = (parts.sign === "-" ? -1 : 1) * (+(parts.zoneHours ?? 0) * 60 + +(parts.zoneMinutes ?? 0));
    date.setUTCHours(+hour, +minute - offsetMinutes, +second);
    if (date.getUTCFullYear() < 1 || date.getUTCFullYear() > 9999) return undefined;
    return spell(date.toISOString().slice(0, 19) + fraction);
  };
}

export interface RowRules {
  ignoreUnknownValues?: boolean;
  /** Whether a JSON column comes as its text, as in Avro, rather than as the value itself. */
  jsonAsText?: boolean;
}

/** Gives JSON for DuckDB. */
type Reader = (value: unknown) => string;

/** A function that checks a parsed row and gives it as a line for DuckDB, or throws as BigQuery does. */
export function rowRewriter(fields: TableField[], rules: RowRules): (row: unknown) => string {
  const read = recordReader(fields, "", rules);
  return (row) => `${read(row)}\n`;
}

function recordReader(fields: TableField[], parent: string, rules: RowRules): Reader {
  const positions = new Map(
    fields.flatMap(({ name }, i) => [name, name.toLowerCase()].map((key) => [key, i] as const)),
  );
  const keys = fields.map(({ name }, i) => `${i === 0 ? "{" : ","}${JSON.stringify(name)}:`);
  const readers = fields.map((field) => fieldReader(field, parent + field.name, rules));
  return (record) => {
    if (typeof record !== "object" || !record || Array.isArray(record)) {
      throw invalid(`Expected a JSON object for ${parent.slice(0, -1) || "the row"}, and got ${preview(record)}.`);
    }
    const values = new Array<unknown>(fields.length);
    for (const name in record) {
      const position = positions.get(name) ?? positions.get(name.toLowerCase());
      if (position === undefined) {
        if (!rules.ignoreUnknownValues) throw invalid(`No such field: ${parent}${name}.`);
      } else if (values[position] !== undefined) throw invalid(`Multiple definitions of field: ${parent}${name}.`);
      else values[position] = (record as Record<string, unknown>)[name];
    }
    let json = "";
    for (let i = 0; i < keys.length; i++) json += keys[i] + readers[i](values[i]);
    return `${json}}`;
  };
}

function fieldReader(field: TableField, path: string, rules: RowRules): Reader {
  const read = elementReader(field, path, rules);
  const nullIsValue = field.type === "JSON" && !rules.jsonAsText;
  const isAbsent = (value: unknown): boolean => value === undefined || (value === null && !nullIsValue);
  const readPresent: Reader = (value) => {
    if (isAbsent(value)) throw invalid(`Field ${path} cannot be null.`);
    return read(value);
  };
  if (field.mode === "REQUIRED") return readPresent;
  if (field.mode !== "REPEATED") return (value) => (isAbsent(value) ? "null" : read(value));
  return (value) => {
    if (value === undefined || value === null) return "[]";
    if (!Array.isArray(value)) throw invalid(`Repeated field ${path} must be imported as a JSON array.`);
    return `[${value.map(readPresent).join()}]`;
  };
}

function elementReader({ type, fields }: TableField, path: string, rules: RowRules): Reader {
  if (type === "RECORD") return recordReader(fields!, `${path}.`, rules);
  if (type === "JSON") {
    return (value) => JSON.stringify(stringifyExactly(rules.jsonAsText ? parseExactly(value as string) : value));
  }
  const plain = plainValuePattern(type);
  return (value) => {
    const json = Object.is(value, -0) ? "-0" : JSON.stringify(value);
    if (json.length < MAX_SHORTCUT_LENGTH && plain.test(json)) return json;
    const digits = numberText(value);
    const text = digits ?? (typeof value === "string" ? value : typeof value === "boolean" ? json : undefined);
    const read = text === undefined ? undefined : SCALAR_READERS[type](text, digits !== undefined);
    if (read === undefined) throw invalid(`Cannot convert ${preview(text ?? value)} to ${type}. Field: ${path}.`);
    return JSON.stringify(read);
  };
}
