// The port's tables and rows, as BigQuery's REST API spells them.
import { timestampToMicros } from "../../../bigquery/rows/civil-time.ts";
import type { WireRow, WireValue } from "../../google/bigquery/rest-rows.ts";
import type { RowPage, Table, TableField, TableSchema } from "../../warehouse.ts";

const LEGACY_TYPES: Record<string, string | undefined> = { INT64: "INTEGER", FLOAT64: "FLOAT", BOOL: "BOOLEAN" };

export function wireSchema({ fields }: TableSchema): TableSchema {
  return {
    fields: fields.map((field) => ({
      ...field,
      type: LEGACY_TYPES[field.type] ?? field.type,
      mode: field.mode === "NULLABLE" ? undefined : field.mode,
      ...(field.fields && wireSchema({ fields: field.fields })),
    })),
  };
}

export function wireTable(table: Table): Table {
  return { ...table, schema: table.schema && wireSchema(table.schema) };
}

/** Undefined for none, as BigQuery leaves an empty list out. */
export function wireRows({ schema, rows }: RowPage, useInt64Timestamp: boolean): WireRow[] | undefined {
  const ofRecord = (fields: TableField[], record: Record<string, unknown>): WireRow => ({
    f: fields.map((field) => {
      const value = record[field.name];
      return { v: Array.isArray(value) ? value.map((item) => ({ v: ofValue(field, item) })) : ofValue(field, value) };
    }),
  });
  const ofValue = ({ type, fields }: TableField, value: unknown): WireValue => {
    if (value === null) return null;
    if (type === "RECORD") return ofRecord(fields!, value as Record<string, unknown>);
    if (type !== "TIMESTAMP") return Object.is(value, -0) ? "-0.0" : `${value as string | number | boolean}`;
    const micros = timestampToMicros(value as string);
    return String(useInt64Timestamp ? micros : Number(micros) / 1e6);
  };
  return rows.length > 0 ? rows.map((row) => ofRecord(schema.fields, row)) : undefined;
}
