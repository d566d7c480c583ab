import pMap from "p-map";
import { backoffMs, MINUTE_MS, SECOND_MS } from "../../../core/base/time.ts";
import { findOrStart, mayTryAgain, type Outcome } from "../../../core/bigquery/jobs.ts";
import type { Job, JobReference } from "../../../core/ports/warehouse.ts";
import type { Attempt } from "../../../core/runtime/protocol/attempt.ts";
import { PARALLEL_CALLS } from "../../../core/runtime/protocol/garbage.ts";
import { AFTER_JOB, type Batch, type Failure, WRITE_JOB } from "./batch.ts";

/** Most loads end within this time. A longer one is left for the tick to look at. */
const POLL_MS = 15 * SECOND_MS;
const QUOTA_WAIT_MS = 5 * MINUTE_MS;

export interface PlannedJob {
  /** Unique within its batch. */
  name: string;
  configuration: Job["configuration"];
  /** A script that failed may have done part of its work, so it is not run again unasked. */
  isScript?: boolean;
}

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

/** Starts those of the jobs that have not succeeded, and waits briefly for them. */
export async function runJobs(attempt: Attempt, given: Batch, planned: PlannedJob[]): Promise<JobsResult> {
  const { clock, settings, warehouse } = attempt.runtime;
  const jobs: { job: PlannedJob; jobReference: JobReference; outcome: Outcome }[] = planned
    .filter(({ name }) => !given.succeeded[name])
    .map((job) => ({ job, jobReference: referenceOf(attempt, given, job.name), outcome: { state: "running" } }));
  const running = (): typeof jobs => jobs.filter(({ outcome }) => outcome.state === "running");
  const isSlow = settings.paced && jobs.some(({ jobReference }) => jobReference.jobId === given.running);
  const deadline = clock.now() + (isSlow ? 0 : POLL_MS);
  for (let polls = 1; ; polls++) {
    const look = async (each: (typeof jobs)[number]): Promise<void> => {
      each.outcome = await findOrStart(warehouse, {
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
