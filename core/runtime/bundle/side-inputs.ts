import { START_OF_TIME } from "../../base/time.ts";
import { getOrCreate } from "../../base/values.ts";
import { isGlobal, type Window } from "../../model/windows.ts";
import type { Sides, ViewNode } from "../../plan/graph.ts";
import type { Lane } from "../../plan/plan.ts";
import { documentPages } from "../../ports/documents.ts";
import { ServiceError, unless } from "../../ports/service-error.ts";
import { Watermarks } from "../progress/watermarks.ts";
import { type Block, readFrames } from "../protocol/blocks.ts";
import { laneField, loadWork, parseWork, type Work } from "../protocol/work.ts";
import type { Runtime } from "../runtime.ts";
import type { StoredElement } from "../task.ts";

/** The least watermark at which side inputs can be read at all. */
export const SIDES_READY = START_OF_TIME + 1;

/** A side input's elements by window, and what has been made of them so far. */
interface Contents {
  entryIds: string;
  values: Map<string, unknown[]>;
  materialized: Map<string, unknown>;
}

/** An instance keeps each side input between invocations, for as long as its entries are the same. */
const cache = new WeakMap<ViewNode, Contents>();

function windowKey({ start, end }: Window): string {
  return `${start}/${end}`;
}

/** The side window that a main window reads: the earliest that holds its last instant. */
function sideWindow(view: ViewNode, main: Window): Window | undefined {
  const windows = view.traits.windowing.windowFn.assign(main.end - 1);
  return windows.length > 0 ? windows.reduce((a, b) => (b.end < a.end ? b : a)) : undefined;
}

/** The watermark that a stage's side inputs must reach before it takes an element in `window`. */
export function sidesNeeded(lane: Lane, window: Window): number {
  let needed = SIDES_READY;
  for (const { node } of lane.views) {
    if (node.traits.bounded || isGlobal(node.traits.windowing)) continue;
    needed = Math.max(needed, sideWindow(node as ViewNode, window)?.end ?? needed);
  }
  return needed;
}

/** The side inputs of one stage, in memory. */
export class SideInputs {
  readonly #contents = new Map<ViewNode, Contents>();

  static async load(runtime: Runtime, scope: string, lane: Lane): Promise<SideInputs> {
    const sides = new SideInputs();
    for (const view of lane.views as Lane<ViewNode>[]) {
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
    const { values, materialized } = this.#contents.get(view)!;
    const window = sideWindow(view, main);
    const key = window ? windowKey(window) : "";
    return getOrCreate(materialized, key, () => view.materialize(values.get(key) ?? []));
  }
}

async function loadView(runtime: Runtime, scope: string, view: Lane<ViewNode>): Promise<Contents | undefined> {
  const home = await new Watermarks(runtime, scope).scopeOfView(view);
  const entries: Work[] = [];
  for await (const page of documentPages(runtime.documents, "work", `${laneField(home ?? scope, view.key)}~`)) {
    entries.push(...page.map(parseWork));
  }
  // A refresh may have begun to delete this copy during the listing.
  if (home !== (await new Watermarks(runtime, scope).scopeOfView(view))) return undefined;

  const entryIds = entries.map((entry) => entry.id).join();
  const cached = cache.get(view.node);
  if (cached?.entryIds === entryIds) return cached;
  const contents: Contents = { entryIds, values: new Map(), materialized: new Map() };
  for (const entry of entries) {
    for (const block of (await loadWork<Block[]>(runtime, entry)).data) {
      for await (const frame of readFrames<StoredElement>(runtime.objects, block)) {
        for (const { value, window } of frame) getOrCreate(contents.values, windowKey(window), () => []).push(value);
      }
    }
  }
  cache.set(view.node, contents);
  return contents;
}
