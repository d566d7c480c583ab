import { Bag } from "../../base/bag.ts";
import { preview } from "../../base/errors.ts";
import { copyOf } from "../../base/values.ts";
import { type CombineFn, loadAccumulator, storeAccumulator } from "../../model/combine-fn.ts";
import { type Context, NO_FIRING, type Pane, type Receiver } from "../../model/context.ts";
import type { GroupNode } from "../../plan/graph.ts";
import type { Bundle } from "../bundle/bundle.ts";
import { type DeadLetter, elementDetails, letterFor } from "../bundle/dead-letters.ts";
import type { PageWriter } from "./pages.ts";
import { type Group, type PaneOutput, type Timers, timestampOf } from "./panes.ts";

/** Where a partition's groups go: down the stage, back into its pages, or to the dead letters. */
export class GroupOutput implements PaneOutput {
  readonly #bundle: Bundle;
  readonly #node: GroupNode;
  readonly #pages: PageWriter;
  readonly #next: Receiver;
  readonly #at: Context;

  constructor(bundle: Bundle, node: GroupNode, pages: PageWriter) {
    this.#bundle = bundle;
    this.#node = node;
    this.#pages = pages;
    this.#next = bundle.output(node);
    this.#at = bundle.newContext();
  }

  emit(group: Group, pane: Pane, isKept: boolean): void {
    const at = this.#at;
    if (at.window.start !== group.start || at.window.end !== group.end) {
      at.window = { start: group.start, end: group.end };
    }
    at.timestamp = timestampOf(group);
    at.pane = pane;
    const { combineFn } = this.#node;
    // State that outlives this pane must not see what is done to the pane.
    let value: unknown;
    try {
      if (!combineFn) value = isKept ? copyOf(group.bag.values) : group.bag.values;
      else if (!isKept) value = combineFn.extractOutput(this.#accumulatorOf(group, combineFn), at);
      else value = combineFn.extractOutput(loadAccumulator(combineFn, copyOf(this.#compact(group, combineFn))), at);
    } catch (error) {
      return this.#setAsideCombined(group, error);
    }
    this.#next([pane.isLast ? group.key : copyOf(group.key), value], at);
  }

  keep(group: Group, timers: Timers): void {
    const { combineFn } = this.#node;
    try {
      if (combineFn && group.bag.size > 1) this.#compact(group, combineFn);
    } catch (error) {
      this.#setAsideCombined(group, error);
    }
    this.#pages.add(group, timers);
  }

  /** The shuffle writer catches late rows while it still knows their origin. These are those that it could not tell. */
  setAside(group: Group, reason: string): void {
    if (this.#node.combineFn) return this.#setAsideCombined(group, reason);
    const letter = this.#letterFor(group, reason);
    const place = { timestamp: timestampOf(group), window: letter.window!, pane: NO_FIRING, line: 0 };
    for (const value of group.bag) {
      this.#bundle.setAside({ ...letter, ...elementDetails({ ...place, value: [group.key, value] }) });
    }
  }

  /** Only accumulators are left of these rows, so they are counted but cannot be replayed. */
  #setAsideCombined(group: Group, error: unknown): void {
    const [accumulators] = group.bag.chunks();
    const row = preview([group.key, accumulators]);
    this.#bundle.setAside({ ...this.#letterFor(group, error), row, rows: Math.max(group.rows, 1) });
    group.bag = new Bag();
    group.rows = 0;
  }

  #letterFor({ key, start, end }: Group, error: unknown): DeadLetter {
    return { ...letterFor(this.#node.name, error), key: preview(key), window: { start, end } };
  }

  /** Merging may change the accumulators that it is given, so the group's own are spent afterwards. */
  #accumulatorOf({ bag }: Group, fn: CombineFn<unknown, unknown, unknown>): unknown {
    if (bag.size === 0) return fn.createAccumulator(this.#at);
    const { values } = bag;
    const merge = (accumulators: unknown[]): unknown =>
      accumulators.length === 1 ? accumulators[0] : fn.mergeAccumulators(accumulators, this.#at);
    const mergeStored = (stored: unknown[]): unknown =>
      merge(fn.accumulatorCoder ? stored.map((each) => loadAccumulator(fn, each)) : stored);
    return Array.isArray(values) ? mergeStored(values) : merge(Array.from(bag.chunks(), mergeStored));
  }

  /** Leaves the group with one accumulator, and gives that in its stored form. */
  #compact(group: Group, fn: CombineFn<unknown, unknown, unknown>): unknown {
    const stored = storeAccumulator(fn, this.#accumulatorOf(group, fn));
    group.bag = new Bag();
    group.bag.add([stored]);
    return stored;
  }
}
