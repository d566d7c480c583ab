import { decodeValue, encodeValue } from "../../core/base/codec.ts";
import { END_OF_TIME } from "../../core/base/time.ts";
import type { ReshuffleNode } from "../../core/plan/graph.ts";
import type { Lane } from "../../core/plan/plan.ts";
import { Bundle } from "../../core/runtime/bundle/bundle.ts";
import { ElementWriter } from "../../core/runtime/bundle/element-writer.ts";
import { sidesNeeded } from "../../core/runtime/bundle/side-inputs.ts";
import { SHELVED } from "../../core/runtime/progress/mode.ts";
import type { Attempt } from "../../core/runtime/protocol/attempt.ts";
import { readFrames } from "../../core/runtime/protocol/blocks.ts";
import { address, type Addressed } from "../../core/runtime/protocol/delivery.ts";
import type { ReadTask, StoredElement, Task } from "../../core/runtime/task.ts";
import { passOn, residualTasks, senderOf, together } from "./outputs.ts";
import { processRestriction, type Residual } from "./restrictions.ts";

/** Ends a task early, so that its commit stays small. */
const MAX_NEW_TASKS = 500;

/** Sends stored elements down the stage. Those whose side inputs are not complete by `sidesWatermark` are put back. */
export async function processElements(
  attempt: Attempt,
  lane: Lane<ReshuffleNode>,
  task: Extract<Task, { type: "elements" }>,
  sidesWatermark: number,
): Promise<void> {
  const { runtime } = attempt;
  const bundle = await Bundle.open(attempt, lane);
  const next = bundle.output(lane.node);
  const at = bundle.newContext();
  const putBack = new ElementWriter(bundle, lane);
  const waiting = { wakeAt: END_OF_TIME, hold: END_OF_TIME };
  let followUps: Addressed = { create: [], wake: [] };
  let position = 0;
  let stoppedAt: number | undefined;

  for await (const frame of readFrames<StoredElement>(runtime.objects, task.block)) {
    for (const element of frame) {
      if (position++ < (task.skip ?? 0)) continue;
      at.timestamp = element.timestamp;
      at.pane = element.pane;
      at.line = element.line;
      if (at.window.start !== element.window.start || at.window.end !== element.window.end) at.window = element.window;
      const needed = sidesWatermark === END_OF_TIME ? END_OF_TIME : sidesNeeded(lane, at.window);
      if (needed > sidesWatermark) {
        putBack.push(element.value, at);
        waiting.wakeAt = Math.min(waiting.wakeAt, needed);
        waiting.hold = Math.min(waiting.hold, Math.max(at.timestamp, bundle.hold ?? at.timestamp));
      } else if (lane.node.splittable) {
        const residuals = await processRestriction(attempt, bundle, element);
        if (residuals.length > 0) {
          followUps = together(followUps, restTasks(attempt, lane, { element: encodeValue(element) }, residuals));
        }
        if (followUps.create.length >= MAX_NEW_TASKS || attempt.timeIsShort()) stoppedAt = position;
      } else next(element.value, at);
      if (stoppedAt !== undefined) break;
    }
    await bundle.drain();
    await putBack.flush();
    if (position > (task.skip ?? 0) && attempt.timeIsShort()) stoppedAt = position;
    if (stoppedAt !== undefined) break;
  }

  const deliveries = (await putBack.finish()).map((delivery) => ({ ...delivery, ...waiting }));
  const rest = stoppedAt === undefined ? [] : [{ laneKey: lane.key, items: [{ ...task, skip: stoppedAt }] }];
  const later = address(runtime, senderOf(attempt), [...deliveries, ...rest]);
  const outputs = passOn(attempt, lane, await bundle.finish());
  await attempt.commit({ self: undefined, counts: outputs.counts, ...together(outputs, followUps, later) });
}

/** Goes on with one restriction of a user's splittable DoFn. Its outputs go on at once, since it may never end. */
export async function resumeRestriction(attempt: Attempt, lane: Lane, task: ReadTask): Promise<void> {
  const bundle = await Bundle.open(attempt, lane);
  const resumed = { restriction: decodeValue(task.restriction!) };
  const residuals = await processRestriction(attempt, bundle, decodeValue<StoredElement>(task.element), resumed);
  const outputs = passOn(attempt, lane, await bundle.finish());
  const rest = restTasks(attempt, lane, task, residuals);
  await attempt.commit({ self: undefined, counts: outputs.counts, ...together(outputs, rest) });
}

function restTasks(attempt: Attempt, lane: Lane, task: Pick<ReadTask, "element">, residuals: Residual[]): Addressed {
  const tasks = residualTasks(attempt, lane, task, residuals);
  if (!residuals[0]?.isShelved) return tasks;
  const create = tasks.create.map((work) => ({
    ...work,
    fields: { ...work.fields, dueAt: undefined, names: [SHELVED] },
  }));
  return { create, wake: [] };
}
