import pMap from "p-map";
import { backoffMs, MINUTE_MS, SECOND_MS } from "../../core/base/time.ts";
import { ServiceError } from "../../core/ports/service-error.ts";
import { type Job, type JobError, type JobReference, warehouseError } from "../../core/ports/warehouse.ts";
import type { Attempt } from "../../core/runtime/protocol/attempt.ts";
import { PARALLEL_CALLS } from "../../core/runtime/protocol/garbage.ts";
import { AFTER_JOB, type Batch, type Failure, WRITE_JOB } from "./batch.ts";

/** Most loads end within this time. A longer one is left for the tick to look at. */
const POLL_MS = 15 * SECOND_MS;
const QUOTA_WAIT_MS = 5 * MINUTE_MS;
/** A job that keeps ending on a fault of BigQuery's own is parked, so that it holds up no later batch. */
const MAX_FAULTS = 10;
const LIMIT_REASONS = ["rateLimitExceeded", "jobRateLimitExceeded", "quotaExceeded"];
const LOST_A_RACE = /could not serialize access|aborted due to concurrent update/i;

export interface PlannedJob {
  /** Unique within its batch. */
  name: string;
  configuration: Job["configuration"];
  /** A script that failed may have done part of its work, so it is not run again unasked. */
  isScript?: boolean;
}

/** A job that BigQuery `refused` to start does not exist, so its ID is still the one to use. */
type Outcome = { state: "running" | "succeeded" } | { state: "failed" | "refused"; error: JobError };

export interface JobsResult {
  batch: Batch;
  isDone: boolean;
  /** Set only once none of the jobs is running. */
  failed?: Failure & { job: PlannedJob };
}

function referenceOf({ runtime }: Attempt, batch: Batch, name: string): JobReference {
  const failures = batch.failures[name] ?? 0;
  const inherits = failures === 0 && name === (batch.retry?.isWritten ? AFTER_JOB : WRITE_JOB);
  const jobId = (inherits ? batch.retry?.jobId : undefined) ?? `weirflow_${batch.id}_${name}_${failures}`;
  return { projectId: runtime.settings.projectId, jobId, location: batch.location };
}

function outcomeOf({ status }: Job): Outcome {
  if (status?.state !== "DONE") return { state: "running" };
  // `errors` may hold warnings. Only `errorResult` means that the job failed.
  return status.errorResult ? { state: "failed", error: status.errorResult } : { state: "succeeded" };
}

/** Finds the job, or starts it. A passing error is thrown, and the next attempt asks under the same ID. */
async function findOrStart({ runtime: { warehouse } }: Attempt, job: Job): Promise<Outcome> {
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

function mayTryAgain({ reason, message }: JobError, failures: number): boolean {
  if (LIMIT_REASONS.includes(reason)) return true;
  return failures < MAX_FAULTS && (warehouseError(reason, message).kind === "transient" || LOST_A_RACE.test(message));
}

/** Starts those of the jobs that have not succeeded, and waits briefly for them. */
export async function runJobs(attempt: Attempt, given: Batch, planned: PlannedJob[]): Promise<JobsResult> {
  const { clock, settings } = attempt.runtime;
  const jobs: { job: PlannedJob; jobReference: JobReference; outcome: Outcome }[] = planned
    .filter(({ name }) => !given.succeeded[name])
    .map((job) => ({ job, jobReference: referenceOf(attempt, given, job.name), outcome: { state: "running" } }));
  const running = (): typeof jobs => jobs.filter(({ outcome }) => outcome.state === "running");
  const isSlow = settings.paced && jobs.some(({ jobReference }) => jobReference.jobId === given.running);
  const deadline = clock.now() + (isSlow ? 0 : POLL_MS);
  for (let polls = 1; ; polls++) {
    const look = async (each: (typeof jobs)[number]): Promise<void> => {
      each.outcome = await findOrStart(attempt, {
        jobReference: each.jobReference,
        configuration: each.job.configuration,
      });
    };
    await pMap(running(), look, { concurrency: PARALLEL_CALLS });
    if (running().length === 0 || clock.now() >= deadline || attempt.timeIsShort()) break;
    await clock.sleep(backoffMs(polls, 250, 2 * SECOND_MS));
  }

  const succeeded = { ...given.succeeded };
  const failures = { ...given.failures };
  const stillRunning = running()[0]?.jobReference.jobId;
  let failed: JobsResult["failed"];
  let waitMs = 0;
  for (const { job, jobReference, outcome } of jobs) {
    if (outcome.state === "succeeded") succeeded[job.name] = jobReference;
    if (!("error" in outcome)) continue;
    const { state, error } = outcome;
    const count = (failures[job.name] ?? 0) + 1;
    if (mayTryAgain(error, count) && !(job.isScript && state === "failed")) {
      if (state === "failed") failures[job.name] = count;
      waitMs = Math.max(
        waitMs,
        error.reason === "quotaExceeded" ? QUOTA_WAIT_MS : backoffMs(count, 10 * SECOND_MS, QUOTA_WAIT_MS),
      );
      attempt.log("WARNING", "retry", `The job ${jobReference.jobId} met ${error.reason}, and will be tried again.`);
    } else if (stillRunning === undefined) {
      const reason = `BigQuery ${state === "failed" ? "failed" : "refused"} the job ${jobReference.jobId} (${error.reason}): ${error.message}`;
      failed ??= { job, reason, unsettledJobId: state === "refused" ? jobReference.jobId : undefined };
    }
  }
  const notBefore = waitMs > 0 ? clock.now() + waitMs : undefined;
  const batch = { ...given, succeeded, failures, running: stillRunning, notBefore };
  return { batch, failed, isDone: planned.every(({ name }) => succeeded[name]) };
}
