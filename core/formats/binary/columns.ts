// Avro and Parquet declare the same kinds of values. These turn each into the form that pipelines see.
import { compile, literal, propertyKey } from "../../base/compile.ts";
import { daysToDate, microsToDatetime, microsToTime } from "../../bigquery/rows/civil-time.ts";
import { BIGNUMERIC_SCALE, bytesToUnscaled, NUMERIC_SCALE, unscaledToDecimal } from "../../bigquery/rows/decimals.ts";
import type { TableField } from "../../ports/warehouse.ts";
import { columnName, freeName } from "../names.ts";

/** What a declared type is in BigQuery, and how a decoded value that is not null gets there. */
export interface Column extends Omit<TableField, "name"> {
  convert(this: void, value: never): unknown;
  /** Whether it may hold what that type cannot: nanoseconds, or a null in a list. */
  mayNotFit?: boolean;
}

export type TimeUnit = "millis" | "micros" | "nanos";

const NANOS_IN = { millis: 1_000_000n, micros: 1000n, nanos: 1n };
const MAX_DAYS = 100_000_000;
const DAY_NANOS = 86_400e9;

export const plain = (type: string): Column => ({ type, convert: (value) => value });

export const orNull =
  ({ convert }: Column) =>
  (value: unknown): unknown =>
    value === null || value === undefined ? null : convert(value as never);

export const integer = (type = "INT64"): Column => ({
  type,
  convert: (value: number | bigint) => (Number.isSafeInteger(Number(value)) ? Number(value) : value),
});

/** A copy, since the decoder's bytes are a view of a whole block. */
export const BYTES: Column = { type: "BYTES", convert: (bytes: Uint8Array) => new Uint8Array(bytes) };

/** Text for a day that no `Date` can hold, which a typed column then refuses. Databases store infinity as the last. */
function beyondCalendar(days: number, isLast: boolean): string | undefined {
  if (Math.abs(days) < MAX_DAYS) return undefined;
  return isLast ? `${days < 0 ? "-" : ""}infinity` : `day ${Math.floor(days)} from 1970`;
}

export const DATE: Column = {
  type: "DATE",
  convert: (days: number) => beyondCalendar(days, Math.abs(days) >= 2 ** 31 - 1) ?? daysToDate(days),
};

/** Months, days and milliseconds, as a duration in ISO 8601. */
export const INTERVAL: Column = {
  type: "STRING",
  convert(bytes: Uint8Array) {
    const [months, days, millis] = [0, 4, 8].map((at) => Buffer.from(bytes).readUInt32LE(at));
    return `P${months}M${days}DT${millis / 1000}S`;
  },
};

export function decimal(precision: number, scale: number): Column {
  const fits = (wholeDigits: number, mostScale: number): boolean =>
    precision - scale <= wholeDigits && scale <= mostScale;
  return {
    type: fits(29, NUMERIC_SCALE) ? "NUMERIC" : fits(38, BIGNUMERIC_SCALE) ? "BIGNUMERIC" : "STRING",
    convert: (value: Uint8Array | number | bigint) =>
      unscaledToDecimal(value instanceof Uint8Array ? bytesToUnscaled(value) : BigInt(value), scale),
  };
}

/** Nanoseconds are kept in the text, where a column that cannot hold them refuses them. */
export function temporal(type: "TIME" | "DATETIME" | "TIMESTAMP", unit: TimeUnit): Column {
  return {
    type,
    mayNotFit: unit === "nanos",
    convert(count: number | bigint) {
      const nanos = BigInt(count) * NANOS_IN[unit];
      const isLast = Math.abs(Number(count)) === 2 ** 63;
      const endless = beyondCalendar(isLast ? Number(count) : Number(nanos) / DAY_NANOS, isLast);
      if (endless) return endless;
      const beyondMicros = ((nanos % 1000n) + 1000n) % 1000n;
      const text = (type === "TIME" ? microsToTime : microsToDatetime)((nanos - beyondMicros) / 1000n);
      if (type !== "TIMESTAMP" && beyondMicros === 0n) return text;
      const finer = beyondMicros === 0n ? "" : String(beyondMicros).padStart(3, "0");
      return `${text}${text.includes(".") ? "" : ".000000"}${finer}${type === "TIMESTAMP" ? "Z" : ""}`;
    },
  };
}

/** BigQuery has no arrays of arrays. */
export function list(item: Column): Column {
  const convertItem = orNull(item);
  const convert = (items: Iterable<unknown>): unknown[] => Array.from(items, convertItem);
  return item.mode === "REPEATED" ? { type: "JSON", convert } : { ...item, mode: "REPEATED", mayNotFit: true, convert };
}

export function map(value: Column, keyOf = (key: string): string => key): Column {
  const convertValue = orNull(value);
  return {
    type: "JSON",
    convert: (entries: object) =>
      Object.fromEntries(Object.entries(entries).map(([key, each]) => [keyOf(key), convertValue(each)])),
  };
}

export function record(members: [name: string, Column][]): Column {
  const taken = new Set<string>();
  const properties = members.map(([name], i) => `${propertyKey(name)}: converters[${i}](record[${literal(name)}])`);
  const convert = compile<Column["convert"]>(`(record) => ({ ${properties.join(",\n")} })`, {
    converters: members.map(([, column]) => orNull(column)),
  });
  const fields = members.map(([name, { convert, mayNotFit, ...field }]) => ({
    name: freeName(columnName(name), taken),
    ...field,
  }));
  const mayNotFit = members.some(([, column]) => column.mayNotFit);
  return fields.length === 0 ? { type: "JSON", convert } : { type: "RECORD", fields, mayNotFit, convert };
}
