import type { Context } from "../model/context.ts";
import type { Block } from "./protocol/blocks.ts";
import { type Addressed, newTask, type Sender } from "./protocol/delivery.ts";
import type { Runtime } from "./runtime.ts";
import type { Seed } from "./source.ts";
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
  /** Passes on a family's outputs, once every member has committed. */
  | { type: "gather"; element: string }
  /** Elements that were stored by a reshuffle. The first `skip` are done. */
  | { type: "elements"; block: Block; skip?: number };

/** A task to read each seed. */
export function seedTasks(runtime: Runtime, sender: Sender, laneKey: string, seeds: Seed<unknown>[]): Addressed {
  const create = seeds.map(({ element: value, landedAt, file }) => {
    const timestamp = file?.updated ?? landedAt;
    const element: StoredElement = { value, timestamp, window: GLOBAL_WINDOW, pane: NO_FIRING, line: 0 };
    const task: Task = { type: "read", element: encodeValue(element) };
    return newTask(runtime, { ...sender, origin: { source: laneKey, landedAt, file } }, laneKey, task);
  });
  return { create, wake: create.map((task) => task.id) };
}
