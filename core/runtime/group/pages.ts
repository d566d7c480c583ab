import { earliest } from "../../base/values.ts";
import { type Block, BlockWriter } from "../protocol/blocks.ts";
import type { Staging } from "../protocol/staging.ts";
import { type Cell, RunWriter } from "./cells.ts";
import type { Timers } from "./panes.ts";

/** An immutable sorted run of stored state. A partition's pages do not overlap, so a batch rewrites only its own. */
export interface Page extends Timers {
  firstId: string;
  lastId: string;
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

  /** A page may end only between two IDs. */
  get isPageFull(): boolean {
    return this.#open !== undefined && (this.#open.cells >= PAGE_CELLS || this.#run.blocks.blockBytes >= PAGE_BYTES);
  }

  add(cell: Cell, timers: Timers): void {
    const open = (this.#open ??= { firstId: cell.id, lastId: cell.id, cells: 0 });
    Object.assign(open, combineTimers([open, timers]));
    open.lastId = cell.id;
    open.cells++;
    this.#run.add(cell);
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
