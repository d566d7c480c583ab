// The jobs and calls that touch the destination itself.
import { ORDER_COLUMN } from "../../../core/bigquery/file-loads/load-items.ts";
import { schemaChange } from "../../../core/bigquery/schema/schema-changes.ts";
import { findField, schemaForBigQuery } from "../../../core/bigquery/schema/schema.ts";
import { baseTable, decoratorOf, tableName } from "../../../core/bigquery/destinations/table-spec.ts";
import { isServiceError, unless } from "../../../core/ports/service-error.ts";
import { type Job, standardSchema, type Table, type TableReference } from "../../../core/ports/warehouse.ts";
import type { Runtime, Settings } from "../../../core/runtime/runtime.ts";
import { AFTER_JOB, type Batch, WRITE_JOB } from "./batch.ts";
import type { PlannedJob } from "./jobs.ts";
import { afterLoadSql, mergeRows, queryConfiguration, replaceRows, tombstoneTable } from "./sql.ts";
import { copyConfiguration, filesToLoad, loadConfiguration, samePartition } from "./temp-tables.ts";

/** Creates or widens the table, which a copy job or SQL cannot do. Doing it twice changes nothing. Gives why it cannot. */
export async function prepareTable({ warehouse }: Runtime, batch: Batch): Promise<string | undefined> {
  const { options, additionalParameters: more } = batch.target;
  const tableReference = baseTable(batch.target.table);
  const schema = schemaForBigQuery(batch.schema);
  const encryption = more?.destinationEncryptionConfiguration
    ? { encryptionConfiguration: more.destinationEncryptionConfiguration }
    : {};
  try {
    const table = await warehouse.getTable(tableReference);
    if (table) {
      const rules = { schemaUpdateOptions: [...options.schemaUpdateOptions, "ALLOW_FIELD_ADDITION" as const] };
      const { fields, isChanged } = schemaChange(standardSchema(table.schema ?? {}).fields, schema.fields, rules);
      if (isChanged) await warehouse.patchTable({ tableReference, etag: table.etag, schema: { fields } });
    } else if (options.createDisposition === "CREATE_NEVER") {
      return `The table ${tableName(tableReference)} does not exist, and createDisposition is CREATE_NEVER.`;
    } else {
      const properties = more?.destinationTableProperties as Partial<Table> | undefined;
      await warehouse.insertTable({ ...properties, ...encryption, ...batch.layout, tableReference, schema });
    }
    const tombstones = tombstoneTable(tableReference, options.merge);
    if (tombstones) {
      const fields = [...options.merge!.keys, options.merge!.newestBy!].map((name) => findField(schema.fields, name)!);
      await unless(
        "conflict",
        warehouse.insertTable({ ...encryption, tableReference: tombstones, schema: { fields } }),
      );
    }
    return undefined;
  } catch (error) {
    if (!isServiceError(error, "rejected") && !isServiceError(error, "not-found")) throw error;
    return `BigQuery would not create or widen the table (${error.reason}): ${error.message}`;
  }
}

/** The one job that changes the table's rows, so that a reader sees all of a batch or none. */
export function writeJob(settings: Settings, batch: Batch, sources: TableReference[]): PlannedJob {
  return { name: WRITE_JOB, configuration: writeConfiguration(settings, batch, sources) };
}

function writeConfiguration({ sqlDialect }: Settings, batch: Batch, sources: TableReference[]): Job["configuration"] {
  const { table, schema = batch.schema, options } = batch.target;
  const { createDisposition, writeDisposition, merge, sourceFileColumn: column } = options;
  if (batch.route === "sql") {
    const columns = schema.fields.map(({ name }) => name).filter((name) => name !== ORDER_COLUMN);
    const write = { table, batch: sources[0], columns };
    if (merge) return mergeRows(sqlDialect, write, merge);
    return replaceRows(sqlDialect, write, column === undefined ? undefined : { column, files: batch.replacedFiles });
  }
  if (batch.route === "copy") {
    const copy = copyConfiguration(
      batch,
      sources.map((source) => samePartition(batch, source)),
      table,
    );
    // A copy has no WRITE_TRUNCATE_DATA. It is used for that only where no schema or constraint can be lost.
    return {
      copy: {
        ...copy,
        createDisposition,
        writeDisposition: writeDisposition === "WRITE_TRUNCATE_DATA" ? "WRITE_TRUNCATE" : writeDisposition,
      },
    };
  }
  const keepsSchema =
    writeDisposition === "WRITE_TRUNCATE" ? decoratorOf(table) !== undefined : writeDisposition !== "WRITE_EMPTY";
  const schemaUpdateOptions =
    keepsSchema && options.schemaUpdateOptions.length > 0 ? options.schemaUpdateOptions : undefined;
  return {
    load: {
      ...loadConfiguration(batch, filesToLoad(batch), table),
      createDisposition,
      writeDisposition,
      schemaUpdateOptions,
    },
  };
}

export function afterLoadJob({ sqlDialect }: Settings, { target }: Batch, sources: TableReference[]): PlannedJob {
  const sql = afterLoadSql(sqlDialect, target.options, target.table, sources[0]);
  const isAtomic =
    !/;\s*\S/.test(sql) ||
    /^\s*BEGIN(?:\s+TRANSACTION)?\s*;(?:(?!COMMIT).)*COMMIT(?:\s+TRANSACTION)?\s*;?\s*$/is.test(sql);
  return { name: AFTER_JOB, configuration: queryConfiguration(sqlDialect, sql), isScript: !isAtomic };
}
