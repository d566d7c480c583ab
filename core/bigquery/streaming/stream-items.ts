// What a stage tells the actor that streams into a table. It stands alone, so that a redeploy cannot change it.
import { digest } from "../../base/hash.ts";
import type { WriteMethod } from "../options.ts";
import { tableName } from "../destinations/table-spec.ts";
import type { Table, TableReference, TableSchema } from "../../ports/warehouse.ts";
import type { Block } from "../../runtime/protocol/blocks.ts";
import type { Delivery } from "../../runtime/protocol/delivery.ts";

export type StreamMethod = Exclude<WriteMethod, "FILE_LOADS">;

/** The kind of each method's sink. Each has its own lanes, since its actor stores other things. */
export const STREAM_SINKS: Record<StreamMethod, string> = {
  STREAMING_INSERTS: "insertRows",
  STORAGE_WRITE_API: "appendRows",
  STORAGE_API_AT_LEAST_ONCE: "appendRowsAtLeastOnce",
};

/** The actor's output, for rows that passed the check in their stage and that BigQuery then refused. */
export const REFUSED_ROWS = "refusedRows";

/** Which refused rows of a streaming insert are sent again. */
export type InsertRetryStrategy = "RETRY_ON_TRANSIENT_ERROR" | "RETRY_ALWAYS" | "RETRY_NEVER";

export interface StreamTarget {
  table: TableReference;
  schema: TableSchema;
  /** What else a new table gets. Missing under CREATE_NEVER. */
  create?: Partial<Table>;
  insertRetryStrategy: InsertRetryStrategy;
  triggeringFrequencyMs?: number;
}

export interface StagedRow {
  /** Checked, and as a load file would hold it. */
  json: string;
  line: number;
  /** Kept only if something reads the failed rows. */
  element?: unknown;
}

export interface StreamItem {
  target: StreamTarget;
  /** Missing in the one that starts a bounded run. */
  block?: Block;
  rows: number;
}

export function streamDelivery(laneKey: string, item: StreamItem): Delivery {
  return { laneKey, actor: digest(tableName(item.target.table)), items: [item] };
}
