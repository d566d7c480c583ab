// Starting a job exactly once under a stored ID, for the jobs that write tables and those that read them.
import { ServiceError } from "../ports/service-error.ts";
import { type Job, type JobError, type Warehouse, warehouseError } from "../ports/warehouse.ts";

/** A job that keeps ending on a fault of BigQuery's own is given up on, so that it holds up no later work. */
const MAX_FAULTS = 10;
const LIMIT_REASONS = ["rateLimitExceeded", "jobRateLimitExceeded", "quotaExceeded"];
const LOST_A_RACE = /could not serialize access|aborted due to concurrent update/i;

/** A job that BigQuery `refused` to start does not exist, so its ID is still the one to use. */
export type Outcome = { state: "running" | "succeeded" } | { state: "failed" | "refused"; error: JobError };

function outcomeOf({ status }: Job): Outcome {
  if (status?.state !== "DONE") return { state: "running" };
  // `errors` may hold warnings. Only `errorResult` means that the job failed.
  return status.errorResult ? { state: "failed", error: status.errorResult } : { state: "succeeded" };
}

/** Finds the job, or starts it. A passing error is thrown, and the next attempt asks under the same ID. */
export async function findOrStart(warehouse: Warehouse, job: Job): Promise<Outcome> {
  const existing = await warehouse.getJob(job.jobReference);
  if (existing) return outcomeOf(existing);
  try {
    return outcomeOf(await warehouse.insertJob(job));
  } catch (error) {
    if (!(error instanceof ServiceError)) throw error;
    const { kind, reason = kind, message } = error;
    if (kind === "transient" && !LIMIT_REASONS.includes(reason)) throw error;
    // The error may answer the client's own retry of a call that worked.
    const started = await warehouse.getJob(job.jobReference);
    if (started) return outcomeOf(started);
    return kind === "conflict" ? { state: "running" } : { state: "refused", error: { reason, message } };
  }
}

export function mayTryAgain({ reason, message }: JobError, failures: number): boolean {
  if (LIMIT_REASONS.includes(reason)) return true;
  return failures < MAX_FAULTS && (warehouseError(reason, message).kind === "transient" || LOST_A_RACE.test(message));
}
