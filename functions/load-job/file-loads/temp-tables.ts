import pMap from "p-map";
import { DAY_MS } from "../../../core/base/time.ts";
import { ORDER_COLUMN, type StagedFile } from "../../../core/bigquery/file-loads/load-items.ts";
import { schemaForBigQuery } from "../../../core/bigquery/schema/schema.ts";
import { decoratorOf } from "../../../core/bigquery/destinations/table-spec.ts";
import { unless } from "../../../core/ports/service-error.ts";
import type { CopyConfiguration, LoadConfiguration, TableReference } from "../../../core/ports/warehouse.ts";
import type { Attempt } from "../../../core/runtime/protocol/attempt.ts";
import { PARALLEL_CALLS } from "../../../core/runtime/protocol/garbage.ts";
import type { Runtime, Settings } from "../../../core/runtime/runtime.ts";
import { type Batch, filesOf } from "./batch.ts";
import { type JobsResult, type PlannedJob, runJobs } from "./jobs.ts";
import { isAvro, partitionFiles } from "./partition-files.ts";
import { readsBatch } from "./sql.ts";

const MAX_COPY_SOURCES = 1200;
/** Only a backstop, for a pipeline that is removed in the middle of a batch. */
const TEMP_TABLE_LIFE_MS = 3 * DAY_MS;
const PARALLEL = { concurrency: PARALLEL_CALLS };

/** A job, and the temporary table that it makes. A table thus never exists without all its rows. */
export interface TempTable extends PlannedJob {
  table: TableReference;
}

export function filesToLoad({ groups, emptyFile }: Batch): StagedFile[] {
  return emptyFile ? [emptyFile] : filesOf(groups);
}

export function loadConfiguration(
  batch: Batch,
  files: StagedFile[],
  destinationTable: TableReference,
): LoadConfiguration {
  const avro = {
    sourceFormat: "AVRO",
    useAvroLogicalTypes: true,
    decimalTargetTypes: ["NUMERIC", "BIGNUMERIC"],
  } as const;
  return {
    ...batch.target.additionalParameters,
    ...batch.layout,
    ...(isAvro(files[0])
      ? { ...avro, decimalTargetTypes: [...avro.decimalTargetTypes] }
      : { sourceFormat: "NEWLINE_DELIMITED_JSON" }),
    sourceUris: files.map((file) => file.staged),
    destinationTable,
    schema: schemaForBigQuery(batch.schema),
  };
}

export function copyConfiguration(
  batch: Batch,
  sourceTables: TableReference[],
  destinationTable: TableReference,
): CopyConfiguration {
  const { destinationEncryptionConfiguration } = batch.target.additionalParameters ?? {};
  const encryption = destinationEncryptionConfiguration ? { destinationEncryptionConfiguration } : {};
  return { ...encryption, sourceTables, destinationTable };
}

/** The partition of a temporary table that matches the destination's, if the destination is one. */
export function samePartition(batch: Batch, table: TableReference): TableReference {
  const decorator = decoratorOf(batch.target.table);
  return decorator === undefined ? table : { ...table, tableId: `${table.tableId}$${decorator}` };
}

/** The loads into temporary tables, and then the copies that gather those into few enough. Each level needs the last. */
export function tempTableLevels({ projectId, tempDataset }: Settings, batch: Batch): TempTable[][] {
  const { route, target, round } = batch;
  const { afterLoad, merge } = target.options;
  if (route !== "copy" && route !== "sql") return [];
  const dataset = tempDataset === undefined ? target.table : { projectId, datasetId: tempDataset };
  const named = (kind: string, index: number): Pick<TempTable, "name" | "table"> => {
    const name = `${kind}_${round}_${index}`;
    return {
      name,
      table: {
        projectId: dataset.projectId,
        datasetId: dataset.datasetId,
        tableId: `weirflow_temp_${batch.id}_${name}`,
      },
    };
  };
  const dispositions = { createDisposition: "CREATE_IF_NEEDED", writeDisposition: "WRITE_APPEND" } as const;
  // A copy needs the destination's layout. SQL does not, and would trip over a required partition filter.
  const order = merge ? [{ name: ORDER_COLUMN, type: "STRING", mode: "NULLABLE" } as const] : [];
  const shaped =
    route === "sql" ? { ...batch, layout: {}, schema: { fields: [...batch.schema.fields, ...order] } } : batch;
  const levels = [
    partitionFiles(filesToLoad(batch), target.options).map((files, i): TempTable => {
      const { name, table } = named("load", i);
      const load = { ...loadConfiguration(shaped, files, samePartition(batch, table)), ...dispositions };
      return { name, table, configuration: { load } };
    }),
  ];
  const needsOne = route === "sql" || readsBatch(afterLoad) || decoratorOf(target.table) !== undefined;
  for (let last = levels[0]; last.length > (needsOne ? 1 : MAX_COPY_SOURCES); levels.push(last)) {
    const sources = last.map(({ table }) => table);
    last = Array.from({ length: Math.ceil(sources.length / MAX_COPY_SOURCES) }, (_, i) => {
      const { name, table } = named(`gather${levels.length}`, i);
      const some = sources.slice(i * MAX_COPY_SOURCES, (i + 1) * MAX_COPY_SOURCES);
      return { name, table, configuration: { copy: { ...copyConfiguration(batch, some, table), ...dispositions } } };
    });
  }
  return levels;
}

export async function fillTempTables(attempt: Attempt, given: Batch, levels: TempTable[][]): Promise<JobsResult> {
  const { warehouse, clock } = attempt.runtime;
  let result: JobsResult = { batch: given, isDone: true };
  for (const level of levels) {
    if (!result.isDone) break;
    if (level.every(({ name }) => given.succeeded[name])) continue;
    result = await runJobs(attempt, result.batch, level);
    const made = level.filter(({ name }) => result.batch.succeeded[name] && !given.succeeded[name]);
    const expirationTime = String(Math.floor(clock.now() + TEMP_TABLE_LIFE_MS));
    await pMap(
      made,
      ({ table }) => unless("not-found", warehouse.patchTable({ tableReference: table, expirationTime })),
      PARALLEL,
    );
  }
  return result;
}

export async function hasLostTempTable({ warehouse }: Runtime, batch: Batch, levels: TempTable[][]): Promise<boolean> {
  const made = levels.flat().filter(({ name }) => batch.succeeded[name]);
  return (await pMap(made, ({ table }) => warehouse.getTable(table), PARALLEL)).includes(undefined);
}

export async function deleteTempTables({ warehouse, settings }: Runtime, batch: Batch): Promise<void> {
  const made = tempTableLevels(settings, batch)
    .flat()
    .filter(({ name }) => batch.succeeded[name]);
  await pMap(made, ({ table }) => warehouse.deleteTable(table), PARALLEL);
}
