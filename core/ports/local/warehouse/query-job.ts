import { DUCKDB_SQL_LABEL, duckdbTableName } from "../../duckdb-names.ts";
import { type Job, type TableSchema, warehouseError } from "../../warehouse.ts";
import type { JobContext, JobStatistics } from "./job-context.ts";
import { checkedFields } from "./schemas.ts";
import { runScript, type Script } from "./script.ts";
import { writeTable } from "./write-table.ts";

export async function runQuery(context: JobContext, job: Job): Promise<JobStatistics> {
  const { destinationTable, createDisposition, writeDisposition = "WRITE_EMPTY" } = job.configuration.query!;
  const { schema, ...script } = await asDuckdbSql(context, job);
  return runScript(context, script, async ({ result, affectedRows }) => {
    if (!destinationTable) return { query: result ? {} : { numDmlAffectedRows: String(affectedRows) } };
    if (!result) throw warehouseError("invalidQuery", "Only a SELECT can have a destination table.");
    const fields = checkedFields(schema ?? result);
    const rows = async (): Promise<string> => result.rows;
    await writeTable(context, { destinationTable, createDisposition, writeDisposition, fields, rows });
    return { query: {} };
  });
}

/** With the schema of the result, where that is known better than DuckDB's types can tell. */
async function asDuckdbSql({ catalogue }: JobContext, job: Job): Promise<Script & { schema?: TableSchema }> {
  const { projectId } = job.jobReference;
  const { query: sql, queryParameters: parameters, useLegacySql } = job.configuration.query!;
  const { labels = {} } = job.configuration;
  if (Object.entries(DUCKDB_SQL_LABEL).every(([key, value]) => labels[key] === value)) {
    return { projectId, sql, parameters };
  }
  // BigQuery takes a query as legacy SQL unless it is told not to.
  if (useLegacySql !== false) {
    throw warehouseError("invalidQuery", "Legacy SQL does not run locally. Give DuckDB's SQL for it as `localQuery`.");
  }
  const { translateGoogleSql } = await import("../googlesql/index.ts");
  const translated = await translateGoogleSql(sql, {
    projectId,
    parameters,
    getTable: async (reference) => catalogue.find(reference)?.resource,
    tableSql: duckdbTableName,
  });
  return { projectId, ...translated };
}
