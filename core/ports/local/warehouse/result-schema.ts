// From DuckDB's types to BigQuery's, for the results of queries and the tables that they create.
import type { DuckDBType } from "@duckdb/node-api";
import { findField } from "../../../bigquery/schema/schema.ts";
import { duckdbIdentifier as quote } from "../../duckdb-names.ts";
import type { TableField } from "../../warehouse.ts";
import { storedType } from "./columns.ts";
import type { Database } from "./database.ts";
import { duckdb } from "./duckdb.ts";
import { PARTITION_TIME } from "./layout.ts";

const { DuckDBTypeId } = duckdb;

const TYPE_NAMES: [RegExp, string][] = [
  [/^U?(TINYINT|SMALLINT|INTEGER|BIGINT|HUGEINT)$/, "INT64"],
  [/^(FLOAT|DOUBLE)$/, "FLOAT64"],
  [/^BOOLEAN$/, "BOOL"],
  [/^BLOB$/, "BYTES"],
  [/^DATE$/, "DATE"],
  [/^TIME$/, "TIME"],
  [/^TIMESTAMP_TZ$/, "TIMESTAMP"],
  [/^TIMESTAMP/, "DATETIME"],
];

/** What BigQuery has no type for, such as an interval or a list of lists, becomes its text. */
function fieldOf(name: string, type: DuckDBType, known: TableField | undefined): TableField {
  if (type.typeId === DuckDBTypeId.LIST || type.typeId === DuckDBTypeId.ARRAY) {
    const element = fieldOf(name, type.valueType, known);
    return element.mode === "REPEATED" ? { name, type: "STRING", mode: "REPEATED" } : { ...element, mode: "REPEATED" };
  }
  if (type.typeId === DuckDBTypeId.STRUCT && type.entryNames.every(Boolean)) {
    const fields = fieldsOf(type.entryNames, type.entryTypes, known?.fields ?? []);
    return { name, type: "RECORD", mode: "NULLABLE", fields };
  }
  return { name, type: scalarTypeOf(type, known?.type), mode: "NULLABLE" };
}

function scalarTypeOf(type: DuckDBType, knownType: string | undefined): string {
  if (type.alias === "JSON") return "JSON";
  if (type.typeId === DuckDBTypeId.DECIMAL) return type.scale <= 9 ? "NUMERIC" : "BIGNUMERIC";
  if (type.typeId === DuckDBTypeId.VARCHAR && (knownType === "BIGNUMERIC" || knownType === "GEOGRAPHY"))
    return knownType;
  return TYPE_NAMES.find(([pattern]) => pattern.test(DuckDBTypeId[type.typeId]))?.[1] ?? "STRING";
}

function fieldsOf(names: readonly string[], types: readonly DuckDBType[], known: TableField[]): TableField[] {
  return names.map((name, i) => fieldOf(name, types[i], findField(known, name)));
}

/**
 * The fields of a DuckDB table, and a query for its rows in their stored types. BIGNUMERIC and GEOGRAPHY are text to
 * DuckDB, so a text column is taken to be one of them if it is named like such a field in `known`.
 */
export async function describeTable(
  database: Database,
  name: string,
  known: TableField[],
): Promise<{ fields: TableField[]; rows: string }> {
  await database.flush();
  const result = await database.connection.run(`FROM ${name} LIMIT 0`);
  const all = fieldsOf(result.columnNames(), result.columnTypes(), known);
  const fields = all.filter((field) => field.name !== PARTITION_TIME || all.length === 1);
  const columns = fields.map((field) => `${quote(field.name)}::${storedType(field)} AS ${quote(field.name)}`);
  return { fields, rows: `SELECT ${columns.join()} FROM ${name}` };
}
