import { WeirflowError } from "../../core/base/errors.ts";
import { END_OF_TIME, SECOND_MS } from "../../core/base/time.ts";
import { isMissingParam } from "../../core/model/params.ts";
import { LIVE } from "../../core/plan/plan.ts";
import { isHeld } from "../../core/runtime/progress/held.ts";
import { readMode } from "../../core/runtime/progress/mode.ts";
import { catchUp, startRun } from "../../core/runtime/progress/runs.ts";
import { unleased } from "../../core/runtime/protocol/attempt.ts";
import { wake, wakeIdOf } from "../../core/runtime/protocol/delivery.ts";
import { sweepAllStaging } from "../../core/runtime/protocol/garbage.ts";
import { listParked, unpark } from "../../core/runtime/protocol/parked.ts";
import { tryCommit } from "../../core/runtime/protocol/records.ts";
import { isOpen, readRun } from "../../core/runtime/protocol/run-records.ts";
import { type Counts, countsSince, readTallies } from "../../core/runtime/protocol/tallies.ts";
import { dueWork, getWork, setWork, type Work } from "../../core/runtime/protocol/work.ts";
import type { Runtime } from "../../core/runtime/runtime.ts";
import { advanceAll } from "../tick/index.ts";
import type { Invocation } from "./queue.ts";

/** The functions of one pipeline, run by this process alone. */
export interface Host {
  runtime: Runtime;
  /** Resolves when no invocation is waiting or running. */
  idle(): Promise<void>;
}

export interface RunResult {
  counts: Counts;
  /** Why it failed, if it did. */
  error?: string;
  /** Work that waits for a replay, or for a rollback. */
  parked: Work[];
  held: Work[];
}

export type Outcome = Pick<RunResult, "counts" | "error">;

/** `run` on an event-driven pipeline waits for retries and jobs, but not for timers further off than this. */
const LIVE_HORIZON_MS = 30 * SECOND_MS;
const LIST_LIMIT = 1_000_000;

export function scheduledWork(runtime: Runtime, limit = LIST_LIMIT): Promise<Work[]> {
  return dueWork(runtime, END_OF_TIME, limit);
}

/** Picks up what an earlier process left, whose leases are dead and count against no task, and then calls `start`. */
export async function recover(runtime: Runtime, start?: () => Promise<unknown>): Promise<void> {
  const open = (await scheduledWork(runtime)).filter((work) => !isHeld(runtime, work));
  const freeing = open
    .filter(({ envelope }) => envelope.lease ?? envelope.notBefore)
    .map(unleased)
    .map((work) =>
      tryCommit(runtime.documents, [setWork({ ...work, envelope: { ...work.envelope, notBefore: undefined } })]),
    );
  await Promise.all(freeing);
  // New work starts only now, or its leases would be taken for dead ones too.
  await start?.();
  // This process may have the param that they lacked.
  const lacking = (await listParked(runtime)).filter(({ envelope }) => isMissingParam(envelope.error));
  if (lacking.length > 0)
    await unpark(
      runtime,
      lacking.map(({ id }) => id),
    );
  await wake(runtime, open.map(wakeIdOf));
}

/** The lease of an attempt that is known to have crashed need not run its course. It still counts against its task. */
export async function expireLease(runtime: Runtime, { event }: Invocation, error: string): Promise<boolean> {
  const work = event.type === "message" ? await getWork(runtime, Buffer.from(event.data).toString()) : undefined;
  if (!work?.envelope.lease) return false;
  await tryCommit(runtime.documents, [
    setWork({ ...work, envelope: { ...work.envelope, error, lease: { ...work.envelope.lease, until: 0 } } }),
  ]);
  await wake(runtime, [work.id]);
  return true;
}

/** Plays the tick's part until nothing is left to do, or until what is left is due later than `horizonMs` from now. */
export async function settle(host: Host, horizonMs: number): Promise<void> {
  const { runtime } = host;
  for (;;) {
    await host.idle();
    await advanceAll(runtime);
    await host.idle();
    if (runtime.plan.isLive && (await readMode(runtime)) === "paused") return;
    const dueAt = (await scheduledWork(runtime)).find((work) => !isHeld(runtime, work))?.fields.dueAt;
    const waitMs = dueAt === undefined ? undefined : dueAt - runtime.clock.now();
    if (waitMs === undefined || waitMs > horizonMs) return;
    if (waitMs > 0) await runtime.clock.sleep(waitMs);
  }
}

/** Runs a bounded pipeline to its end. For an event-driven one, takes in what has landed and sees it through. */
export async function runToEnd(host: Host, options: { maxBadRows?: number } = {}): Promise<RunResult> {
  const { runtime } = host;
  const outcome = runtime.plan.isLive ? await runLive(host) : await runBounded(host, options);
  if (runtime.plan.isLive) await sweepAllStaging(runtime);
  return withLeftovers(runtime, outcome);
}

export async function withLeftovers(runtime: Runtime, outcome: Outcome, limit?: number): Promise<RunResult> {
  const held = (await scheduledWork(runtime, limit)).filter((work) => isHeld(runtime, work));
  return { ...outcome, parked: await listParked(runtime), held };
}

export async function refuseIfPaused(runtime: Runtime): Promise<void> {
  if ((await readMode(runtime)) === "paused")
    throw new WeirflowError("failed", "The pipeline is paused. `weirflow resume` lets it go on.");
}

async function runBounded(host: Host, options: { maxBadRows?: number }): Promise<Outcome> {
  const { runtime } = host;
  await recover(runtime, () => startRun(runtime, options));
  await settle(host, Infinity);
  const { value: run } = await readRun(runtime.documents);
  if (!run?.counts)
    throw new WeirflowError("failed", "The run has work left that nothing will do. `weirflow status` shows it.");
  // That was an interrupted replay, or a run of another graph that had begun to write, and had to be finished first.
  if (run.isReplay || run.signature !== runtime.plan.signature) return runBounded(host, options);
  return { counts: run.counts, error: run.error };
}

async function runLive(host: Host): Promise<Outcome> {
  const { runtime } = host;
  const { documents, plan } = runtime;
  await refuseIfPaused(runtime);
  const before = await readTallies(documents, LIVE);
  await recover(runtime, async () => {
    await catchUp(runtime);
    if (plan.hasLookups) await startRun(runtime);
  });
  await settle(host, LIVE_HORIZON_MS);
  const lookups = plan.hasLookups ? (await readRun(documents)).value : undefined;
  return {
    counts: countsSince(before, await readTallies(documents, LIVE)),
    error: isOpen(lookups) ? undefined : lookups?.error,
  };
}
