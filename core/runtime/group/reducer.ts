import { Bag, countOf } from "../../base/bag.ts";
import { arrayOfAnything } from "../../base/values.ts";
import { expiryOf } from "../../model/windows.ts";
import type { GroupNode } from "../../plan/graph.ts";
import type { Bundle } from "../bundle/bundle.ts";
import type { Block } from "../protocol/blocks.ts";
import { type Cell, combineTimestamps, END_OF_WINDOW, type Order, orderOf, type Place, placeOf } from "./cells.ts";
import { GroupOutput } from "./group-output.ts";
import { Merger } from "./merger.ts";
import { type Page, PAGE_CELLS, PageWriter } from "./pages.ts";
import { type BatchTimes, type Group, Panes, tooLateFor } from "./panes.ts";
import { StatefulRunner } from "./stateful-runner.ts";

/** Sealed input. It stays in the head until all of it has been reduced, which may take several invocations. */
export interface Batch extends BatchTimes {
  runs: Block[];
  /** The last place that is done. */
  doneThrough?: Place;
}

/** Places that follow one another, as they are read. */
interface Stretch {
  /** For each place, its groups. */
  groups: Group[][];
  last: Place;
  /** How many more values it may take, beyond those of its last place. */
  room: number;
}

/** Few enough that a stretch is gone before the collector has to move it. */
const STRETCH_VALUES = 500;
/** How many values go down the stage between two chances to write them out. */
const DRAIN_EVERY_ROWS = 2000;

/** Merges one batch with the pages of state that it touches, and sends the panes that fire down the stage. */
export class Reducer {
  readonly #bundle: Bundle;
  readonly #node: GroupNode;
  readonly #batch: Batch;
  readonly #order: Order;
  readonly #merger: Merger;
  readonly #pages: PageWriter;
  readonly #output: GroupOutput;
  readonly #panes: Panes;
  readonly #stateful: StatefulRunner | undefined;
  #undrainedRows = 0;

  constructor(bundle: Bundle, node: GroupNode, batch: Batch) {
    this.#bundle = bundle;
    this.#node = node;
    this.#batch = batch;
    this.#order = orderOf(node.traits.windowing);
    this.#merger = new Merger(bundle.runtime.objects, this.#order);
    this.#pages = new PageWriter(bundle.staging);
    this.#output = new GroupOutput(bundle, node, this.#pages);
    this.#panes = new Panes(node.traits.windowing, batch, this.#output);
    this.#stateful = node.stateful && new StatefulRunner(bundle, node, batch, this.#output);
  }

  /** Gives the new pages, and `doneThrough` if it stopped for lack of time. */
  async reduce(stored: Page[], timeIsShort: () => boolean): Promise<{ pages: Page[]; doneThrough?: Place }> {
    const [merger, order] = [this.#merger, this.#order];
    try {
      await Promise.all(this.#batch.runs.map((run, rank) => merger.add(run, rank)));
      if (this.#batch.doneThrough) await this.#skipThrough(this.#batch.doneThrough);

      let doneThrough: Place | undefined;
      let nextPage = 0;
      let mustReach: Place | undefined;
      let shouldStop = false;
      while (!doneThrough) {
        const next = merger.peek();
        const page = stored.at(nextPage);
        if (page && (!next || order(next, page.first) >= 0)) {
          if (this.#touches(page, stored.at(++nextPage), next)) {
            await merger.add(page.run, -1);
            mustReach = page.last;
          } else await this.#pages.keep(page);
          continue;
        }
        if (!next) break;

        const stretch: Stretch = { groups: [arrayOfAnything()], last: placeOf(next), room: STRETCH_VALUES };
        while (!this.#extend(stretch, page?.first) && (await merger.refill())) stretch.room = 0;
        if (await this.#advanceAll(stretch)) shouldStop = timeIsShort();
        if (this.#pages.isPageFull) await this.#pages.endPage();
        // A page that has been opened must be rewritten whole.
        if (shouldStop && (!mustReach || order(stretch.last, mustReach) >= 0)) doneThrough = stretch.last;
      }
      for (const page of stored.slice(nextPage)) await this.#pages.keep(page);
      return { pages: await this.#pages.finish(), doneThrough };
    } finally {
      await merger.close();
    }
  }

  async #skipThrough(last: Place): Promise<void> {
    const merger = this.#merger;
    while (await merger.refill()) {
      for (let cell = merger.peek(); cell; cell = merger.peek()) {
        if (this.#order(cell, last) > 0) return;
        merger.take();
      }
    }
  }

  /** Adds the cells that are at hand and lie before `limit`. Says whether the stretch is complete. */
  #extend(stretch: Stretch, limit: Place | undefined): boolean {
    const { groups, last } = stretch;
    for (let cell = this.#merger.peek(); cell; cell = this.#merger.peek()) {
      if (this.#order(cell, last) !== 0) {
        if (stretch.room <= 0 || (limit && this.#order(cell, limit) >= 0)) return true;
        groups.push(arrayOfAnything());
        last.id = cell.id;
        last.start = cell.start;
        last.end = cell.end;
      }
      stretch.room -= this.#takeCell(groups[groups.length - 1], cell);
    }
    return false;
  }

  /** Cells of one window join up, but stored state stays apart from new input. Gives the cell's weight. */
  #takeCell(groups: Group[], { id, key, start, end, rows, progress, timestamp: offered }: Cell): number {
    const values = this.#merger.take();
    const weight = 1 + countOf(values);
    const { windowing } = this.#node.traits;
    const { arrivalWatermark } = this.#batch;
    const isNew = progress === null;
    // A time that the watermark has passed cannot be given to a pane, which would then be late itself.
    const timestamp = isNew && offered < arrivalWatermark ? END_OF_WINDOW : offered;
    const last = groups.at(-1);
    if (last && last.start === start && last.end === end && (last.progress === null) === isNew) {
      last.rows += rows;
      last.timestamp = combineTimestamps(windowing, last.timestamp, timestamp);
      last.bag.add(values);
      return weight;
    }
    const group = { id, key, start, end, timestamp, rows, progress, bag: new Bag() };
    group.bag.add(values);
    if (isNew && expiryOf(windowing, group) <= arrivalWatermark) this.#output.setAside(group, tooLateFor(group));
    else groups.push(group);
    return weight;
  }

  /** Says whether it drained the bundle on the way. */
  async #advanceAll({ groups }: Stretch): Promise<boolean> {
    const windows = this.#windowsOf(groups);
    let hasDrained = false;
    for (let done = 0; done < windows.length;) {
      if (this.#stateful) await this.#stateful.advance(this.#counted(windows[done++]));
      else done = this.#advancePanes(windows, done);
      if (this.#undrainedRows < DRAIN_EVERY_ROWS) continue;
      this.#undrainedRows = 0;
      await this.#bundle.drain();
      hasDrained = true;
    }
    return hasDrained;
  }

  #windowsOf(groups: Group[][]): Group[][] {
    const windows: Group[][] = [];
    for (const ofOnePlace of groups) for (const parts of this.#panes.windowsOf(ofOnePlace)) windows.push(parts);
    return windows;
  }

  /** Goes on until it is time to drain, and gives how far it came. */
  #advancePanes(windows: Group[][], from: number): number {
    let next = from;
    while (next < windows.length && this.#undrainedRows < DRAIN_EVERY_ROWS)
      this.#panes.advance(this.#counted(windows[next++]));
    return next;
  }

  #counted(parts: Group[]): Group[] {
    for (let i = 0; i < parts.length; i++) this.#undrainedRows += 1 + parts[i].bag.size;
    return parts;
  }

  #touches(page: Page, following: Page | undefined, next: Place | undefined): boolean {
    const { watermark, now } = this.#batch;
    if ((page.wakeAt ?? Infinity) <= watermark || (page.dueAt ?? Infinity) <= now) return true;
    if (next && this.#order(next, page.last) <= 0) return true;
    // A small page is rewritten along with its new neighbours, or there would be one for every batch.
    const hasNeighbours =
      this.#pages.hasOpenPage || (next !== undefined && (!following || this.#order(next, following.first) < 0));
    return hasNeighbours && page.cells < PAGE_CELLS / 2 && !isLarge(page);
  }
}

function isLarge({ run }: Page): boolean {
  return "staged" in run && run.end - run.start > 256 * 1024;
}
