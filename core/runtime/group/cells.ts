import { sortableNumber } from "../../base/keys.ts";
import { SizeMeter } from "../../base/values.ts";
import { isGlobal, mergesOf, type Windowing } from "../../model/windows.ts";
import { type BlockWriter, FRAME_BYTES } from "../protocol/blocks.ts";

/** Some of the values, or accumulators, of one key in one window. A run is a block of cells sorted by `id`. */
export interface Cell {
  /** Cells with one ID are reduced together. */
  id: string;
  key: unknown;
  start: number;
  end: number;
  /** The time that its pane will have, or `END_OF_WINDOW`. */
  timestamp: number;
  /** How many rows it stands for that no pane has shown yet. */
  rows: number;
  values: unknown[];
  /** Null for new input. In stored state, what the trigger remembers. */
  progress: unknown;
}

/** A cell whose values are still in a `CellBuffer`, where it has this `index`. */
export interface BufferedCell extends Omit<Cell, "values" | "progress"> {
  index: number;
}

/** Stands for a window's last instant, which moves when windows merge. */
export const END_OF_WINDOW = NaN;

export function combineTimestamps({ timestampCombiner }: Windowing, a: number, b: number): number {
  if (Number.isNaN(a) || Number.isNaN(b)) return Number.isNaN(a) ? b : a;
  return timestampCombiner === "latest" ? Math.max(a, b) : Math.min(a, b);
}

/**
 * Sorts cells whose IDs are still their keys' alone, and completes the IDs. Windows that merge are reduced together for
 * each key. Others sort by their end first, so that the windows which close together lie together.
 */
export function inRunOrder(windowing: Windowing, cells: BufferedCell[]): BufferedCell[] {
  const byKey = (a: BufferedCell, b: BufferedCell): number => (a.id < b.id ? -1 : a.id === b.id ? 0 : 1);
  if (mergesOf(windowing) || isGlobal(windowing)) return cells.sort(byKey);
  let last = { start: NaN, end: NaN, prefix: "" };
  for (const cell of cells.sort((a, b) => a.end - b.end || a.start - b.start || byKey(a, b))) {
    const { start, end } = cell;
    if (start !== last.start || end !== last.end)
      last = { start, end, prefix: sortableNumber(end) + sortableNumber(start) };
    cell.id = last.prefix + cell.id;
  }
  return cells;
}

const CELL_OVERHEAD_BYTES = 160;
export const MAX_CELL_VALUES = 4096;

/** A spread would give it another hidden class than other cells have, which slows all that reads them. */
function partOf({ id, key, start, end, timestamp, progress }: Cell, rows: number, values: unknown[]): Cell {
  return { id, key, start, end, timestamp, rows, values, progress };
}

/** Packs cells into frames of bounded size, dividing a cell that is too large for one. */
export class RunWriter {
  readonly blocks: BlockWriter;
  #frame: Cell[] = [];
  #size = new SizeMeter();

  constructor(blocks: BlockWriter) {
    this.blocks = blocks;
  }

  add(cell: Cell): void {
    const { values } = cell;
    let from = 0;
    for (let i = 0; i < values.length - 1; i++) {
      this.#size.add(values[i]);
      if (this.#size.bytes < FRAME_BYTES && i + 1 - from < MAX_CELL_VALUES) continue;
      this.#push(partOf(cell, 0, values.slice(from, (from = i + 1))));
    }
    this.#size.add(values[values.length - 1]);
    this.#push(from === 0 ? cell : partOf(cell, cell.rows, values.slice(from)));
  }

  endFrame(): void {
    this.blocks.addFrame(this.#frame);
    this.#frame = [];
    this.#size = new SizeMeter();
  }

  #push(cell: Cell): void {
    this.#frame.push(cell);
    this.#size.bytes += CELL_OVERHEAD_BYTES + 2 * cell.id.length;
    if (this.#size.bytes >= FRAME_BYTES) this.endFrame();
  }
}
