// Pacing. The limits are BigQuery's published ones, and failed jobs count against them too.
import { digest } from "../../base/hash.ts";
import { DAY_MS, HOUR_MS, MINUTE_MS, SECOND_MS } from "../../base/time.ts";
import { documentPages, type Write } from "../../ports/documents.ts";
import type { Ports } from "../../ports/index.ts";
import type { TableReference } from "../../ports/warehouse.ts";
import { parseRecord, readRecords, type Versioned } from "../../runtime/protocol/records.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import type { Partitioning } from "../destinations/layout.ts";
import type { LoadOptions } from "./load-items.ts";
import { baseTable, tableName } from "../destinations/table-spec.ts";

export const DEFAULT_QUOTA_SHARE = 0.6;

/** Jobs for a plain table, and partitions changed for a partitioned one. */
const DAILY_LIMITS = { none: 1500, column: 30_000, "ingestion-time": 11_000 };
/** How many jobs in a row need not wait. */
const BURST_JOBS = 10;
/** A partitioned table could take more, but a few such tables would then use up the project's jobs. */
const PARTITIONED_INTERVAL_MS = 30 * SECOND_MS;
/** The part of a table's partition changes that can be spent at once. */
const PARTITION_BURST_SHARE = 0.25;
/** BigQuery allows 5 changes to a table in 10 seconds, or 50 if it is partitioned. The rest is for late ones. */
const RATE_WINDOW_MS = 12 * SECOND_MS;
const CHANGES_PER_WINDOW = { none: 4, column: 40, "ingestion-time": 40 };
/** The project's jobs are counted by period. A third of a period's can go at once, and the rest evenly. */
const PROJECT_PERIOD_MS = 6 * HOUR_MS;
const PROJECT_JOBS_PER_PERIOD = 100_000 / (DAY_MS / PROJECT_PERIOD_MS + 1);

const TABLE_PREFIX = "table~";
const PROJECT_PREFIX = "project-jobs~";

/** The shortest time between jobs that a table can keep up all day. */
export function shortestIntervalMs(partitioning: Partitioning): number {
  return partitioning === "none" ? MINUTE_MS : Math.ceil(DAY_MS / DAILY_LIMITS[partitioning] / SECOND_MS) * SECOND_MS;
}

/** What has been spent on one table, by every step and run of this pipeline. */
interface TableRecord {
  table: string;
  /** When each limit next allows a change. */
  jobsAt: number;
  partitionsAt: number;
  rateAt: number;
  recentChanges: number[];
  /** For people: the UTC day, the jobs started in it, and how many a day has room for. */
  day: number;
  jobsToday: number;
  jobsPerDay: number;
}

/** One change to a table. With no jobs, it creates or alters the table. */
export interface Cost {
  partitioning: Partitioning;
  partitions: number;
  /** All that it takes from the project's quota, though only one job writes the table. */
  jobs: number;
  /** A bounded run has only so many batches, so it need not leave the project's jobs for later. */
  isBounded: boolean;
}

/** One reading of the quotas that a table's next change needs. */
export class Pacer {
  readonly #runtime: Runtime;
  readonly #options: LoadOptions;
  readonly #name: string;
  readonly #record: Versioned<TableRecord>;
  readonly #period: number;
  readonly #projectJobs: number | undefined;

  private constructor(
    runtime: Runtime,
    name: string,
    options: LoadOptions,
    period: number,
    [table, project]: Versioned<object>[],
  ) {
    this.#runtime = runtime;
    this.#name = name;
    this.#options = options;
    this.#period = period;
    this.#record = table as Versioned<TableRecord>;
    this.#projectJobs = (project?.value as { jobs: number } | undefined)?.jobs;
  }

  static async read(runtime: Runtime, table: TableReference, options: LoadOptions): Promise<Pacer> {
    const name = tableName(baseTable(table));
    const period = Math.floor(runtime.clock.now() / PROJECT_PERIOD_MS);
    const ids = [TABLE_PREFIX + digest(name), ...(runtime.settings.paced ? [PROJECT_PREFIX + period] : [])];
    return new Pacer(runtime, name, options, period, await readRecords(runtime.documents, "runs", ids));
  }

  /** When the table may next be created or altered. */
  get changeAt(): number {
    return this.#runtime.settings.paced ? (this.#record.value?.rateAt ?? 0) : 0;
  }

  /** When a job may next write it. */
  get jobAt(): number {
    if (!this.#runtime.settings.paced) return 0;
    const { jobsAt = 0, partitionsAt = 0 } = this.#record.value ?? {};
    const spent = (this.#projectJobs ?? 0) / (PROJECT_JOBS_PER_PERIOD * this.#options.quotaShare);
    const projectAt = (this.#period + Math.min((spent - 1 / 3) * 1.5, 1)) * PROJECT_PERIOD_MS;
    return Math.max(this.changeAt, jobsAt, partitionsAt, projectAt);
  }

  /** The writes that pay for a change. They fail if another step has spent anything on this table since the reading. */
  async spend({ partitioning, partitions, jobs, isBounded }: Cost): Promise<Write[]> {
    const now = this.#runtime.clock.now();
    const day = Math.floor(now / DAY_MS);
    const { quotaShare, triggeringFrequencyMs = Infinity } = this.#options;
    const {
      jobsAt = 0,
      partitionsAt = 0,
      recentChanges = [],
      ...last
    } = this.#record.value ?? ({} as Partial<TableRecord>);
    const share = DAILY_LIMITS[partitioning] * quotaShare;
    const ownIntervalMs = partitioning === "none" ? DAY_MS / share : isBounded ? 0 : PARTITIONED_INTERVAL_MS;
    const intervalMs = Math.max(Math.min(ownIntervalMs, triggeringFrequencyMs), shortestIntervalMs(partitioning));
    const partitionMs = partitioning === "none" || jobs === 0 ? 0 : DAY_MS / (share * (1 - PARTITION_BURST_SHARE));
    const changes = [...recentChanges.filter((at) => at > now - RATE_WINDOW_MS), now].slice(
      -CHANGES_PER_WINDOW[partitioning],
    );
    const record: TableRecord = {
      table: this.#name,
      jobsAt: jobs === 0 ? jobsAt : Math.max(jobsAt, now - (BURST_JOBS - 1) * intervalMs) + intervalMs,
      partitionsAt:
        partitionMs === 0
          ? partitionsAt
          : Math.max(partitionsAt, now - share * PARTITION_BURST_SHARE * partitionMs) + partitions * partitionMs,
      rateAt: changes.length === CHANGES_PER_WINDOW[partitioning] ? changes[0] + RATE_WINDOW_MS : 0,
      recentChanges: changes,
      day,
      jobsToday: (last.day === day ? last.jobsToday! : 0) + Math.min(jobs, 1),
      jobsPerDay: Math.floor(DAY_MS / intervalMs),
    };
    if (!this.#runtime.settings.paced)
      return [this.#record.replace({ ...record, jobsAt: 0, partitionsAt: 0, rateAt: 0 })];
    return [this.#record.replace(record), ...(jobs > 0 ? await this.#spendOnProject(jobs) : [])];
  }

  /** An increment has no precondition, so tables never contend for it. The first of a period clears away the old ones. */
  async #spendOnProject(jobs: number): Promise<Write[]> {
    const id = PROJECT_PREFIX + this.#period;
    const query = { collection: "runs", by: "id", prefix: PROJECT_PREFIX, limit: 10 } as const;
    const periods = this.#projectJobs === undefined ? await this.#runtime.documents.list(query) : [];
    return [
      { op: "add", collection: "runs", id, amounts: { jobs } },
      ...periods.filter((old) => old.id < id).map((old): Write => ({ op: "delete", collection: "runs", id: old.id })),
    ];
  }
}

export interface TableQuota {
  table: string;
  /** Since midnight UTC, failed ones too. */
  jobsToday: number;
  /** Of this pipeline's share. */
  jobsLeftToday: number;
  /** When the quotas next allow a job, if they do not now. */
  waitingUntil?: number;
}

/** For a table that no job has been started on yet. */
export const UNSPENT = { jobsToday: 0, jobsLeftToday: DAILY_LIMITS.none * DEFAULT_QUOTA_SHARE };

export async function readQuotas({ documents, clock }: Pick<Ports, "documents" | "clock">): Promise<TableQuota[]> {
  const now = clock.now();
  const quotas: TableQuota[] = [];
  for await (const page of documentPages(documents, "runs", TABLE_PREFIX)) {
    for (const { table, day, jobsPerDay, ...record } of page.map(parseRecord<TableRecord>)) {
      const jobsToday = day === Math.floor(now / DAY_MS) ? record.jobsToday : 0;
      const dueAt = Math.ceil(Math.max(record.jobsAt, record.partitionsAt, record.rateAt));
      quotas.push({
        table,
        jobsToday,
        jobsLeftToday: Math.max(jobsPerDay - jobsToday, 0),
        waitingUntil: dueAt > now ? dueAt : undefined,
      });
    }
  }
  return quotas.sort((a, b) => a.table.localeCompare(b.table));
}
