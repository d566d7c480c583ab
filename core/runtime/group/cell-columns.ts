import { type Column, sizesOf } from "../../base/columns/column.ts";
import { concatenated, endToEnd } from "../../base/columns/concatenate.ts";
import { type Cutter, moveCounts, rearranged } from "../../base/columns/rearrange.ts";
import { toColumn } from "../../base/columns/to-column.ts";
import { arrayOfAnything } from "../../base/values.ts";
import type { Window } from "../../model/windows.ts";
import { FRAME_BYTES } from "../protocol/blocks.ts";
import { type CellFields, FrameBuilder } from "./cell-frames.ts";

/** What a cell adds to a frame, beside its ID. */
const FRAMED_CELL_BYTES = 50;
/** What it takes to know a value's cell, its size and its place in the run. */
const BYTES_ABOUT_VALUE = 20;

/**
 * Cells on their way into frames. Their values are turned into columns in the order that they came, which leaves the
 * collector next to nothing to trace or copy, and are put in the cells' order without being made again.
 */
export class CellColumns implements CellFields {
  readonly ids = arrayOfAnything<string>();
  readonly keys = arrayOfAnything();
  readonly windows = arrayOfAnything<Window>();
  readonly timestamps = arrayOfAnything<number>();
  readonly rows: number[] = [];
  readonly progress = arrayOfAnything();
  /** Of the values that have been packed. */
  valueBytes = 0;
  readonly #packs: { column: Column; sizes: Uint32Array; owners: Uint32Array }[] = [];
  #values = arrayOfAnything();
  /** The cell of each of those. */
  #owners: number[] = [];

  /** Gives the cell's index. */
  add(id: string, key: unknown, window: Window, timestamp: number, rows: number): number {
    this.keys.push(key);
    this.windows.push(window);
    this.timestamps.push(timestamp);
    this.rows.push(rows);
    return this.ids.push(id) - 1;
  }

  addValue(cell: number, value: unknown): void {
    this.#values.push(value);
    this.#owners.push(cell);
  }

  /** Packs the values that have come since the last call, if there are at least so many. */
  pack(least: number): void {
    if (this.#values.length < least) return;
    const column = toColumn(this.#values);
    const sizes = sizesOf(column);
    this.#packs.push({ column, sizes, owners: new Uint32Array(this.#owners) });
    this.valueBytes += sumOf(sizes) + BYTES_ABOUT_VALUE * sizes.length;
    this.#values = arrayOfAnything();
    this.#owners = [];
  }

  /**
   * The encoded frames of some runs, each given as its cells' indexes. Together they must name every cell once, and
   * they must be read in turn.
   */
  framed(runs: Uint32Array[]): Iterable<Buffer>[] {
    this.pack(1);
    const packs = this.#packs.splice(0);
    const joined = (name: "owners" | "sizes"): Uint32Array =>
      endToEnd(
        Uint32Array,
        packs.map((pack) => pack[name]),
      );
    const owners = joined("owners");
    const counts = countsOf(owners, this.ids.length);
    const destinations = destinationsOf(owners, startsInOrder(endToEnd(Uint32Array, runs), counts));
    const cut = rearranged(concatenated(packs.map(({ column }) => column)), destinations);
    const framer = new Framer(this, counts, moveCounts(joined("sizes"), destinations), cut);
    return runs.map((run) => framer.framesOf(run));
  }
}

/** Cuts runs into frames of bounded size, dividing a cell that is too large for one. */
class Framer {
  readonly #cells: CellFields;
  /** By cell, how many values it has. */
  readonly #counts: Uint32Array;
  /** Of the values, cell after cell and run after run, which is also how `#cut` gives them. */
  readonly #sizes: Uint32Array;
  readonly #cut: Cutter;
  #nextValue = 0;
  /** How many values of the next cell are in earlier frames. */
  #carried = 0;

  constructor(cells: CellFields, counts: Uint32Array, sizes: Uint32Array, cut: Cutter) {
    this.#cells = cells;
    this.#counts = counts;
    this.#sizes = sizes;
    this.#cut = cut;
  }

  *framesOf(run: Uint32Array): Generator<Buffer> {
    for (let done = 0; done < run.length;) {
      const [frame, firstValue] = [new FrameBuilder(), this.#nextValue];
      done = this.#fill(frame, run, done);
      yield frame.encode(this.#cut(this.#nextValue - firstValue));
    }
  }

  /** Gives how many of the run's cells are then done. */
  #fill(frame: FrameBuilder, run: Uint32Array, done: number): number {
    const sizes = this.#sizes;
    for (let bytes = 0; bytes < FRAME_BYTES && done < run.length;) {
      const cell = run[done];
      const left = this.#counts[cell] - this.#carried;
      let count = 0;
      while (count < left && bytes < FRAME_BYTES) bytes += sizes[this.#nextValue + count++] + 1;
      bytes += FRAMED_CELL_BYTES + 2 * this.#cells.ids[cell].length;
      frame.add(this.#cells, cell, this.#carried === 0, count);
      this.#nextValue += count;
      const carried = this.#carried + count;
      this.#carried = count < left ? carried : 0;
      done += count < left ? 0 : 1;
    }
    return done;
  }
}

function sumOf(sizes: Uint32Array): number {
  let sum = 0;
  for (let i = 0; i < sizes.length; i++) sum += sizes[i];
  return sum;
}

function countsOf(owners: Uint32Array, cells: number): Uint32Array {
  const counts = new Uint32Array(cells);
  for (let i = 0; i < owners.length; i++) counts[owners[i]]++;
  return counts;
}

function startsInOrder(order: Uint32Array, counts: Uint32Array): Uint32Array {
  const starts = new Uint32Array(counts.length);
  for (let i = 0, start = 0; i < order.length; start += counts[order[i++]]) starts[order[i]] = start;
  return starts;
}

/** `next` says where each cell's values start, and is used up. */
function destinationsOf(owners: Uint32Array, next: Uint32Array): Uint32Array {
  const destinations = new Uint32Array(owners.length);
  for (let i = 0; i < owners.length; i++) destinations[i] = next[owners[i]]++;
  return destinations;
}
