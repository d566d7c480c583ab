import { DAY_MS } from "../../../base/time.ts";
import { getOrCreate } from "../../../base/values.ts";
import { warehouseError } from "../../warehouse.ts";
import type { Partitioning } from "./layout.ts";

const RATE_WINDOW_MS = 10_000;

/** BigQuery's published limits, and one guess. */
const BIGQUERY_QUOTAS = {
  tableWritesPerDay: 1500,
  columnPartitionWritesPerDay: 30_000,
  ingestionTimePartitionWritesPerDay: 11_000,
  tableUpdatesPer10s: 5,
  partitionedTableUpdatesPer10s: 50,
  /** For each of load, copy and extract. */
  projectJobsPerDay: 100_000,
  /** The share of a daily quota that can be spent at once. Google says only that a quota refills gradually. */
  burstShare: 0.5,
};

export type QuotaLimits = typeof BIGQUERY_QUOTAS;

/** At most `limit` in any window, and at most `burst` ahead of an even pace. */
class Allowance {
  readonly #limit: number;
  readonly #windowMs: number;
  readonly #burst: number;
  readonly #spends: { at: number; amount: number }[] = [];
  #spentInWindow = 0;
  #ahead = 0;
  #lastAt = -Infinity;

  constructor(limit: number, windowMs: number, burst: number) {
    this.#limit = limit;
    this.#windowMs = windowMs;
    this.#burst = burst;
  }

  trySpend(amount: number, at: number): boolean {
    while (this.#spends[0]?.at <= at - this.#windowMs) this.#spentInWindow -= this.#spends.shift()!.amount;
    this.#ahead = Math.max(0, this.#ahead - (Math.max(0, at - this.#lastAt) * this.#limit) / this.#windowMs);
    this.#lastAt = at;
    if (this.#spentInWindow + amount > this.#limit || this.#ahead + amount > this.#burst) return false;
    this.#spends.push({ at, amount });
    this.#spentInWindow += amount;
    this.#ahead += amount;
    return true;
  }
}

/**
 * BigQuery's rate and daily quotas. Each method spends, or throws as BigQuery does. Tables go by name, so dropping one
 * resets nothing. Times are milliseconds since 1970.
 */
export class Quotas {
  /** Every refusal so far, for a test to check. */
  readonly refusals: { at: number; reason: string; message: string }[] = [];
  readonly #limits: QuotaLimits;
  readonly #allowances = new Map<string, Allowance>();

  constructor(limits: Partial<QuotaLimits> = {}) {
    this.#limits = { ...BIGQUERY_QUOTAS, ...limits };
  }

  startJob(projectId: string, kind: "load" | "copy" | "extract", at: number): void {
    this.#spendDaily(`${kind} jobs per project ${projectId}`, this.#limits.projectJobsPerDay, 1, at);
  }

  /** Creating or patching a table, or any job that writes it. */
  updateTable(table: string, partitioning: Partitioning, at: number): void {
    const { tableUpdatesPer10s, partitionedTableUpdatesPer10s } = this.#limits;
    const limit = partitioning === "none" ? tableUpdatesPer10s : partitionedTableUpdatesPer10s;
    const allowance = getOrCreate(
      this.#allowances,
      `${limit} ${table}`,
      () => new Allowance(limit, RATE_WINDOW_MS, limit),
    );
    if (!allowance.trySpend(1, at)) {
      this.#refuse("rateLimitExceeded", `Exceeded rate limits: too many table update operations for ${table}.`, at);
    }
  }

  /** A load, copy or query job that writes a table, whether or not it goes on to succeed. */
  writeTable(table: string, partitioning: Partitioning, partitions: number, at: number): void {
    if (partitioning === "none") {
      return this.#spendDaily(`imports or query appends per table ${table}`, this.#limits.tableWritesPerDay, 1, at);
    }
    const { columnPartitionWritesPerDay, ingestionTimePartitionWritesPerDay } = this.#limits;
    const limit = partitioning === "column" ? columnPartitionWritesPerDay : ingestionTimePartitionWritesPerDay;
    this.#spendDaily(`partition modifications per ${partitioning} partitioned table ${table}`, limit, partitions, at);
  }

  #spendDaily(quota: string, limit: number, amount: number, at: number): void {
    const burst = Math.ceil(limit * this.#limits.burstShare);
    const allowance = getOrCreate(this.#allowances, quota, () => new Allowance(limit, DAY_MS, burst));
    if (!allowance.trySpend(amount, at)) this.#refuse("quotaExceeded", `Quota exceeded: ${quota}.`, at);
  }

  #refuse(reason: string, message: string, at: number): never {
    this.refusals.push({ at, reason, message });
    throw warehouseError(reason, message);
  }
}
