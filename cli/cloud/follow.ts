import { WeirflowError } from "../../core/base/errors.ts";
import { SECOND_MS } from "../../core/base/time.ts";
import { LIVE } from "../../core/plan/plan.ts";
import { isHeld } from "../../core/runtime/progress/held.ts";
import { catchUp, startRun } from "../../core/runtime/progress/runs.ts";
import { readRun } from "../../core/runtime/protocol/run-records.ts";
import { countsSince, readTallies } from "../../core/runtime/protocol/tallies.ts";
import { addressOf, type Work } from "../../core/runtime/protocol/work.ts";
import type { Runtime } from "../../core/runtime/runtime.ts";
import {
  type Outcome,
  refuseIfPaused,
  type RunResult,
  scheduledWork,
  withLeftovers,
} from "../../functions/host/drive.ts";

export interface FollowOptions {
  /** Stops the watching, and not the work. */
  signal?: AbortSignal;
}

const POLL_MS = SECOND_MS;
const LIST_LIMIT = 1000;

/**
 * Starts a bounded run on the deployed functions, or joins the one that is going. For an event-driven pipeline, has
 * them take in what has landed. Undefined if the signal came first.
 */
export async function runOnDeployment(
  runtime: Runtime,
  options: FollowOptions & { maxBadRows?: number } = {},
): Promise<RunResult | undefined> {
  if (runtime.plan.isLive) return followLive(runtime, options, () => catchUp(runtime));
  for (;;) {
    const { id, signature, isReplay } = await startRun(runtime, { maxBadRows: options.maxBadRows });
    const result = await followRun(runtime, id, options);
    // A replay, or a run of an earlier revision that had begun to write, is finished first.
    if (!result || (!isReplay && signature === runtime.plan.signature)) return result;
  }
}

/** Waits for work that has been started already. */
export async function followDeployment(runtime: Runtime, options: FollowOptions = {}): Promise<RunResult | undefined> {
  if (runtime.plan.isLive) return followLive(runtime, options, async () => {});
  const { value: run } = await readRun(runtime.documents);
  return run ? followRun(runtime, run.id, options) : withLeftovers(runtime, { counts: {} }, LIST_LIMIT);
}

function followRun(runtime: Runtime, id: string, options: FollowOptions): Promise<RunResult | undefined> {
  return poll(runtime, options, async () => {
    const { value: run } = await readRun(runtime.documents);
    if (run?.id !== id) {
      throw new WeirflowError("failed", `${id} has ended and another run has begun. weirflow status shows both.`);
    }
    return run.counts && { counts: run.counts, error: run.error };
  });
}

async function followLive(
  runtime: Runtime,
  options: FollowOptions,
  start: () => Promise<void>,
): Promise<RunResult | undefined> {
  await refuseIfPaused(runtime);
  const before = await readTallies(runtime.documents, LIVE);
  await start();
  return poll(runtime, options, async () => {
    if ((await scheduledWork(runtime, LIST_LIMIT)).some((work) => isUnderWay(runtime, work))) return undefined;
    return { counts: countsSince(before, await readTallies(runtime.documents, LIVE)) };
  });
}

/** The timers of windows and watermarks never end, but a destination is due only while it has a batch to write. */
function isUnderWay(runtime: Runtime, work: Work): boolean {
  if (isHeld(runtime, work)) return false;
  const { kind, laneKey } = addressOf(work.id);
  return kind !== "head" || work.envelope.lease !== undefined || runtime.plan.laneByKey(laneKey)?.node.role === "sink";
}

async function poll(
  runtime: Runtime,
  { signal }: FollowOptions,
  look: () => Promise<Outcome | undefined>,
): Promise<RunResult | undefined> {
  while (!signal?.aborted) {
    const outcome = await look();
    if (outcome) return withLeftovers(runtime, outcome, LIST_LIMIT);
    await runtime.clock.sleep(POLL_MS);
  }
  return undefined;
}
