import { preview } from "../../base/errors.ts";
import { toMilliseconds } from "../../base/time.ts";
import { refuse } from "../check-options.ts";
import type { LoadOptions } from "./load-items.ts";
import type { BigQueryOptions } from "../options.ts";
import { DEFAULT_QUOTA_SHARE, shortestIntervalMs } from "./quota.ts";

const MAX_FILE_SIZE = 4 * 2 ** 40;
const MAX_PARTITION_SIZE = 15e12;
const MAX_FILES_PER_PARTITION = 10_000;
const DEFAULT_FILES_PER_BUNDLE = 20;

/** As in Beam, 0 stands for the default. */
function limit(
  options: BigQueryOptions,
  option: `max${string}` & keyof BigQueryOptions,
  most: number,
  byDefault = most,
): number {
  const value = options[option] || byDefault;
  if (Number.isInteger(value) && value > 0) return Math.min(value, most);
  return refuse(`${option} is ${preview(value)}. Give a whole number above 0.`);
}

export interface FileOptions {
  isAvro: boolean;
  tempLocation: string | undefined;
  maxFileSize: number;
  maxOpenFiles: number;
}

export function fileOptions(options: BigQueryOptions): FileOptions {
  const { tempLocation, validate = true } = options;
  if (
    tempLocation !== undefined &&
    (typeof tempLocation !== "string" || (validate && !/^gs:\/\/[^/*]+[^*]*$/.test(tempLocation)))
  )
    refuse(
      `tempLocation is ${preview(tempLocation)}, and BigQuery loads from Cloud Storage. Write it like "gs://bucket/temp".`,
    );
  // An Avro file's columns and their types are fixed before its first row, so a schema that grows is staged as JSON.
  const isAvro = options.tempFileFormat === "AVRO" && options.unknownFields !== "add";
  const groupsAll = options.withAutoSharding === true || options.maxFilesPerBundle === -1;
  return {
    isAvro,
    tempLocation,
    maxFileSize: limit(options, "maxFileSize", MAX_FILE_SIZE),
    maxOpenFiles: groupsAll ? 0 : limit(options, "maxFilesPerBundle", Infinity, DEFAULT_FILES_PER_BUNDLE),
  };
}

export function loadOptions(options: BigQueryOptions): LoadOptions {
  const { createDisposition = "CREATE_IF_NEEDED", writeDisposition = "WRITE_APPEND" } = options;
  const { quotaShare = DEFAULT_QUOTA_SHARE, schemaUpdateOptions = [], replace } = options;
  if (!(quotaShare > 0 && quotaShare <= 1))
    refuse(`quotaShare is ${preview(quotaShare)}. Give a number above 0, up to 1.`);
  if (replace && options.mergeOn) refuse("replace and mergeOn each decide which rows stay. Give only one.");
  if (writeDisposition !== "WRITE_APPEND" && (options.mergeOn ?? replace))
    refuse(`${replace ? "replace" : "mergeOn"} decides which rows stay. Leave writeDisposition out.`);
  const addition = options.unknownFields === "add" ? (["ALLOW_FIELD_ADDITION"] as const) : [];
  return {
    createDisposition,
    writeDisposition: replace ? "WRITE_TRUNCATE" : writeDisposition,
    schemaUpdateOptions: [...new Set([...schemaUpdateOptions, ...addition])],
    maxPartitionSize: limit(options, "maxPartitionSize", MAX_PARTITION_SIZE),
    maxFilesPerPartition: limit(options, "maxFilesPerPartition", MAX_FILES_PER_PARTITION),
    quotaShare,
    triggeringFrequencyMs: triggeringFrequencyMs(options),
    fileOrder: replace && (options.fileOrder ?? "updated"),
    merge: mergeOptions(options),
    afterLoad: afterLoadSql(options),
  };
}

function triggeringFrequencyMs(options: BigQueryOptions): number | undefined {
  const { triggeringFrequency, additionalParameters: more } = options;
  if (triggeringFrequency === undefined) return undefined;
  const frequencyMs = toMilliseconds(triggeringFrequency, "triggeringFrequency");
  const { timePartitioning, rangePartitioning } = { ...(typeof more === "object" && more), ...options };
  const byTime = typeof timePartitioning === "object" && !timePartitioning.field ? "ingestion-time" : "column";
  const shortestMs = shortestIntervalMs(rangePartitioning ? "column" : timePartitioning ? byTime : "none");
  if (frequencyMs >= shortestMs) return frequencyMs;
  return refuse(
    `A triggeringFrequency of ${preview(triggeringFrequency)} would break BigQuery's daily quota for the table. ` +
      `Use "${shortestMs / 1000}s" or longer, or leave it out: a quiet table is then loaded at once.`,
  );
}

function mergeOptions({ mergeOn, newestBy, deleteWhen }: BigQueryOptions): LoadOptions["merge"] {
  if (mergeOn === undefined) {
    return (newestBy ?? deleteWhen) === undefined
      ? undefined
      : refuse("newestBy and deleteWhen need mergeOn: [key columns].");
  }
  const keys: unknown[] = Array.isArray(mergeOn) ? mergeOn : [];
  if (keys.length === 0 || !keys.every((key) => typeof key === "string"))
    refuse(`mergeOn is ${preview(mergeOn)}. List the key columns, like ["id"].`);
  if (keys.includes(newestBy!) || keys.includes(deleteWhen!))
    refuse("newestBy and deleteWhen cannot be in mergeOn too.");
  return { keys: [...new Set(keys)], newestBy, deleteWhen };
}

function afterLoadSql({ afterLoad }: BigQueryOptions): LoadOptions["afterLoad"] {
  if (afterLoad === undefined) return undefined;
  const { googlesql, duckdb } =
    typeof afterLoad === "string" ? { googlesql: afterLoad, duckdb: afterLoad } : { ...afterLoad };
  if ([googlesql, duckdb].every((sql) => typeof sql === "string" && sql.trim() !== "")) return { googlesql, duckdb };
  return refuse("afterLoad must be SQL, or { googlesql, duckdb } with SQL for BigQuery and for local runs.");
}
