// What streaming inserts and write streams both do with a request's rows.
import { messageOf } from "../../../base/errors.ts";
import type { RowError, RowLine } from "../../streams.ts";
import { type TableField, type TableReference, warehouseError } from "../../warehouse.ts";
import { fieldsOf } from "../warehouse/catalogue.ts";
import type { JobContext } from "../warehouse/job-context.ts";
import { CheckedFiles, lineChecker } from "../warehouse/json-source.ts";
import { checkDecorator } from "../warehouse/layout.ts";
import { splitDecorator } from "../warehouse/names.ts";
import { insertRows } from "../warehouse/write-table.ts";

export function checkRequestSize(rows: RowLine[], maxBytes: number): void {
  if (rows.reduce((bytes, row) => bytes + Buffer.byteLength(row), 0) > maxBytes) {
    throw warehouseError("invalid", `The request is larger than ${maxBytes / 1e6} MB.`);
  }
}

/** The rows as DuckDB may read them, and an error for each that BigQuery would refuse. */
export function checkRows(fields: TableField[], rows: RowLine[]): { lines: string[]; errors: RowError[] } {
  const check = lineChecker(fields);
  const errors: RowError[] = [];
  const lines = rows.map((row, index) => {
    try {
      return check(row);
    } catch (error) {
      errors.push({ index, reason: "invalid", message: messageOf(error) });
      return "";
    }
  });
  return { lines, errors };
}

/** A query for checked rows, or undefined if there are none. */
export function selectRows(context: JobContext, fields: TableField[], lines: string[]): string | undefined {
  const files = new CheckedFiles(context);
  files.addLines(Buffer.from(lines.join("")));
  return files.select(fields);
}

/** Adds checked rows to their table as a load does, but with no job. */
export async function showRows(context: JobContext, decorated: TableReference, lines: string[]): Promise<void> {
  const { reference, partition } = splitDecorator(decorated);
  const table = context.catalogue.get(reference);
  const fields = fieldsOf(table);
  if (partition !== undefined) checkDecorator(table.resource, partition);
  const rows = selectRows(context, fields, lines);
  if (rows) await insertRows(context, table, partition, rows, { fields });
}
