import { microsToTimestamp } from "../../../bigquery/rows/civil-time.ts";
import type { TableField } from "../../warehouse.ts";

/** A row as the REST API gives it: one cell for each field, in order, with every scalar as text. */
export interface WireRow {
  f: { v?: WireValue }[];
}
export type WireValue = string | null | WireRow | { v: WireValue }[];

/** To the form of a `RowPage`. Timestamps must have been asked for as microseconds. */
export function fromWireRow(fields: TableField[], { f: cells }: WireRow): Record<string, unknown> {
  return Object.fromEntries(
    fields.map((field, i) => {
      const value = cells[i]?.v ?? null;
      if (field.mode !== "REPEATED") return [field.name, fromWireValue(field, value)];
      return [field.name, ((value ?? []) as { v: WireValue }[]).map(({ v }) => fromWireValue(field, v))];
    }),
  );
}

function fromWireValue({ type, fields }: TableField, value: WireValue): unknown {
  if (value === null) return null;
  if (type === "RECORD") return fromWireRow(fields!, value as WireRow);
  if (type === "BOOL") return value === "true";
  if (type === "TIMESTAMP") return microsToTimestamp(BigInt(value as string));
  if (type !== "FLOAT64") return value;
  const number = Number(value);
  return Number.isFinite(number) ? number : String(number);
}
