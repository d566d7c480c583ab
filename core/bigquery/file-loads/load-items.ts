// What a stage tells the load-job function. It stands alone, so that a redeploy cannot change how a file is loaded.
import { digest } from "../../base/hash.ts";
import type {
  CreateDisposition,
  SchemaUpdateOption,
  TableLayout,
  TableReference,
  TableSchema,
  WriteDisposition,
} from "../../ports/warehouse.ts";
import type { Delivery } from "../../runtime/protocol/delivery.ts";
import type { Staged } from "../../runtime/protocol/staging.ts";
import { baseTable, tableName } from "../destinations/table-spec.ts";

export interface MergeOptions {
  keys: string[];
  newestBy?: string;
  deleteWhen?: string;
}

export interface LoadOptions {
  createDisposition: CreateDisposition;
  writeDisposition: WriteDisposition;
  schemaUpdateOptions: SchemaUpdateOption[];
  maxPartitionSize: number;
  maxFilesPerPartition: number;
  quotaShare: number;
  triggeringFrequencyMs?: number;
  /** Set if files may have added columns to the declared schema, of which it is a digest. */
  grownFrom?: string;
  /** Set if a file's rows take the place of its earlier ones. */
  sourceFileColumn?: string;
  /** Set if each file replaces the table. */
  fileOrder?: "updated" | "name";
  merge?: MergeOptions;
  afterLoad?: { googlesql: string; duckdb: string };
}

export interface LoadTarget {
  table: TableReference;
  /** That of the rows. It can be missing only where there are none. */
  schema?: TableSchema;
  layout: TableLayout;
  additionalParameters?: Record<string, unknown>;
  options: LoadOptions;
}

export interface StagedFile extends Staged {
  sizeBytes: number;
  rows: number;
}

/** Marks the items of a batch that was parked, which go in together again. */
export interface Retry {
  batchId: string;
  /** The ID of a job that was refused rather than seen to fail, and so may not be abandoned. */
  jobId?: string;
  /** The rows are in, and only `afterLoad` is left to do. */
  isWritten?: boolean;
}

export interface LoadItem {
  target: LoadTarget;
  files: StagedFile[];
  /** The table's partitions that the rows fall in, if a column decides that. */
  partitions?: string[];
  retry?: Retry;
}

/** Tells the tables that a file's earlier versions went to of its new one, even if that has no rows. */
export interface VersionNotice {
  options: LoadOptions;
}

/** The actor that takes a `VersionNotice` with each file's items, where a function picks the tables. */
export const FILE_ROUTER = "file-router";

/** In the staged rows of a merge. Of two rows with one key, that in which it sorts last wins. */
export const ORDER_COLUMN = "_weirflow_order";

/** A table has one actor for all its partitions, since they share its quota. */
export function deliveryOf(laneKey: string, item: LoadItem): Delivery {
  return { laneKey, actor: digest(tableName(baseTable(item.target.table))), items: [item] };
}
