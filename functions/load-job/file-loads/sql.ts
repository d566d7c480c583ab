// The statements that feeds run, for BigQuery and for the local warehouse. Names are quoted and values are parameters.
import type { LoadOptions, MergeOptions } from "../../../core/bigquery/file-loads/load-items.ts";
import { ORDER_COLUMN } from "../../../core/bigquery/file-loads/load-items.ts";
import { baseTable } from "../../../core/bigquery/destinations/table-spec.ts";
import { DUCKDB_SQL_LABEL, duckdbIdentifier, duckdbTableName } from "../../../core/ports/duckdb-names.ts";
import type { Job, QueryParameter, TableReference } from "../../../core/ports/warehouse.ts";
import type { Settings } from "../../../core/runtime/runtime.ts";

export type DialectName = Settings["sqlDialect"];

interface Dialect {
  column(name: string): string;
  table(table: TableReference): string;
  isIn(value: string, parameter: string): string;
  /** Text that differs between any two rows that differ. */
  rowText(alias: string): string;
}

const backquoted = (name: string): string => `\`${name.replace(/[`\\]/g, "\\$&")}\``;

const DIALECTS: Record<DialectName, Dialect> = {
  googlesql: {
    column: backquoted,
    table: ({ projectId, datasetId, tableId }) => [projectId, datasetId, tableId].map(backquoted).join("."),
    isIn: (value, parameter) => `${value} IN UNNEST(@${parameter})`,
    rowText: (alias) => `TO_JSON_STRING(${alias})`,
  },
  duckdb: {
    column: duckdbIdentifier,
    table: duckdbTableName,
    isIn: (value, parameter) => `${value} IN (SELECT unnest($${parameter}))`,
    rowText: (alias) => `CAST(${alias} AS VARCHAR)`,
  },
};

/** Aliases that no column is likely to share, since a column's name would shadow them. */
const [OLD, NEW, GONE] = ["weirflow_old", "weirflow_new", "weirflow_gone"];

/** The table, a temporary table of the batch's rows, and the columns that those rows have. */
export interface SqlWrite {
  table: TableReference;
  batch: TableReference;
  columns: string[];
}

export function queryConfiguration(
  dialect: DialectName,
  query: string,
  queryParameters?: QueryParameter[],
): Job["configuration"] {
  return {
    query: { query, useLegacySql: false, ...(queryParameters && { parameterMode: "NAMED", queryParameters }) },
    ...(dialect === "duckdb" && { labels: DUCKDB_SQL_LABEL }),
  };
}

function transaction(...statements: string[]): string {
  return ["BEGIN TRANSACTION", ...statements, "COMMIT TRANSACTION"].map((statement) => `${statement};`).join("\n");
}

/** Puts the batch in place of the rows of some files, or with none given, of all rows. */
export function replaceRows(
  name: DialectName,
  write: SqlWrite,
  only?: { column: string; files: string[] },
): Job["configuration"] {
  const dialect = DIALECTS[name];
  const columns = write.columns.map((column) => dialect.column(column)).join(", ");
  const query = transaction(
    `DELETE FROM ${dialect.table(write.table)} WHERE ${only ? dialect.isIn(dialect.column(only.column), "files") : "TRUE"}`,
    `INSERT INTO ${dialect.table(write.table)} (${columns}) SELECT ${columns} FROM ${dialect.table(write.batch)}`,
  );
  const files: QueryParameter | undefined = only && {
    name: "files",
    parameterType: { type: "ARRAY", arrayType: { type: "STRING" } },
    parameterValue: { arrayValues: only.files.map((value) => ({ value })) },
  };
  return queryConfiguration(name, query, files && [files]);
}

/** Remembers when each key was deleted, so that an older row that arrives later does not bring it back. */
export function tombstoneTable(table: TableReference, merge: MergeOptions | undefined): TableReference | undefined {
  return merge?.newestBy && merge.deleteWhen ? { ...table, tableId: `${table.tableId}__deleted` } : undefined;
}

/** Upserts the one row of each key that wins within the batch. Between batches, a tie goes to the later. */
export function mergeRows(name: DialectName, write: SqlWrite, merge: MergeOptions): Job["configuration"] {
  const dialect = DIALECTS[name];
  const quote = (column: string): string => dialect.column(column);
  const of = (alias: string, column: string): string => `${alias}.${quote(column)}`;
  const { keys, newestBy, deleteWhen } = merge;
  const sameKey = (alias: string): string => keys.map((key) => `${of(alias, key)} = ${of(NEW, key)}`).join(" AND ");
  const isNotOlderThan = (alias: string): string =>
    newestBy ? `(${of(alias, newestBy)} IS NULL OR ${of(NEW, newestBy)} >= ${of(alias, newestBy)})` : "TRUE";
  const update = (columns: string[]): string =>
    `UPDATE SET ${columns.map((column) => `${quote(column)} = ${of(NEW, column)}`).join(", ")}`;
  const insert = (columns: string[]): string =>
    `INSERT (${columns.map(quote).join(", ")}) VALUES (${columns.map((column) => of(NEW, column)).join(", ")})`;

  const order = [...(newestBy ? [of(NEW, newestBy)] : []), of(NEW, ORDER_COLUMN), dialect.rowText(NEW)];
  const winners = `(SELECT * FROM ${dialect.table(write.batch)} AS ${NEW} WHERE TRUE
    QUALIFY ROW_NUMBER() OVER (PARTITION BY ${keys.map((key) => of(NEW, key)).join(", ")} ORDER BY ${order.join(" DESC, ")} DESC) = 1)`;
  const tombstones = tombstoneTable(write.table, merge);
  const source = tombstones
    ? `(SELECT ${NEW}.* FROM ${winners} AS ${NEW} LEFT JOIN ${dialect.table(tombstones)} AS ${GONE} ON ${sameKey(GONE)} WHERE ${isNotOlderThan(GONE)})`
    : winners;
  const upsert = [
    `MERGE INTO ${dialect.table(write.table)} AS ${OLD} USING ${source} AS ${NEW} ON ${sameKey(OLD)}`,
    ...(deleteWhen ? [`WHEN MATCHED AND ${isNotOlderThan(OLD)} AND ${of(NEW, deleteWhen)} IS TRUE THEN DELETE`] : []),
    `WHEN MATCHED AND ${isNotOlderThan(OLD)} THEN ${update(write.columns)}`,
    `WHEN NOT MATCHED${deleteWhen ? ` AND ${of(NEW, deleteWhen)} IS NOT TRUE` : ""} THEN ${insert(write.columns)}`,
  ].join("\n");
  if (!tombstones) return queryConfiguration(name, upsert);

  const deletes = `(SELECT * FROM ${winners} AS ${NEW} WHERE ${of(NEW, deleteWhen!)} IS TRUE)`;
  const remember = [
    `MERGE INTO ${dialect.table(tombstones)} AS ${GONE} USING ${deletes} AS ${NEW} ON ${sameKey(GONE)}`,
    `WHEN MATCHED AND ${isNotOlderThan(GONE)} THEN ${update([newestBy!])}`,
    `WHEN NOT MATCHED THEN ${insert([...keys, newestBy!])}`,
  ].join("\n");
  return queryConfiguration(name, transaction(upsert, remember));
}

export function readsBatch(afterLoad: LoadOptions["afterLoad"]): boolean {
  return Object.values(afterLoad ?? {}).some((sql) => sql.includes("{{batch}}"));
}

/** The user's SQL with its placeholders filled in. `batch` is needed only if the SQL names it. */
export function afterLoadSql(
  name: DialectName,
  { afterLoad, merge }: LoadOptions,
  table: TableReference,
  batch?: TableReference,
): string {
  const dialect = DIALECTS[name];
  return afterLoad![name].replace(/\{\{(table|batch)\}\}/g, (_, placeholder) => {
    if (placeholder === "table") return dialect.table(baseTable(table));
    const except = name === "duckdb" ? "EXCLUDE" : "EXCEPT";
    return merge
      ? `(SELECT * ${except} (${dialect.column(ORDER_COLUMN)}) FROM ${dialect.table(batch!)})`
      : dialect.table(batch!);
  });
}
