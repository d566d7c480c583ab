import type { RowPage, TableField } from "../../warehouse.ts";
import { printedRow } from "./columns.ts";
import type { Database } from "./database.ts";

type Row = RowPage["rows"][number];

/** The rows of `source`, which is anything that may follow FROM, in the form of a `RowPage`. */
export async function readRows(database: Database, fields: TableField[], source: string): Promise<Row[]> {
  if (fields.length === 0) return [];
  const rows = await database.rows<[string]>(`SELECT ${printedRow(fields)} FROM ${source}`);
  return rows.map(([json]) => JSON.parse(json) as Row);
}

/** The same, a few thousand at a time. Nothing else may use the database until the last batch has been taken. */
export async function* streamRows(database: Database, fields: TableField[], source: string): AsyncGenerator<Row[]> {
  await database.flush();
  const result = await database.connection.stream(`SELECT ${printedRow(fields)} FROM ${source}`);
  for await (const rows of result.yieldRows()) yield rows.map(([json]) => JSON.parse(json as string) as Row);
}
