import { SECOND_MS } from "../../../core/base/time.ts";
import { Pacer } from "../../../core/bigquery/file-loads/quota.ts";
import type { Write } from "../../../core/ports/documents.ts";
import type { Attempt } from "../../../core/runtime/protocol/attempt.ts";
import { abandoned, type Batch, ended } from "./batch.ts";
import { type JobsResult, runJobs } from "./jobs.ts";
import { deleteTempTables, fillTempTables, hasLostTempTable, type TempTable, tempTableLevels } from "./temp-tables.ts";
import { afterLoadJob, prepareTable, writeJob } from "./write-table.ts";

/** How often a slow job is looked at, at most. In the cloud the tick's minute is the usual interval. */
const SLOW_POLL_MS = 30 * SECOND_MS;
const MAX_ROUNDS = 5;

export interface Progress {
  batch: Batch;
  writes?: Write[];
  /** By default the batch can go on at once. */
  waitUntil?: number;
}

/**
 * Takes a sealed batch as far as it can go before something has to be stored:
 *
 *     load temporary tables → create or widen the table → one job that writes it → afterLoad
 */
export async function advanceBatch(attempt: Attempt, given: Batch): Promise<Progress> {
  const { runtime } = attempt;
  const { settings, clock } = runtime;
  if ((given.notBefore ?? 0) > clock.now()) return { batch: given, waitUntil: given.notBefore };
  const levels = tempTableLevels(settings, given);
  const sources = levels.at(-1)?.map(({ table }) => table) ?? [];

  const filled = await fillTempTables(attempt, given, levels);
  if (!filled.isDone) return afterSetback(attempt, filled, levels);
  let { batch } = filled;

  if (batch.needsPreparing) {
    if (!batch.isPaid) return pay(attempt, batch);
    const problem = await prepareTable(runtime, batch);
    return { batch: problem ? abandoned(batch, problem) : { ...batch, needsPreparing: false, isPaid: false } };
  }
  if (batch.route === "none") return { batch: ended({ ...batch, isWritten: true }) };

  if (!batch.isWritten) {
    if (!batch.isPaid) return pay(attempt, batch);
    const written = await runJobs(attempt, batch, [writeJob(settings, batch, sources)]);
    // A job that is still running has been paid for. Another try has not.
    batch = { ...written.batch, isWritten: written.isDone, isPaid: written.batch.running !== undefined };
    if (!written.isDone) return afterSetback(attempt, { ...written, batch }, levels);
  }
  if (batch.target.options.afterLoad) {
    const ran = await runJobs(attempt, batch, [afterLoadJob(settings, batch, sources)]);
    if (!ran.isDone) return afterSetback(attempt, ran, levels);
    ({ batch } = ran);
  }
  return { batch: ended(batch) };
}

/** Quota is spent in the commit before the change, so that no crash can leave a job uncounted. */
export async function pay({ runtime }: Attempt, batch: Batch, known?: Pacer): Promise<Progress> {
  const pacer = known ?? (await Pacer.read(runtime, batch.target.table, batch.target.options));
  const dueAt = batch.needsPreparing ? pacer.changeAt : pacer.jobAt;
  if (dueAt > runtime.clock.now()) return { batch, waitUntil: dueAt };
  const writes = await pacer.spend(batch.needsPreparing ? { ...batch.cost, jobs: 0 } : batch.cost);
  return { batch: { ...batch, isPaid: true }, writes };
}

async function afterSetback(attempt: Attempt, { batch, failed }: JobsResult, levels: TempTable[][]): Promise<Progress> {
  const { runtime } = attempt;
  if (!failed)
    return {
      batch,
      waitUntil: batch.notBefore ?? runtime.clock.now() + (runtime.settings.paced ? SLOW_POLL_MS : SECOND_MS),
    };
  const { job, ...failure } = failed;
  const mayReload = !job.isScript && batch.round < MAX_ROUNDS;
  if (!mayReload || !(await hasLostTempTable(runtime, batch, levels))) {
    const isTemporary = levels.flat().some(({ name }) => name === job.name);
    return { batch: isTemporary ? abandoned(batch, failure.reason) : ended(batch, failure) };
  }
  // The job that needed the table is over, so the rest can go. The staged files are still there to load again.
  await deleteTempTables(runtime, batch);
  const seen = (batch.failures[job.name] ?? 0) + (failure.unsettledJobId ? 0 : 1);
  return { batch: { ...batch, round: batch.round + 1, failures: { ...batch.failures, [job.name]: seen } } };
}
