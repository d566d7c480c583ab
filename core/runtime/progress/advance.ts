import { END_OF_TIME } from "../../base/time.ts";
import { type Lane, LIVE } from "../../plan/plan.ts";
import { AFTER_ALL_IDS } from "../../ports/documents.ts";
import { wake } from "../protocol/delivery.ts";
import { isOpen, readRun, type RunRecord } from "../protocol/run-records.ts";
import { addressOf, AFTERCARE, findWork, laneField, listWork, workId } from "../protocol/work.ts";
import type { Runtime } from "../runtime.ts";
import { hasHold, reportHeld } from "./held.ts";
import { closeRun, isBehindSink, passBarrier } from "./runs.ts";
import { holdOf, isAwaited, Watermarks } from "./watermarks.ts";

const WAKE_LIMIT = 500;

/** Called when work in `lane` has ended, in case it was the last thing that something waited for. */
export async function advanceFrom(runtime: Runtime, scope: string, lane: Lane): Promise<void> {
  if (lane.node.role === "sink" && runtime.plan.sources.some(({ node }) => node.source.aftercare)) {
    await wake(
      runtime,
      (await findWork(runtime, [AFTERCARE], WAKE_LIMIT)).map(({ id }) => id),
    );
  }
  const mayMatter = lane.node.traits.bounded
    ? lane.views.length > 0 || (await holdOf(runtime, scope, lane)) === END_OF_TIME
    : lane.node.role === "group" || lane.views.length > 0 || isAwaited(lane);
  if (scope === LIVE) return mayMatter ? advanceLive(runtime) : undefined;
  if (mayMatter || !isOpen((await readRun(runtime.documents)).value)) await advanceRun(runtime);
}

export async function advanceLive(runtime: Runtime): Promise<void> {
  await wakeReadyWork(runtime, LIVE, new Watermarks(runtime, LIVE), true);
}

/** Moves the current bounded run on as far as it can go now. Any number of callers may do so at once. */
export async function advanceRun(runtime: Runtime): Promise<void> {
  let run = await readRun(runtime.documents);
  if (isOpen(run.value)) {
    const { id: scope, laneKeys = [] } = run.value;
    if (run.value.state === "running" && isForeign(runtime, run.value)) {
      const message =
        "The run is held: the pipeline's stages have changed. Roll back to resume it, or start a new run.";
      return runtime.log({ severity: "ERROR", event: "held", message });
    }
    // Work in a lane that a redeploy has removed is held, and so is all that waits for it.
    for (const key of laneKeys) {
      if (!runtime.plan.laneByKey(key) && (await hasHold(runtime, scope, key))) return reportHeld(runtime, key);
    }
    const watermarks = new Watermarks(runtime, scope);
    const areDone = async (lanes: Lane[]): Promise<boolean> =>
      (await Promise.all(lanes.map((lane) => watermarks.output(lane)))).every((time) => time === END_OF_TIME);
    const lanes = runtime.plan.lanesIn(scope);

    if (run.value.state === "running" && (await areDone(lanes.filter((lane) => !isBehindSink(lane))))) {
      await passBarrier(runtime, run);
      run = await readRun(runtime.documents);
    }
    if (run.value?.id === scope && isOpen(run.value)) {
      const isCommitting = run.value.state === "committing";
      if (!isCommitting || !(await areDone(lanes))) return wakeReadyWork(runtime, scope, watermarks, isCommitting);
      await closeRun(runtime, scope);
      // Event-driven rows may have waited for this run's lookups.
      return runtime.plan.isLive ? advanceLive(runtime) : undefined;
    }
  }
  if (run.value && !isOpen(run.value) && run.value.discard) await closeRun(runtime, run.value.id);
}

/** Whether a run was started by a graph with other stages, so that this one cannot tell what it has read. */
function isForeign({ plan }: Runtime, { id, laneKeys }: RunRecord): boolean {
  return (
    laneKeys !== undefined &&
    laneKeys.join() !==
      plan
        .lanesIn(id)
        .map(({ key }) => key)
        .join()
  );
}

/** Whether an actor may take its first entry. A bounded one sees all of its input at once. */
export async function mayStart(runtime: Runtime, scope: string, lane: Lane): Promise<boolean> {
  if (!lane.node.traits.bounded) return true;
  if ((await new Watermarks(runtime, scope).input(lane)) < END_OF_TIME) return false;
  if (scope === LIVE) return true;
  // Read last: a failed run's work is deleted, which would look like its input being complete.
  const { value: run } = await readRun(runtime.documents);
  if (run?.id !== scope || (run.state === "running" && isForeign(runtime, run))) return false;
  return lane.node.role === "sink" ? run.state === "committing" : isOpen(run);
}

async function wakeReadyWork(
  runtime: Runtime,
  scope: string,
  watermarks: Watermarks,
  sinksToo: boolean,
): Promise<void> {
  const readyIn = async (lane: Lane): Promise<string[]> => {
    const { role, traits } = lane.node;
    if (role === "group" && !traits.bounded) return waitingFor(runtime, scope, lane, await watermarks.input(lane));
    if (role === "group" || role === "sink") {
      const isReady =
        traits.bounded && (role === "group" || sinksToo) && (await watermarks.input(lane)) === END_OF_TIME;
      return isReady ? actorsWithEntries(runtime, scope, lane) : [];
    }
    return lane.views.length > 0 ? waitingFor(runtime, scope, lane, await watermarks.sides(lane)) : [];
  };
  await wake(runtime, (await Promise.all(runtime.plan.lanesIn(scope).map(readyIn))).flat());
}

async function waitingFor({ documents }: Runtime, scope: string, lane: Lane, watermark: number): Promise<string[]> {
  const query = { by: "wakeAt", lane: laneField(scope, lane.key), atMost: watermark, limit: WAKE_LIMIT } as const;
  return (await documents.list({ collection: "work", ...query })).map(({ id }) => id);
}

/** Skips from one actor's inbox to the next, so it costs what there are of actors rather than of entries. */
async function actorsWithEntries(runtime: Runtime, scope: string, lane: Lane): Promise<string[]> {
  const place = { scope, laneKey: lane.key };
  const prefix = workId({ ...place, kind: "entry", name: "" });
  const names = new Set<string>();
  const limit = 20;
  for (let after: string | undefined; ;) {
    const page = (await listWork(runtime, prefix, limit, after)).map(({ id }) => addressOf(id).name);
    for (const name of page) names.add(name);
    if (page.length < limit) return [...names].map((name) => workId({ ...place, kind: "head", name }));
    after = workId({ ...place, kind: "entry", name: page[limit - 1] }, AFTER_ALL_IDS);
  }
}
