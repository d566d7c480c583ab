import { Bag } from "../../base/bag.ts";
import { expiryOf } from "../../model/windows.ts";
import type { GroupNode } from "../../plan/graph.ts";
import type { Bundle } from "../bundle/bundle.ts";
import type { Block } from "../protocol/blocks.ts";
import { type Cell, combineTimestamps, END_OF_WINDOW } from "./cells.ts";
import { GroupOutput } from "./group-output.ts";
import { Merger } from "./merger.ts";
import { type Page, PAGE_CELLS, PageWriter } from "./pages.ts";
import { type BatchTimes, type Group, Panes, tooLateFor } from "./panes.ts";
import { StatefulRunner } from "./stateful-runner.ts";

/** Sealed input. It stays in the head until all of it has been reduced, which may take several invocations. */
export interface Batch extends BatchTimes {
  runs: Block[];
  /** The last cell ID that is done. */
  doneThrough?: string;
}

/** How many values go down the stage between two chances to write them out. */
const DRAIN_EVERY_ROWS = 2000;

/** Merges one batch with the pages of state that it touches, and sends the panes that fire down the stage. */
export class Reducer {
  readonly #bundle: Bundle;
  readonly #node: GroupNode;
  readonly #batch: Batch;
  readonly #merger: Merger;
  readonly #pages: PageWriter;
  readonly #output: GroupOutput;

  constructor(bundle: Bundle, node: GroupNode, batch: Batch) {
    this.#bundle = bundle;
    this.#node = node;
    this.#batch = batch;
    this.#merger = new Merger(bundle.runtime.objects);
    this.#pages = new PageWriter(bundle.staging);
    this.#output = new GroupOutput(bundle, node, this.#pages);
  }

  /** Gives the new pages, and `doneThrough` if it stopped for lack of time. */
  async reduce(stored: Page[], timeIsShort: () => boolean): Promise<{ pages: Page[]; doneThrough?: string }> {
    const [merger, batch, node] = [this.#merger, this.#batch, this.#node];
    const panes = new Panes(node.traits.windowing, batch, this.#output);
    const stateful = node.stateful && new StatefulRunner(this.#bundle, node, batch, this.#output);
    try {
      await Promise.all(batch.runs.map((run, order) => merger.add(run, order)));
      while (batch.doneThrough !== undefined && merger.peek() && merger.peek()!.id <= batch.doneThrough) {
        const reading = merger.skip();
        if (reading) await reading;
      }

      let doneThrough: string | undefined;
      let nextPage = 0;
      let mustReach = "";
      let undrainedRows = 0;
      let shouldStop = false;
      while (doneThrough === undefined) {
        const id = merger.peek()?.id;
        const page = stored[nextPage] as Page | undefined;
        if (page && (id === undefined || id >= page.firstId)) {
          if (this.#touches(page, stored[++nextPage], id)) {
            await merger.add(page.run, -1);
            mustReach = page.lastId;
          } else await this.#pages.keep(page);
          continue;
        }
        if (id === undefined) break;

        const groups: Group[] = [];
        for (let cell = merger.peek(); cell?.id === id; cell = merger.peek()) {
          this.#addCell(groups, cell);
          const reading = merger.skip();
          if (reading) await reading;
        }
        for (const parts of panes.windowsOf(groups)) {
          for (const { bag } of parts) undrainedRows += 1 + bag.size;
          if (stateful) await stateful.advance(parts);
          else panes.advance(parts);
          if (undrainedRows < DRAIN_EVERY_ROWS) continue;
          undrainedRows = 0;
          await this.#bundle.drain();
          shouldStop = timeIsShort();
        }
        if (this.#pages.isPageFull) await this.#pages.endPage();
        // A page that has been opened must be rewritten whole.
        if (shouldStop && id >= mustReach) doneThrough = id;
      }
      for (const page of stored.slice(nextPage)) await this.#pages.keep(page);
      return { pages: await this.#pages.finish(), doneThrough };
    } finally {
      await merger.close();
    }
  }

  /** Cells of one window join up, but stored state stays apart from new input. */
  #addCell(groups: Group[], cell: Cell): void {
    const { id, key, start, end, rows, progress } = cell;
    const { windowing } = this.#node.traits;
    const { arrivalWatermark } = this.#batch;
    const isNew = progress === null;
    // A time that the watermark has passed cannot be given to a pane, which would then be late itself.
    const timestamp = isNew && cell.timestamp < arrivalWatermark ? END_OF_WINDOW : cell.timestamp;
    const last = groups.at(-1);
    if (last?.start === start && last.end === end && (last.progress === null) === isNew) {
      last.rows += rows;
      last.timestamp = combineTimestamps(windowing, last.timestamp, timestamp);
      return last.bag.add(cell.values);
    }
    const group = { id, key, start, end, timestamp, rows, progress, bag: new Bag() };
    group.bag.add(cell.values);
    if (isNew && expiryOf(windowing, cell) <= arrivalWatermark) this.#output.setAside(group, tooLateFor(cell));
    else groups.push(group);
  }

  #touches(page: Page, following: Page | undefined, nextId: string | undefined): boolean {
    const { watermark, now } = this.#batch;
    if ((page.wakeAt ?? Infinity) <= watermark || (page.dueAt ?? Infinity) <= now) return true;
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
