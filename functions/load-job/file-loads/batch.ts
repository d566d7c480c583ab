import type { LoadTarget, Retry, StagedFile } from "../../../core/bigquery/file-loads/load-items.ts";
import type { Cost } from "../../../core/bigquery/file-loads/quota.ts";
import type { TableActivity } from "../../../core/bigquery/file-loads/status.ts";
import type { JobReference, TableLayout, TableSchema } from "../../../core/ports/warehouse.ts";
import type { Origin } from "../../../core/runtime/source.ts";

/** The names of the job that changes the table, and of the one that runs `afterLoad`. */
export const WRITE_JOB = "write";
export const AFTER_JOB = "after";

/** What one inbox entry holds for one target. */
export interface Part {
  files: StagedFile[];
  partitions?: string[];
  origin?: Origin;
}

/** Parts that are to be loaded in the same way. */
export interface Group {
  key: string;
  target: LoadTarget;
  retry?: Retry;
  /** When its first part was taken from the inbox. */
  since: number;
  parts: Part[];
}

/** The state of one table's actor. */
export interface Head {
  /** Taken from the inbox, oldest first, and not yet in a batch. */
  waiting: Group[];
  batch?: Batch;
  /** The least hold on the watermark of the entries that it has taken. */
  hold?: number;
  activity?: TableActivity;
}

/** How a batch's rows reach the table. */
export type Route =
  /** One load job. */
  | "load"
  /** Loads into temporary tables, and then one copy job. */
  | "copy"
  /** Loads into a temporary table, and then one transaction. */
  | "sql"
  /** There are no rows to add or to remove. */
  | "none";

export interface Failure {
  reason: string;
  /** The job that BigQuery would not start. Since it was not seen to fail, a replay uses its ID again. */
  unsettledJobId?: string;
}

/** Every job's ID and configuration follows from a batch as it is stored, so any attempt asks for the same jobs. */
export interface Batch {
  /** Random, so that no other batch, run or pipeline has the same job IDs. */
  id: string;
  groups: Group[];
  /** That of the groups together, with the disposition that applies. */
  target: LoadTarget;
  retry?: Retry;
  route: Route;
  location?: string;
  /** The table's, once the batch is in. */
  schema: TableSchema;
  layout: TableLayout;
  /** Stands in for the rows when there are none, since a load job needs a file. */
  emptyFile?: StagedFile;
  /** The files whose earlier rows are to be deleted. */
  replacedFiles: string[];
  cost: Cost;

  /** Whether the table must still be created or widened, before the job that writes it. */
  needsPreparing: boolean;
  /** Whether the next change to the table has been paid for. */
  isPaid: boolean;
  /** Counts how often the temporary tables have had to be loaded again. */
  round: number;
  /** By the name of a job: how many tries have been seen to fail. */
  failures: Record<string, number>;
  succeeded: Record<string, JobReference>;
  running?: string;
  notBefore?: number;
  isWritten: boolean;
  /** Set once no job is left to run. */
  end?: { failure?: Failure; receipts: number };
}

export const partsOf = (groups: Group[]): Part[] => groups.flatMap((group) => group.parts);
export const filesOf = (groups: Group[]): StagedFile[] => partsOf(groups).flatMap((part) => part.files);
export const rowsIn = (files: StagedFile[]): number => files.reduce((rows, file) => rows + file.rows, 0);

/** The groups with only the parts that `keeps` picks. */
export function onlyParts(groups: Group[], keeps: (part: Part) => boolean): Group[] {
  return groups
    .map((group) => ({ ...group, parts: group.parts.filter(keeps) }))
    .filter(({ parts }) => parts.length > 0);
}

/** Ends a batch before the job that it may have inherited from a parked one has been asked for, so that ID lives on. */
export function abandoned(batch: Batch, reason: string): Batch {
  const isUntried =
    batch.isWritten === (batch.retry?.isWritten ?? false) && !batch.failures[WRITE_JOB] && !batch.failures[AFTER_JOB];
  return ended(batch, { reason, unsettledJobId: isUntried ? batch.retry?.jobId : undefined });
}

export function ended(batch: Batch, failure?: Failure): Batch {
  return { ...batch, running: undefined, notBefore: undefined, end: { failure, receipts: 0 } };
}
