import { earliest } from "../../base/values.ts";
import { type Block, BlockWriter } from "../protocol/blocks.ts";
import type { Staging } from "../protocol/staging.ts";
import { type Place, placeOf } from "./cells.ts";
import type { Group, Timers } from "./panes.ts";
import { RunWriter } from "./run-writer.ts";

/** An immutable sorted run of stored state. A partition's pages do not overlap, so a batch rewrites only its own. */
export interface Page extends Timers {
  first: Place;
  last: Place;
  cells: number;
  run: Block;
}

export const PAGE_CELLS = 2000;
const PAGE_BYTES = 1024 * 1024;
/** State up to this size stays in the head. */
const INLINE_STATE_BYTES = 32 * 1024;

export function combineTimers(all: Timers[]): Timers {
  return {
    wakeAt: earliest(all.map((timers) => timers.wakeAt)),
    dueAt: earliest(all.map((timers) => timers.dueAt)),
    hold: earliest(all.map((timers) => timers.hold)),
  };
}

/** Builds a partition's next list of pages, in order, from new cells and pages that stay as they are. */
export class PageWriter {
  readonly #pages: Page[] = [];
  readonly #run: RunWriter;
  #open: Omit<Page, "run"> | undefined;

  constructor(staging: Staging) {
    this.#run = new RunWriter(new BlockWriter(staging, INLINE_STATE_BYTES, INLINE_STATE_BYTES));
  }

  get hasOpenPage(): boolean {
    return this.#open !== undefined;
  }

  /** A page may end only between two places. */
  get isPageFull(): boolean {
    return this.#open !== undefined && (this.#open.cells >= PAGE_CELLS || this.#run.blocks.blockBytes >= PAGE_BYTES);
  }

  add(group: Group, { wakeAt, dueAt, hold }: Timers): void {
    const last = placeOf(group);
    const open = (this.#open ??= { first: last, last, cells: 0, wakeAt, dueAt, hold });
    open.wakeAt = earliest([open.wakeAt, wakeAt]);
    open.dueAt = earliest([open.dueAt, dueAt]);
    open.hold = earliest([open.hold, hold]);
    open.last = last;
    open.cells++;
    this.#run.add(group, group.bag);
  }

  async endPage(): Promise<void> {
    if (!this.#open) return;
    this.#run.endFrame();
    this.#pages.push({ ...this.#open, run: (await this.#run.blocks.endBlock())! });
    this.#open = undefined;
  }

  async keep(page: Page): Promise<void> {
    await this.endPage();
    this.#pages.push(page);
  }

  async finish(): Promise<Page[]> {
    await this.endPage();
    await this.#run.blocks.close();
    return this.#pages;
  }
}
