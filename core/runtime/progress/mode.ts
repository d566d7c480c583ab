import pMap from "p-map";
import { END_OF_TIME, SECOND_MS } from "../../base/time.ts";
import { LIVE } from "../../plan/plan.ts";
import type { Documents } from "../../ports/documents.ts";
import type { Ports } from "../../ports/index.ts";
import { wake, wakeIdOf } from "../protocol/delivery.ts";
import { PARALLEL_CALLS } from "../protocol/garbage.ts";
import { takeUp } from "../protocol/parked.ts";
import { readRecord, recordWrite } from "../protocol/records.ts";
import { addressOf, AFTERCARE, dueWork, findWork, type Work } from "../protocol/work.ts";
import type { Runtime } from "../runtime.ts";
import { isHeld } from "./held.ts";

/**
 * What an event-driven pipeline is doing. In every mode arrivals are recorded, and hold the watermark.
 * - `paused`: nothing is read or written.
 * - `draining`: what had landed is seen through, and what lands now waits.
 */
export type Mode = "running" | "paused" | "draining";

interface ModeRecord {
  mode: Mode;
  since: number;
}

/** Among the `names` of tasks that wait for a drain to be over. */
export const SHELVED = "shelved";

/** How long a deployed function goes on believing that it may run, which spares a storm a read for each file. */
const TRUSTED_MS = 5 * SECOND_MS;
const LIST_LIMIT = 1000;
const RUNNING: ModeRecord = { mode: "running", since: 0 };

const trustedUntil = new WeakMap<Documents, number>();

async function readModeRecord({ documents }: Ports): Promise<ModeRecord> {
  return (await readRecord<ModeRecord>(documents, "runs", "mode")).value ?? RUNNING;
}

export async function readMode(ports: Ports): Promise<Mode> {
  return (await readModeRecord(ports)).mode;
}

/** The mode that work in `scope` must heed. Bounded runs are never paused. */
export async function modeIn(runtime: Runtime, scope: string): Promise<ModeRecord> {
  const now = runtime.clock.now();
  if (scope !== LIVE || now < (trustedUntil.get(runtime.documents) ?? 0)) return RUNNING;
  const record = await readModeRecord(runtime);
  if (record.mode === "running" && runtime.settings.paced) trustedUntil.set(runtime.documents, now + TRUSTED_MS);
  return record;
}

/** Pauses, drains or resumes. An invocation that has begun is not interrupted. */
export async function setMode(runtime: Runtime, mode: Mode): Promise<void> {
  if ((await readMode(runtime)) !== mode)
    await runtime.documents.commit([recordWrite("runs", "mode", { mode, since: runtime.clock.now() })]);
  trustedUntil.delete(runtime.documents);
  if (mode === "paused") return;
  if (mode === "running") while (await unshelve(runtime));
  await wake(runtime, (await dueWork(runtime, END_OF_TIME, LIST_LIMIT)).map(wakeIdOf));
}

/** Starts some of the tasks that a drain kept back, and says whether there were any. */
export async function unshelve(runtime: Runtime): Promise<boolean> {
  const shelved = await findWork(runtime, [SHELVED], LIST_LIMIT);
  await pMap(shelved, (work) => takeUp(runtime, work, SHELVED), { concurrency: PARALLEL_CALLS });
  return shelved.length > 0;
}

/** Whether a drain has seen everything through, but for parked work and windows that are still open. */
export async function isDrained(runtime: Runtime): Promise<boolean> {
  const { mode, since } = await readModeRecord(runtime);
  if (mode !== "draining" || (runtime.settings.paced && runtime.clock.now() < since + TRUSTED_MS)) return false;
  const isUnderWay = (work: Work): boolean => {
    const { scope, laneKey, kind } = addressOf(work.id);
    if (scope !== LIVE || isHeld(runtime, work) || work.fields.names?.includes(AFTERCARE)) return false;
    const isTimer = kind === "head" && runtime.plan.laneByKey(laneKey)?.node.role === "group" && !work.envelope.lease;
    return !isTimer;
  };
  return !(await dueWork(runtime, END_OF_TIME, 100 * LIST_LIMIT)).some(isUnderWay);
}
