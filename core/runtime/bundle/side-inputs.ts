import { WeirflowError } from "../../base/errors.ts";
import { START_OF_TIME } from "../../base/time.ts";
import { getOrCreate } from "../../base/values.ts";
import type { Window } from "../../model/windows.ts";
import type { Sides, ViewNode } from "../../plan/graph.ts";
import { type Lane, LIVE } from "../../plan/plan.ts";
import { ServiceError, unless } from "../../ports/service-error.ts";
import { fillsByWindow } from "../progress/watermarks.ts";
import type { Runtime } from "../runtime.ts";
import { loadView, type ViewContents, windowKey } from "./view-contents.ts";

/** The least watermark at which side inputs can be read at all. */
export const SIDES_READY = START_OF_TIME + 1;

/** The side window that a main window reads: the earliest that holds its last instant. */
function sideWindow(view: ViewNode, main: Window): Window | undefined {
  const windows = view.traits.windowing.windowFn.assign(main.end - 1);
  return windows.length > 0 ? windows.reduce((a, b) => (b.end < a.end ? b : a)) : undefined;
}

/** The watermark that a stage's side inputs must reach before it takes an element in `window`. */
export function sidesNeeded(lane: Lane, window: Window): number {
  let needed = SIDES_READY;
  for (const view of lane.views) {
    if (fillsByWindow(view)) needed = Math.max(needed, sideWindow(view.node as ViewNode, window)?.end ?? needed);
  }
  return needed;
}

/** The side inputs of one stage, in memory. */
export class SideInputs {
  readonly #contents = new Map<ViewNode, ViewContents>();

  static async load(runtime: Runtime, scope: string, lane: Lane): Promise<SideInputs> {
    const sides = new SideInputs();
    for (const view of lane.views as Lane<ViewNode>[]) {
      if (scope !== LIVE && !runtime.plan.runsIn(scope, view.node)) continue;
      const contents = await unless("not-found", loadView(runtime, scope, view));
      if (!contents)
        throw new ServiceError("conflict", `The side input "${view.node.name}" changed while it was read.`);
      sides.#contents.set(view.node, contents);
    }
    return sides;
  }

  /** Gives what `context.sides` holds in each window. */
  reader(sides: Sides): (window: Window) => Record<string, unknown> {
    let last: { window: Window; values: Record<string, unknown> } | undefined;
    return (window) => {
      if (last?.window.start !== window.start || last.window.end !== window.end) {
        const values = Object.entries(sides).map(([name, view]) => [name, this.#valueOf(view, window)] as const);
        last = { window, values: Object.fromEntries(values) };
      }
      return last.values;
    };
  }

  #valueOf(view: ViewNode, main: Window): unknown {
    const { values, materialized, expiredThrough } = this.#contents.get(view)!;
    const window = sideWindow(view, main);
    if (window && window.end <= expiredThrough) {
      throw new WeirflowError("bad-row", `It came too late: its window of the side input "${view.name}" has expired.`);
    }
    const key = window ? windowKey(window) : "";
    return getOrCreate(materialized, key, () => view.materialize(values.get(key) ?? []));
  }
}
