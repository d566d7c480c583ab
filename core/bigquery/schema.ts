import { invalidPipeline, preview } from "../base/errors.ts";
import type { TableField, TableSchema } from "../ports/warehouse.ts";

/** `name:TYPE` or `name:TYPE:MODE` joined by commas, or BigQuery's JSON form. */
export type SchemaInput = string | TableSchema | TableField[];

/** The type of a row that is read with this schema. */
export type RowOf<S> = S extends string ? Record<string, unknown> : Record<string, unknown>;

/** Checks a schema, and gives it with upper-case standard type names and every mode filled in. */
export function parseSchema(input: SchemaInput): TableSchema {
  if (typeof input !== "string") return { fields: Array.isArray(input) ? input : input.fields };
  const fields = input.split(",").map((text) => {
    const [name, type, mode = "NULLABLE"] = text.trim().split(":");
    if (!type) throw invalidPipeline(`${preview(text)} is not a column. Write it like "id:INT64".`);
    return { name, type: type.toUpperCase(), mode: mode.toUpperCase() } as TableField;
  });
  return { fields };
}
