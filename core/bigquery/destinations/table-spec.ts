import { invalidPipeline, preview } from "../../base/errors.ts";
import type { TableReference } from "../../ports/warehouse.ts";

// A project may be scoped to a domain, as in `example.com:project`.
const PROJECT = /^(?:[a-z0-9.-]+\.[a-z]+:)?[\w-]+$/i;
const DATASET = /^\w{1,1024}$/;
const TABLE = /^[\p{L}\p{M}\p{N}\p{Pc}\p{Pd}\p{Zs}]+$/u;
const DECORATOR = /^(?:-?\d{1,19}|__NULL__|__UNPARTITIONED__)$/;
const MAX_TABLE_NAME_BYTES = 1024;

/**
 * Reads `project:dataset.table`, `project.dataset.table` or `dataset.table`, each with or without `$partition`.
 * The decorator stays on `tableId`, as it does in a job.
 */
export function parseTableSpec(spec: string, defaultProjectId: string): TableReference {
  const refuse = (fix: string): Error => invalidPipeline(`${preview(spec)} is not a table. ${fix}`);
  const parts = typeof spec === "string" ? /^(?:(.+)[:.])?([^:.]+)\.([^:.$]+)(?:\$(.*))?$/s.exec(spec) : null;
  if (!parts) throw refuse(`Write it like "dataset.table" or "project:dataset.table".`);
  const [, project, datasetId, table, decorator] = parts;
  if (project !== undefined && !PROJECT.test(project)) throw refuse("A project ID has letters, digits and hyphens.");
  if (!DATASET.test(datasetId)) throw refuse("A dataset's name has only letters, digits and underscores.");
  if (!TABLE.test(table) || Buffer.byteLength(table) > MAX_TABLE_NAME_BYTES)
    throw refuse("A table's name has only letters, digits, underscores, hyphens and spaces, in at most 1,024 bytes.");
  if (decorator !== undefined && !DECORATOR.test(decorator))
    throw refuse("Write a partition like $2026, $202601, $20260102 or $2026010203, or as the start of its range.");
  const tableId = decorator === undefined ? table : `${table}$${decorator}`;
  return { projectId: project ?? defaultProjectId, datasetId, tableId };
}

/** The canonical name, `project:dataset.table`, with the decorator if there is one. */
export function tableName({ projectId, datasetId, tableId }: TableReference): string {
  return `${projectId}:${datasetId}.${tableId}`;
}

/** What follows the `$`, if the reference names one partition. */
export function decoratorOf({ tableId }: TableReference): string | undefined {
  return tableId.split("$")[1];
}

/** The whole table that a reference is, or names a partition of. */
export function baseTable(table: TableReference): TableReference {
  return { ...table, tableId: table.tableId.split("$")[0] };
}
