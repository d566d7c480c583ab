import { preview } from "../../base/errors.ts";
import { copyOf } from "../../base/values.ts";
import type { Context, Pane, Receiver } from "../../model/context.ts";
import type { GroupNode } from "../../plan/graph.ts";
import type { Bundle } from "../bundle/bundle.ts";
import { elementDetails, letterFor } from "../bundle/dead-letters.ts";
import type { Block } from "../protocol/blocks.ts";
import { Bag } from "../../base/bag.ts";
import type { Cell } from "./cells.ts";
import { Merger } from "./merger.ts";
import { type Page, PAGE_CELLS, PageWriter } from "./pages.ts";
import { type BatchTimes, type Group, type PaneOutput, reduceGroups, type Timers } from "./panes.ts";

/** Sealed input. It stays in the head until all of it has been reduced, which may take several invocations. */
export interface Batch extends BatchTimes {
  runs: Block[];
  /** The last cell ID that is done. */
  doneThrough?: string;
}

/** How many values go down the stage between two chances to write them out. */
const DRAIN_EVERY_ROWS = 2000;

/** Merges one batch with the pages of state that it touches, and sends the panes that fire down the stage. */
export class Reducer implements PaneOutput {
  readonly #bundle: Bundle;
  readonly #node: GroupNode;
  readonly #next: Receiver;
  readonly #at: Context;
  readonly #merger: Merger;
  readonly #pages: PageWriter;

  constructor(bundle: Bundle, node: GroupNode) {
    this.#bundle = bundle;
    this.#node = node;
    this.#next = bundle.output(node);
    this.#at = bundle.newContext();
    this.#merger = new Merger(bundle.runtime.objects);
    this.#pages = new PageWriter(bundle.staging);
  }

  /** Gives the new pages, and `doneThrough` if it stopped for lack of time. */
  async reduce(
    batch: Batch,
    stored: Page[],
    timeIsShort: () => boolean,
  ): Promise<{ pages: Page[]; doneThrough?: string }> {
    const merger = this.#merger;
    try {
      await Promise.all(batch.runs.map((run, order) => merger.add(run, order)));
      while (batch.doneThrough !== undefined && merger.peek() && merger.peek()!.id <= batch.doneThrough)
        await merger.skip();

      let doneThrough: string | undefined;
      let nextPage = 0;
      let mustReach = "";
      let undrainedRows = 0;
      let shouldStop = false;
      while (doneThrough === undefined) {
        const id = merger.peek()?.id;
        const page = stored[nextPage] as Page | undefined;
        if (page && (id === undefined || id >= page.firstId)) {
          if (this.#touches(batch, page, stored[++nextPage], id)) {
            await merger.add(page.run, -1);
            mustReach = page.lastId;
          } else await this.#pages.keep(page);
          continue;
        }
        if (id === undefined) break;

        const groups: Group[] = [];
        for (let cell = merger.peek(); cell?.id === id; cell = merger.peek()) {
          undrainedRows += 1 + cell.values.length;
          addCell(groups, cell);
          const reading = merger.skip();
          if (reading) await reading;
        }
        reduceGroups(this.#node.traits.windowing, groups, batch, this);
        if (this.#pages.isPageFull) await this.#pages.endPage();
        if (undrainedRows >= DRAIN_EVERY_ROWS) {
          undrainedRows = 0;
          await this.#bundle.drain();
          shouldStop = timeIsShort();
        }
        // A page that has been opened must be rewritten whole.
        if (shouldStop && id >= mustReach) doneThrough = id;
      }
      for (const page of stored.slice(nextPage)) await this.#pages.keep(page);
      return { pages: await this.#pages.finish(), doneThrough };
    } finally {
      await merger.close();
    }
  }

  emit(group: Group, pane: Pane): void {
    const at = this.#at;
    if (at.window.start !== group.start || at.window.end !== group.end)
      at.window = { start: group.start, end: group.end };
    at.timestamp = group.timestamp;
    at.pane = pane;
    const { combineFn } = this.#node;
    let value: unknown;
    try {
      value = combineFn ? combineFn.extractOutput(this.#accumulatorOf(group), at) : group.bag.values;
    } catch (error) {
      return this.#bundle.setAside({
        ...letterFor(this.#node.name, error),
        ...originOf(group),
        rows: Math.max(group.rows, 1),
      });
    }
    // State that outlives this pane must not see what later steps do to it.
    this.#next(pane.isLast ? [group.key, value] : copyOf([group.key, value]), at);
  }

  keep(group: Group, timers: Timers): void {
    if (this.#node.combineFn && group.bag.size > 1) this.#accumulatorOf(group);
    const { bag, ...cell } = group;
    for (const values of bag.chunks()) {
      this.#pages.add({ ...cell, values }, timers);
      cell.rows = 0;
    }
  }

  tooLate(group: Group): void {
    const closed = new Date(group.end).toISOString();
    const letter = letterFor(
      this.#node.name,
      `It came too late: its window ended at ${closed}, and its allowed lateness has passed.`,
    );
    const { timestamp, start, end } = group;
    const details = (value: unknown): ReturnType<typeof elementDetails> =>
      elementDetails({ value: [group.key, value], timestamp, window: { start, end }, pane: this.#at.pane, line: 0 });
    if (this.#node.combineFn) {
      // The rows were combined before the shuffle, so only their sum is left and it cannot be replayed.
      return this.#bundle.setAside({
        ...letter,
        ...originOf(group),
        row: details([...group.bag]).row,
        rows: group.rows,
      });
    }
    for (const value of group.bag) this.#bundle.setAside({ ...letter, ...originOf(group), ...details(value) });
  }

  /** Leaves the group with that one accumulator, since merging may change those it is given. */
  #accumulatorOf(group: Group): unknown {
    const { values } = group.bag;
    const accumulators = Array.isArray(values) ? (values as unknown[]) : [...values];
    if (accumulators.length === 1) return accumulators[0];
    const combineFn = this.#node.combineFn!;
    const merged =
      accumulators.length === 0
        ? combineFn.createAccumulator(this.#at)
        : combineFn.mergeAccumulators(accumulators, this.#at);
    group.bag = new Bag();
    group.bag.add([merged]);
    return merged;
  }

  #touches(batch: Batch, page: Page, following: Page | undefined, nextId: string | undefined): boolean {
    if ((page.wakeAt ?? Infinity) <= batch.watermark || (page.dueAt ?? Infinity) <= batch.now) return true;
    if (nextId !== undefined && nextId <= page.lastId) return true;
    // A small page is rewritten along with its new neighbours, or there would be one for every batch.
    const hasNeighbours =
      this.#pages.hasOpenPage || (nextId !== undefined && (!following || nextId < following.firstId));
    return hasNeighbours && page.cells < PAGE_CELLS / 2 && !isLarge(page);
  }
}

function isLarge({ run }: Page): boolean {
  return "staged" in run && run.end - run.start > 256 * 1024;
}

function originOf({ key, start, end }: Group): { key: string; window: { start: number; end: number } } {
  return { key: preview(key), window: { start, end } };
}

/** Cells of one window join up, but stored state stays apart from new input. */
function addCell(groups: Group[], cell: Cell): void {
  let group = groups.at(-1);
  if (group?.start === cell.start && group.end === cell.end && (group.progress === null) === (cell.progress === null)) {
    group.rows += cell.rows;
  } else {
    const { id, key, start, end, timestamp, rows, progress } = cell;
    groups.push((group = { id, key, start, end, timestamp, rows, progress, bag: new Bag() }));
  }
  group.bag.add(cell.values);
}
