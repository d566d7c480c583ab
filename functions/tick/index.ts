import { MINUTE_MS } from "../../core/base/time.ts";
import { earliest } from "../../core/base/values.ts";
import { advanceLive, advanceRun } from "../../core/runtime/progress/advance.ts";
import { readMode, unshelve } from "../../core/runtime/progress/mode.ts";
import { cleanUpLive, startLive, startRun } from "../../core/runtime/progress/runs.ts";
import { isOpen, type LiveRecord, readRun } from "../../core/runtime/protocol/run-records.ts";
import type { Runtime } from "../../core/runtime/runtime.ts";
import { republishOverdue } from "./republish.ts";
import { sweep } from "./sweep.ts";

const RETRY_LOOKUP_AFTER_MS = 5 * MINUTE_MS;

/** Runs once a minute, and does whatever time alone has made due. No lost message can outlast it. */
export async function handleTick(runtime: Runtime): Promise<void> {
  await advanceAll(runtime);
  await sweep(runtime);
}

/** All of the tick but its sweeps. */
export async function advanceAll(runtime: Runtime): Promise<void> {
  const { isLive } = runtime.plan;
  const mode = isLive ? await readMode(runtime) : undefined;
  if (mode === "paused") return;
  if (mode === "running") await unshelve(runtime);
  await republishOverdue(runtime);
  if (isLive) {
    const live = await startLive(runtime);
    await refreshLookups(runtime, live);
    await cleanUpLive(runtime, live);
  }
  await advanceRun(runtime);
  if (isLive) await advanceLive(runtime);
}

/** Starts the bounded run that reads an event-driven pipeline's lookups, if they are missing or stale. */
async function refreshLookups(runtime: Runtime, { lookup }: LiveRecord): Promise<void> {
  const { plan, clock, documents } = runtime;
  const views = plan.nodes.flatMap((node) => (node.role === "view" && node.traits.bounded ? [node] : []));
  if (views.length === 0) return;
  const refreshMs = earliest(views.map((view) => view.refreshMs)) ?? Infinity;
  if (lookup?.signature === plan.signature && clock.now() < lookup.startedAt + refreshMs) return;
  const { value: last } = await readRun(documents);
  const hasJustFailed =
    last?.state === "failed" &&
    last.signature === plan.signature &&
    clock.now() < last.startedAt + RETRY_LOOKUP_AFTER_MS;
  if (!hasJustFailed && !(isOpen(last) && last.signature === plan.signature)) await startRun(runtime);
}
