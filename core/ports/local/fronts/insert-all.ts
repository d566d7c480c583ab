import { JSON_FROM_TEXT, rowMapper } from "../../../bigquery/rows/row-mapping.ts";
import { lineWriter } from "../../../bigquery/rows/wire-rows.ts";
import { baseTable } from "../../../bigquery/destinations/table-spec.ts";
import type { InsertAllBody, InsertAllReply } from "../../google/bigquery/streams.ts";
import { type TableReference, type Warehouse, warehouseError } from "../../warehouse.ts";

/** Answers `tabledata.insertAll`. */
export async function insertAll(
  warehouse: Warehouse,
  reference: TableReference,
  { rows }: InsertAllBody,
): Promise<InsertAllReply> {
  const schema = (await warehouse.getTable(baseTable(reference)))?.schema;
  if (!schema) throw warehouseError("notFound", `Not found: Table ${reference.tableId}`);
  // Only the columns that hold JSON are mapped, so that a field with no column is still there to be refused.
  const withJson = schema.fields.filter((field) => JSON.stringify(field).includes('"type":"JSON"'));
  const parsed = rowMapper(withJson, JSON_FROM_TEXT);
  const toLine = lineWriter(schema.fields);
  const errors = await warehouse.insertAll(
    reference,
    schema,
    rows.map(({ insertId, json }) => ({ insertId, row: toLine({ ...json, ...parsed(json) }) })),
  );
  return errors.length === 0 ? {} : { insertErrors: errors.map(({ index, ...error }) => ({ index, errors: [error] })) };
}
