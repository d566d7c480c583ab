import type { Context } from "../model/context.ts";
import type { Block } from "./protocol/blocks.ts";
import { type Addressed, newTask, type Sender } from "./protocol/delivery.ts";
import type { Runtime } from "./runtime.ts";
import { AFTERCARE, type NewWork } from "./protocol/work.ts";
import type { Seed, SourcePlace } from "./source.ts";
import { encodeValue } from "../base/codec.ts";
import { NO_FIRING } from "../model/context.ts";
import { GLOBAL_WINDOW } from "../model/windows.ts";

/** An element with all that travels with it. */
export interface StoredElement extends Pick<Context, "timestamp" | "window" | "pane" | "line"> {
  value: unknown;
}

export function storedElement(value: unknown, { timestamp, window, pane, line }: Context<unknown>): StoredElement {
  return { value, timestamp, window, pane, line };
}

/** One element for a splittable DoFn. Both texts are encoded values. */
export interface ReadTask {
  type: "read";
  element: string;
  /** Missing until the element has been split. */
  restriction?: string;
  /** The task that gathers this one's outputs with those of its siblings. */
  family?: string;
}

/** What a task's document holds. */
export type Task =
  | { type: "enumerate"; cursor?: string }
  | ReadTask
  /** Passes on the outputs of an element's splits, or with no element those of a batch, once all have committed. */
  | { type: "gather"; element?: string }
  /** The dead letters of one document, to send through again. The first `skip` are done. */
  | { type: "replay"; letters: string; skip?: number }
  | { type: "aftercare"; subject: unknown }
  /** Elements that were stored by a reshuffle. The first `skip` are done. */
  | { type: "elements"; block: Block; skip?: number };

/** A task to read each seed, and one to gather each batch. */
export function seedTasks(runtime: Runtime, sender: Sender, laneKey: string, seeds: Seed<unknown>[]): Addressed {
  const reads = seeds.map(({ element: value, ...origin }, index) => {
    const timestamp = origin.file?.updated ?? origin.landedAt;
    const element: StoredElement = { value, timestamp, window: GLOBAL_WINDOW, pane: NO_FIRING, line: 0 };
    const task: Task = { type: "read", element: encodeValue(element) };
    const name = origin.batch && `${origin.batch}.${String(index).padStart(5, "0")}`;
    return newTask(runtime, { ...sender, origin: { source: laneKey, ...origin } }, laneKey, task, name);
  });
  const batches = new Map(seeds.flatMap(({ batch, landedAt }) => (batch === undefined ? [] : [[batch, landedAt]])));
  const gatherers = [...batches].map(([batch, landedAt]) =>
    newTask(
      runtime,
      { ...sender, origin: { source: laneKey, landedAt } },
      laneKey,
      { type: "gather" } satisfies Task,
      batch,
    ),
  );
  return { create: [...reads, ...gatherers], wake: [...reads, ...gatherers].map((task) => task.id) };
}

/** It is tried whenever a sink has taken a step, and by the tick. */
export function aftercareTask({ runtime, scope, lane }: SourcePlace, subject: unknown): NewWork {
  const task = newTask(runtime, { scope, hold: undefined }, lane.key, { type: "aftercare", subject } satisfies Task);
  return { ...task, fields: { ...task.fields, dueAt: runtime.clock.now(), names: [AFTERCARE] } };
}
