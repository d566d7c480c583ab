import { ServiceError } from "../../service-error.ts";
import { duckdbIdentifier } from "../../duckdb-names.ts";
import type { QueryParameter, Table, TableField, TableReference, TableSchema } from "../../warehouse.ts";
import { QueryTranslator, type TableName, tablePath } from "./query.ts";
import { invalidQuery, sameName, type Syntax, unsupported } from "./syntax.ts";

export interface TranslateOptions {
  /** The project of tables that name none. */
  projectId: string;
  parameters?: QueryParameter[];
  getTable(reference: TableReference): Promise<Table | undefined>;
  /** DuckDB's name for a table. */
  tableSql(reference: TableReference): string;
}

/**
 * Turns one GoogleSQL SELECT into DuckDB's SQL with the same meaning, for a session whose time zone is UTC. Only
 * constructs that are known to match are translated, and any other is refused by name.
 */
export async function translateGoogleSql(
  sql: string,
  options: TranslateOptions,
): Promise<{ sql: string; schema: TableSchema }> {
  const { parse, Dialect } = await import("@polyglot-sql/sdk");
  const { success, ast, error } = parse(sql, Dialect.BigQuery) as { success: boolean; ast: Syntax[]; error?: string };
  if (!success) throw invalidQuery(`Syntax error: ${error}`);
  checkEscapes(sql);
  if (ast.length !== 1) throw unsupported("scripts of several statements");

  const tables = new Map<string, Table | undefined>();
  for (const path of tablePaths(ast)) {
    const [, projectId = options.projectId, datasetId, tableId] = /^(?:(.+)\.)?([^.]+)\.([^.]+)$/.exec(path) ?? [];
    if (tableId) tables.set(path, await options.getTable({ projectId, datasetId, tableId }));
  }
  const translator = new QueryTranslator({
    parameters: options.parameters ?? [],
    table(path) {
      if (path.endsWith("*") || path.includes("INFORMATION_SCHEMA"))
        throw unsupported(`special tables, such as ${path}`);
      const table = tables.get(path);
      if (table) return { sql: options.tableSql(table.tableReference), fields: table.schema?.fields ?? [] };
      if (!tables.has(path)) throw invalidQuery(`Table "${path}" must be qualified with a dataset.`);
      throw new ServiceError("not-found", `Not found: Table ${path}`, { reason: "notFound" });
    },
  });
  const relation = translator.query(ast[0]);

  let unnamed = 0;
  const fields = relation.columns.map(({ name, type, field }): TableField => ({
    ...(field ?? { type: type === "NULL" ? "INT64" : type }),
    name: name || `f${unnamed++}_`,
    mode: type === "ARRAY" ? "REPEATED" : "NULLABLE",
  }));
  const twice = fields.find(({ name }, i) => fields.findIndex((other) => sameName(other.name, name)) < i);
  if (twice) throw invalidQuery(`Duplicate column names in the result are not supported: ${twice.name}.`);
  const named = fields.map(({ name }, i) => `c${i} AS ${duckdbIdentifier(name)}`);
  return { sql: `SELECT ${named.join(", ")} FROM (${relation.sql})`, schema: { fields } };
}

/** Comments, names, raw strings, and strings with escapes, of which the last are captured. */
const QUOTED = /(?:--|#).*|\/\*[^]*?\*\/|`[^`]*`|\b[rR](?:'[^']*'|"[^"]*")|('(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*")/g;

/** The parser leaves the escapes that it does not know as they are. */
function checkEscapes(sql: string): void {
  for (const [, text = ""] of sql.matchAll(QUOTED)) {
    const unknown = text.match(/\\./g)?.find((escape) => !/[nrt\\'"]/.test(escape[1]));
    if (unknown) throw unsupported(`escape ${unknown}`);
  }
}

function tablePaths(tree: unknown, found = new Set<string>()): Set<string> {
  if (typeof tree !== "object" || tree === null) return found;
  const { table } = tree as { table?: TableName };
  if (typeof table?.name === "object") found.add(tablePath(table));
  for (const child of Object.values(tree)) tablePaths(child, found);
  return found;
}
