import type { Duration } from "../base/time.ts";
import type { InsertRetryStrategy } from "./streaming/stream-items.ts";
import type { PCollection } from "../model/collection.ts";
import type { Context } from "../model/context.ts";
import type { NoSides, SideValues, SideViews } from "../model/view.ts";
import type { CreateDisposition, JobReference, SchemaUpdateOption, WriteDisposition } from "../ports/warehouse.ts";
import type { SchemaInput } from "./schema/schema.ts";

/** A table spec, or a function that gives each element's. */
export type TableInput<T, V = NoSides> = string | ((element: T, context: Context<SideValues<V>>) => string);

/** A value, or a function that gives it for a table spec. It is called once for each table in each task. */
export type PerTable<Value, V = NoSides> =
  Value | ((table: string, context: { sides: SideValues<V> }) => Value | undefined);

/** How rows reach a table. Load jobs and the Storage Write API are exactly once, and the other two at least once. */
export type WriteMethod = "FILE_LOADS" | "STREAMING_INSERTS" | "STORAGE_WRITE_API" | "STORAGE_API_AT_LEAST_ONCE";
/** For a field that has no column: set its row aside, add a column for it, or keep it in a JSON column. */
export type UnknownFields = "reject" | "add" | { into: string };

/** A partition for each hour, day, month or year. */
export interface TimePartitioning {
  /** Default `"DAY"`. */
  type?: "HOUR" | "DAY" | "MONTH" | "YEAR";
  /** A DATE, DATETIME or TIMESTAMP column. By default, the time of loading. */
  field?: string;
  /** How long BigQuery keeps a partition, in milliseconds. By default, as its dataset says. */
  expirationMs?: number | string;
}

/** A partition for each interval of an integer column. */
export interface RangePartitioning {
  /** An INT64 column. */
  field: string;
  /** Whole numbers. `start` is included and `end` is not. */
  range: { start: number | string; end: number | string; interval: number | string };
}

/** SQL, in which `{{table}}` stands for the destination and `{{batch}}` for a table of the batch's rows. */
export type AfterLoad = string | { googlesql: string; duckdb: string };

/** `toBigQuery`'s options. */
export interface BigQueryOptions<T = unknown, V extends SideViews = NoSides> {
  /** By default, that of the table, which must then exist. */
  schema?: PerTable<SchemaInput, V>;
  /** Turns an element into the row that is stored, so that a table can be picked by a field that is not. By default the element is the row. */
  row?: (element: T, context: Context<SideValues<V>>) => unknown;
  /** Side inputs for the functions among these options, and for the one that picks the table. By default none. */
  sides?: V;
  /** Default `"FILE_LOADS"`. */
  method?: WriteMethod;
  /** Which rows that a streaming insert refuses are sent again. Default `"RETRY_ON_TRANSIENT_ERROR"`. */
  insertRetryStrategy?: InsertRetryStrategy;
  /** Default `"CREATE_IF_NEEDED"`. */
  createDisposition?: CreateDisposition;
  /** Default `"WRITE_APPEND"`. The others apply once in a bounded run, and are refused on unbounded input. */
  writeDisposition?: WriteDisposition;
  /** How the table may change to fit `schema`. By default not at all. */
  schemaUpdateOptions?: readonly SchemaUpdateOption[];
  /** What to do with a field that has no column. Default `"reject"`: set its row aside. */
  unknownFields?: UnknownFields;
  /** For a table that is created. By default it is not partitioned. */
  timePartitioning?: PerTable<TimePartitioning, V>;
  /** For a table that is created, in place of `timePartitioning`. By default it is not partitioned. */
  rangePartitioning?: PerTable<RangePartitioning, V>;
  /** One to four columns, for a table that is created. By default none. */
  clustering?: PerTable<{ fields: readonly string[] }, V>;
  /** Further properties of each load job's configuration, as BigQuery names them. By default none. */
  additionalParameters?: PerTable<Record<string, unknown>, V>;
  /** How often unbounded input is loaded. By default a quiet table is loaded at once, and a busy one in batches. */
  triggeringFrequency?: Duration;
  /** The share of BigQuery's daily quotas that loads may use, above 0 and up to 1. Default 0.6. */
  quotaShare?: number;
  /** Groups each task's rows by table before any file is opened. For unbounded input. Default false. */
  withAutoSharding?: boolean;
  /** A `gs://` prefix for the files that are loaded. By default, the pipeline's staging location. */
  tempLocation?: string;
  /** Default `"NEWLINE_DELIMITED_JSON"`, for which `"JSON"` is short. */
  tempFileFormat?: "NEWLINE_DELIMITED_JSON" | "JSON" | "AVRO";
  /** A file ends after the row that takes it past this many bytes. Default 4 TiB. */
  maxFileSize?: number;
  /** How many files a task keeps open. Other tables' rows are written afterwards, and with -1 all are. Default 20. */
  maxFilesPerBundle?: number;
  /** The most bytes in one load job. Default 15 TB. */
  maxPartitionSize?: number;
  /** The most files in one load job. Default 10,000. */
  maxFilesPerPartition?: number;
  /** Whether `tempLocation` must be in a bucket, and options for unbounded input are refused on bounded. Default true. */
  validate?: boolean;
  /** Each file replaces its table, or its `$partition`. By default rows are added. */
  replace?: "perFile";
  /** Which of two files is the newer under `replace`: the one written later (default), or the one that sorts last. */
  fileOrder?: "updated" | "name";
  /** The column that records each row's file when a source has `onChange: "replace"`. Default `"_source_file"`. */
  sourceFileColumn?: string;
  /** Key columns. A row takes the place of the table's row with the same key. By default rows are added. */
  mergeOn?: readonly string[];
  /** With `mergeOn`, a column whose greatest value wins, whenever it arrives. By default the last to arrive wins. */
  newestBy?: string;
  /** With `mergeOn`, a BOOL column. A row in which it is true deletes its key. By default nothing is deleted. */
  deleteWhen?: string;
  /** SQL that runs once after each batch is in. By default none. */
  afterLoad?: AfterLoad;
}

/** An element that could not be written. */
export interface FailedRow<T = unknown> {
  /** Null if picking the table is what failed. */
  destination: string | null;
  /** The element as it reached the sink. */
  row: T;
  /** Why it was not written. */
  reason: string;
  /** The column at fault, if one is. */
  column: string | null;
  /** The URI of the file that it came from, if that is known. */
  file: string | null;
  /** Its line in that file, from 1. */
  line: number | null;
}

/** What `.write(toBigQuery(…))` returns. Each destination is spelt `project:dataset.table`. */
export interface WriteResult<T = unknown> {
  /** Once this has a reader, rows that do not fit come here rather than becoming dead letters. */
  readonly failedRows: PCollection<FailedRow<T>>;
  /** The staged files of each batch that is in. The files themselves have been deleted by then. */
  readonly files: PCollection<[destination: string, file: { uri: string; sizeBytes: number; rows: number }]>;
  /** The load jobs of each batch that is in. */
  readonly loadJobs: PCollection<[destination: string, job: JobReference]>;
  /** The copy jobs of each batch that went through temporary tables. */
  readonly copyJobs: PCollection<[destination: string, job: JobReference]>;
}
