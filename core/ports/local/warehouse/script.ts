// Runs DuckDB's SQL, and keeps the catalogue true to whatever it did.
import { findField } from "../../../bigquery/schema/schema.ts";
import { preview } from "../../../base/errors.ts";
import { duckdbIdentifier as quote, duckdbTableName } from "../../duckdb-names.ts";
import { type QueryParameter, type TableField, type TableReference, warehouseError } from "../../warehouse.ts";
import { type Catalogue, fieldsOf, sqlNameOf, type StoredTable } from "./catalogue.ts";
import { storedType } from "./columns.ts";
import { CATALOGUE_SCHEMA } from "./database.ts";
import { duckdb } from "./duckdb.ts";
import type { JobContext } from "./job-context.ts";
import { checkLayout } from "./layout.ts";
import { checkTableName, tableKey } from "./names.ts";
import { describeTable } from "./result-schema.ts";
import { checkedFields } from "./schemas.ts";
import { createdBy, replaceParameters, splitStatements } from "./sql-text.ts";

const RESULT = `temp.main."weirflow-result"`;
const READS = /^(\(|(SELECT|FROM|VALUES|TABLE|PIVOT|UNPIVOT|DESCRIBE|SHOW|SUMMARIZE)\b)/i;
const CHANGES_ROWS = /^(INSERT|UPDATE|DELETE|MERGE|TRUNCATE|WITH)\b/i;
const CHANGES_TABLES = /^(CREATE(\s+OR\s+REPLACE)?(\s+TEMP(ORARY)?)?|DROP|ALTER)\s+(TABLE|VIEW|SCHEMA)\b/i;
/** A script is one transaction already. */
const REDUNDANT = /^(BEGIN|COMMIT)(\s+TRANSACTION)?$/i;

export interface Script {
  /** The project of the tables that are written as `dataset.table`. */
  projectId: string;
  sql: string;
  parameters?: QueryParameter[];
}

export interface ScriptResult {
  /** Of the last statement, if that is a query. `rows` selects them. */
  result?: { fields: TableField[]; rows: string };
  affectedRows: number;
}

const refuse = (message: string): Error => warehouseError("invalidQuery", message);

/** Runs a script, and hands its result to `use` while that can still be read. */
export async function runScript<T>(
  context: JobContext,
  { projectId, sql, parameters = [] }: Script,
  use: (outcome: ScriptResult) => Promise<T>,
): Promise<T> {
  const { catalogue } = context;
  const { database } = catalogue;
  if (sql.toLowerCase().includes(CATALOGUE_SCHEMA)) throw refuse("The warehouse's own records cannot be queried.");
  const { statements, named } = resolveNames(catalogue, projectId, sql);
  if (statements.length === 0) throw refuse("The query is empty.");
  const tablesBefore =
    statements.some((statement) => CHANGES_TABLES.test(statement)) && (await duckdbTables(catalogue));

  let [hasResult, affectedRows] = [false, 0];
  for (const statement of statements.filter((statement) => !REDUNDANT.test(statement))) {
    await database.flush();
    hasResult = READS.test(statement) || (/^WITH\b/i.test(statement) && (await isQuery(catalogue, statement)));
    if (hasResult) {
      await execute(catalogue, `CREATE OR REPLACE TEMP TABLE ${RESULT} AS FROM (${statement})`, parameters);
    } else if (CHANGES_ROWS.test(statement)) {
      affectedRows += await execute(catalogue, statement, parameters);
    } else if (CHANGES_TABLES.test(statement)) {
      // Datasets exist as soon as they are named.
      const created = createdBy(statement);
      if (created) await database.run(`CREATE SCHEMA IF NOT EXISTS ${quote(created.schema)}`);
      await execute(catalogue, statement, parameters);
    } else {
      throw refuse(
        `The local warehouse runs queries, DML, and DDL on tables and views, but not ${preview(statement)}.`,
      );
    }
  }
  if (tablesBefore) await reconcile(context, tablesBefore);
  const known = named.flatMap(fieldsOf);
  const used = await use({
    result: hasResult ? await describeTable(database, RESULT, known) : undefined,
    affectedRows,
  });
  database.defer(`DROP TABLE IF EXISTS ${RESULT}`);
  if (tablesBefore) await dropTemporaries(catalogue);
  return used;
}

function referenceOf(schema: string, tableId: string, defaultProjectId: string): TableReference {
  const [, projectId = defaultProjectId, datasetId] = /^(?:(.*):)?(.*)$/s.exec(schema)!;
  return { projectId, datasetId, tableId };
}

/** The script's statements with DuckDB's own name for each table, and the existing tables that they name. */
function resolveNames(
  catalogue: Catalogue,
  projectId: string,
  sql: string,
): { statements: string[]; named: StoredTable[] } {
  const created = new Set<string>();
  for (const statement of splitStatements(sql, () => undefined)) {
    const target = createdBy(statement);
    const reference = target && referenceOf(target.schema, target.table, projectId);
    if (!reference || catalogue.find(reference)) continue;
    if (catalogue.hasSqlName(duckdbTableName(reference))) {
      throw refuse(
        `SQL cannot create ${tableKey(reference)} locally: another table's name differs from it only in case.`,
      );
    }
    created.add(tableKey(reference));
  }
  const named: StoredTable[] = [];
  const statements = splitStatements(sql, (schema, tableId) => {
    const reference = referenceOf(schema, tableId, projectId);
    const table = catalogue.find(reference);
    if (!table) return created.has(tableKey(reference)) ? duckdbTableName(reference) : undefined;
    named.push(table);
    return sqlNameOf(table);
  });
  return { statements, named };
}

async function dropTemporaries({ database }: Catalogue): Promise<void> {
  const temporaries = await database.rows<[string, string]>(`SELECT 'VIEW', view_name FROM duckdb_views()
    WHERE temporary AND NOT internal UNION ALL SELECT 'TABLE', table_name FROM duckdb_tables() WHERE temporary`);
  for (const [kind, name] of temporaries) database.defer(`DROP ${kind} temp.main.${quote(name)}`);
}

async function isQuery({ database }: Catalogue, statement: string): Promise<boolean> {
  const prepared = await database.connection.prepare(statement);
  const { statementType } = prepared;
  prepared.destroySync();
  return statementType === duckdb.StatementType.SELECT;
}

async function execute({ database }: Catalogue, statement: string, parameters: QueryParameter[]): Promise<number> {
  const { listValue, LIST, VARCHAR } = duckdb;
  const values: Record<string, ReturnType<typeof listValue> | string | null> = {};
  const types: Record<string, typeof VARCHAR | ReturnType<typeof LIST>> = {};
  const typed = replaceParameters(statement, (name) => {
    const parameter = parameters.find((candidate) => candidate.name === name);
    if (!parameter) throw refuse(`Query parameter '${name}' not found.`);
    const { parameterType, parameterValue } = parameter;
    const { arrayType } = parameterType;
    const [field] = checkedFields({ fields: [{ name: "parameter", type: (arrayType ?? parameterType).type }] });
    values[name] = arrayType
      ? listValue((parameterValue.arrayValues ?? []).map(({ value }) => value))
      : (parameterValue.value ?? null);
    types[name] = arrayType ? LIST(VARCHAR) : VARCHAR;
    const convert = (text: string): string =>
      field.type === "BYTES" ? `from_base64(${text})` : `${text}::${storedType(field)}`;
    return arrayType
      ? `list_transform($${name}::VARCHAR[], lambda element: ${convert("element")})`
      : `(${convert(`$${name}`)})`;
  });
  const isBound = Object.keys(values).length > 0;
  return (await database.connection.run(typed, isBound ? values : undefined, types)).rowsChanged;
}

interface DuckdbTable {
  schema: string;
  name: string;
  /** Changes when the table is replaced or altered. */
  version: string;
  id: bigint;
}

/** By lower-case name in SQL. */
async function duckdbTables({ database }: Catalogue): Promise<Map<string, DuckdbTable>> {
  const rows = await database.rows<[string, string, bigint, string]>(`SELECT schema_name, table_name, table_oid, sql
    FROM duckdb_tables() WHERE NOT temporary AND schema_name <> '${CATALOGUE_SCHEMA}'`);
  return new Map(
    rows.map(([schema, name, id, definition]) => [
      `${quote(schema)}.${quote(name)}`.toLowerCase(),
      { schema, name, id, version: `${id} ${definition}` },
    ]),
  );
}

/** Records the tables that a script created, changed or dropped. One that BigQuery could not hold fails the script. */
async function reconcile({ catalogue, now, location }: JobContext, before: Map<string, DuckdbTable>): Promise<void> {
  const { database } = catalogue;
  const after = await duckdbTables(catalogue);
  const recorded = new Map(catalogue.all().map((table) => [sqlNameOf(table).toLowerCase(), table]));
  for (const [key, table] of recorded) if (!after.has(key)) catalogue.forget(table);
  for (const [key, { schema, name, version, id }] of after) {
    if (before.get(key)?.version === version) continue;
    const old = recorded.get(key);
    const tableReference = old?.resource.tableReference ?? referenceOf(schema, name, "local");
    checkTableName(tableReference);
    if (schema === "main" && !old) throw refuse(`Table ${name} needs a dataset. Write it like dataset.${name}.`);
    const sqlName = old ? sqlNameOf(old) : duckdbTableName(tableReference);
    const isAltered = old !== undefined && before.get(key)?.id === id;
    const oldFields = isAltered ? fieldsOf(old) : [];
    const described = await describeTable(database, sqlName, oldFields);
    const required = await database.rows<[string]>(`SELECT column_name FROM (DESCRIBE ${sqlName}) WHERE "null" = 'NO'`);
    const fields = checkedFields(described).map((field): TableField => {
      const kept = findField(oldFields, field.name);
      const mode = required.flat().includes(field.name) && field.mode !== "REPEATED" ? "REQUIRED" : field.mode;
      return { ...(kept && storedType(kept) === storedType(field) ? kept : field), mode };
    });
    const resource = {
      ...(isAltered ? old.resource : { tableReference, location, creationTime: String(now) }),
      schema: { fields },
    };
    checkLayout(resource, fields);
    // Rebuilding it gives each column its stored type, so that an INTEGER can take any INT64 later.
    catalogue.record(catalogue.reshape({ resource, duckdbName: old?.duckdbName ?? name }, fields, "rebuild"));
  }
}
