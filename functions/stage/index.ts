import { END_OF_TIME } from "../../core/base/time.ts";
import type { ReshuffleNode, SourceNode } from "../../core/plan/graph.ts";
import type { Lane } from "../../core/plan/plan.ts";
import { unless } from "../../core/ports/service-error.ts";
import { SIDES_READY } from "../../core/runtime/bundle/side-inputs.ts";
import { advanceFrom, mayStart } from "../../core/runtime/progress/advance.ts";
import { modeIn, SHELVED } from "../../core/runtime/progress/mode.ts";
import { clockActor } from "../../core/runtime/progress/source-clock.ts";
import { Watermarks } from "../../core/runtime/progress/watermarks.ts";
import { type Actor, runActor } from "../../core/runtime/protocol/actor.ts";
import { Attempt, isUnavailable, unleased } from "../../core/runtime/protocol/attempt.ts";
import { tryCommit } from "../../core/runtime/protocol/records.ts";
import { addressOf, getWork, loadWork, setWork, type Work } from "../../core/runtime/protocol/work.ts";
import type { Runtime } from "../../core/runtime/runtime.ts";
import type { SourcePlace } from "../../core/runtime/source.ts";
import type { Task } from "../../core/runtime/task.ts";
import { groupActor } from "./group-actor.ts";
import { replayLetters } from "./replay-task.ts";
import { processElements, resumeRestriction } from "./reshuffle-tasks.ts";
import { enumerate, gather, giveAftercare, openMembers, readElement } from "./source-tasks.ts";

/** A stage function: does the task, or steps the actor, that a message names. */
export async function handleStage(runtime: Runtime, id: string): Promise<void> {
  const { scope, laneKey, kind } = addressOf(id);
  const lane = runtime.plan.laneByKey(laneKey);
  if (!lane) return;
  const actor = (lane.node.role === "group" ? groupActor : clockActor) as Actor<unknown, unknown>;
  const hasRun =
    kind === "head"
      ? await runActor(runtime, lane, id, actor, () => mayStart(runtime, scope, lane))
      : await runTask(runtime, lane, id);
  if (hasRun) await advanceFrom(runtime, scope, lane);
}

async function runTask(runtime: Runtime, lane: Lane, id: string): Promise<boolean> {
  // A message that names no open task does nothing, which is what makes duplicates harmless.
  const work = await getWork(runtime, id);
  if (!work || isUnavailable(work, runtime.clock.now())) return false;
  // Its data is gone only if the task has just been done.
  const stored = (await unless("not-found", loadWork<Task>(runtime, work)))?.data;
  if (!stored) return false;
  const { type } = stored;
  const place = { runtime, scope: addressOf(id).scope, lane: lane as Lane<SourceNode> };
  if (await mustWaitForResume(place, work, stored)) return false;
  if (type === "gather" && (await isStillGathering(place, work))) return false;
  if (type === "aftercare" && (await place.lane.node.source.aftercare?.isDue(place, stored.subject)) === false)
    return false;

  const readsSides = lane.views.length > 0 && type !== "enumerate" && type !== "gather" && type !== "aftercare";
  const sidesWatermark = readsSides ? await new Watermarks(runtime, place.scope).sides(lane) : END_OF_TIME;
  const wakeAt = work.fields.wakeAt ?? SIDES_READY;
  if (sidesWatermark < wakeAt) {
    if (work.fields.dueAt === undefined) return false;
    const waiting = unleased(work);
    return tryCommit(runtime.documents, [
      setWork({ ...waiting, fields: { ...waiting.fields, dueAt: undefined, wakeAt } }),
    ]);
  }

  await Attempt.run<Task>(runtime, { ...work, fields: { ...work.fields, wakeAt: undefined } }, (attempt, task) => {
    const sourceLane = place.lane;
    switch (task.type) {
      case "aftercare":
        return giveAftercare(attempt, place, task.subject);
      case "enumerate":
        return enumerate(attempt, sourceLane, task.cursor);
      case "gather":
        return gather(attempt, sourceLane, task.element);
      case "read":
        return lane.node.role === "source"
          ? readElement(attempt, sourceLane, task)
          : resumeRestriction(attempt, lane, task);
      case "replay":
        return replayLetters(attempt, lane, task);
      case "elements":
        return processElements(attempt, lane as Lane<ReshuffleNode>, task, sidesWatermark);
    }
  });
  return true;
}

/** A drain shelves what landed after it began. The tick takes that up again once the pipeline is resumed. */
async function mustWaitForResume({ runtime, scope, lane }: SourcePlace, work: Work, task: Task): Promise<boolean> {
  const { mode, since } = await modeIn(runtime, scope);
  if (mode !== "draining") return mode === "paused";
  const isUnread =
    (lane.node.role === "source" && task.type === "read" && task.family === undefined) ||
    (task.type === "gather" && task.element === undefined);
  if (!isUnread || work.envelope.origin!.landedAt < since) return false;
  const { fields, envelope } = unleased(work);
  const names = [...new Set([...(fields.names ?? []), SHELVED])];
  await tryCommit(runtime.documents, [setWork({ ...work, envelope, fields: { ...fields, dueAt: undefined, names } })]);
  return true;
}

/** A family with a parked member waits for a replay, and meanwhile lets the watermark go on without it. */
async function isStillGathering({ runtime, lane }: SourcePlace, gatherer: Work): Promise<boolean> {
  const [member] = await openMembers(runtime, gatherer, 1);
  // In a batch, a member may itself be a gatherer that has let go of its hold.
  const isStuck = member !== undefined && (member.envelope.parked === true || member.fields.hold === undefined);
  if (isStuck && gatherer.fields.hold !== undefined && !lane.node.traits.bounded) {
    await tryCommit(runtime.documents, [setWork({ ...gatherer, fields: { ...gatherer.fields, hold: undefined } })]);
  }
  return member !== undefined;
}
