// How the local warehouse names things, for those who write SQL for it.
import type { Dataset, TableReference } from "./warehouse.ts";

/** A job label. With it, the local warehouse takes a query as DuckDB's own SQL rather than as GoogleSQL. */
export const DUCKDB_SQL_LABEL = { "weirflow-dialect": "duckdb" };

/** DuckDB has catalogues or schemas of its own under these names. */
const TAKEN_IN_DUCKDB = /^(temp|system|memory|information_schema|pg_catalog)$/i;

/** The DuckDB schema that holds a dataset: `dataset` in the project `local`, and `project:dataset` in any other. */
export function duckdbSchemaOf({ projectId, datasetId }: Dataset["datasetReference"]): string {
  return projectId === "local" && !TAKEN_IN_DUCKDB.test(datasetId) ? datasetId : `${projectId}:${datasetId}`;
}

export function duckdbIdentifier(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

/** How a table, without a decorator, is written in the local warehouse's SQL. */
export function duckdbTableName(table: TableReference): string {
  return `${duckdbIdentifier(duckdbSchemaOf(table))}.${duckdbIdentifier(table.tableId)}`;
}
