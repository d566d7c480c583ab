import { encodeValue } from "../../core/base/codec.ts";
import type { Lane } from "../../core/plan/plan.ts";
import type { BundleResult } from "../../core/runtime/bundle/bundle.ts";
import { deadLetterWork } from "../../core/runtime/bundle/dead-letters.ts";
import type { Attempt } from "../../core/runtime/protocol/attempt.ts";
import { address, type Addressed, newTask, type Sender } from "../../core/runtime/protocol/delivery.ts";
import type { Counts } from "../../core/runtime/protocol/tallies.ts";
import { type NewWork, uniqueName } from "../../core/runtime/protocol/work.ts";
import type { ReadTask } from "../../core/runtime/task.ts";
import type { Residual } from "./restrictions.ts";

export function senderOf({ scope, work }: Attempt): Sender {
  return { scope, hold: work.fields.hold, origin: work.envelope.origin };
}

export function together(...all: Addressed[]): Addressed {
  return { create: all.flatMap((each) => each.create), wake: all.flatMap((each) => each.wake) };
}

/** The work that hands a bundle's result downstream. */
export function passOn(
  attempt: Attempt,
  lane: Lane,
  result: BundleResult,
  sender = senderOf(attempt),
): Addressed & { counts: Counts } {
  const { runtime, scope } = attempt;
  const count = result.counts.deadLetters ?? 0;
  const letters = deadLetterWork(
    runtime,
    scope,
    { laneKey: lane.key, count, blocks: result.deadLetters },
    sender.origin,
  );
  const delivered = address(runtime, sender, result.deliveries);
  return { ...together(delivered, { create: letters, wake: [] }), counts: result.counts };
}

/** A task for each residual. The names of a family's members start with `namePrefix`, and sort in reading order. */
export function residualTasks(
  attempt: Attempt,
  lane: Lane,
  task: Pick<ReadTask, "element" | "family">,
  residuals: Residual[],
  nameOf: (index: number) => string = () => uniqueName(attempt.runtime.clock),
): Addressed {
  const { runtime } = attempt;
  const sender = senderOf(attempt);
  const create = residuals.map(({ restriction, watermark }, index): NewWork => {
    const data: ReadTask = {
      type: "read",
      element: task.element,
      family: task.family,
      restriction: encodeValue(restriction),
    };
    const hold = lane.node.traits.bounded ? sender.hold : (watermark ?? sender.hold);
    return newTask(runtime, { ...sender, hold }, lane.key, data, nameOf(index));
  });
  return together(...create.map((work, index) => resumedAfter(attempt, work, residuals[index].resumeAfterMs)));
}

/** A task that is published at once or, given a time to wait, by the tick. */
export function resumedAfter({ runtime }: Attempt, task: NewWork, waitMs: number | undefined): Addressed {
  if (!waitMs) return { create: [task], wake: [task.id] };
  const notBefore = runtime.clock.now() + waitMs;
  return { create: [{ ...task, notBefore, fields: { ...task.fields, dueAt: notBefore } }], wake: [] };
}
