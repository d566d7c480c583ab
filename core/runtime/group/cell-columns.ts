import { type Column, NO_VALUES, sizesOf, type TextColumn } from "../../base/columns/column.ts";
import { concatenated, endToEnd } from "../../base/columns/concatenate.ts";
import { type Cutter, moveCounts, rearranged, startsOf } from "../../base/columns/rearrange.ts";
import { textColumn, toColumn } from "../../base/columns/to-column.ts";
import { isKeyItself } from "../../base/keys.ts";
import { arrayOfAnything } from "../../base/values.ts";
import type { Window } from "../../model/windows.ts";
import { END, NUMBERS_PER_CELL, ROWS, START, TIMESTAMP, VALUE_COUNT } from "./cell-frames.ts";
import { Framer } from "./framer.ts";

/** What it takes to know a value's cell, its size and its place in the run. */
const BYTES_ABOUT_VALUE = 20;

/** For each place in the runs, the index of the cell that goes there. */
export type Ordering = (ids: TextColumn) => Uint32Array;

/**
 * Cells on their way into frames. Their values are turned into columns in the order that they came, which leaves the
 * collector next to nothing to trace or copy. Cells and values are then put in order without being made again.
 */
export class CellColumns {
  readonly ids = arrayOfAnything<string>();
  /** Empty for new input. */
  readonly progress = arrayOfAnything();
  /** Apart from the other numbers, since every pair changes one and so they should stay in the cache. */
  readonly rows: number[] = [];
  /** Those of each cell, as a frame has them, but for its counts. `add` may replace it. */
  numbers = new Float64Array(16 * NUMBERS_PER_CELL);
  /** Of the values that have been packed. */
  valueBytes = 0;
  /** Empty for as long as every key is its ID. */
  readonly #keys = arrayOfAnything();
  readonly #packs: { column: Column; sizes: Uint32Array; owners: Uint32Array }[] = [];
  #values = arrayOfAnything();
  /** The cell of each of those. */
  #owners: number[] = [];

  /** Gives the cell's index. */
  add(id: string, key: unknown, { start, end }: Window, timestamp: number, rows: number): number {
    const cell = this.ids.push(id) - 1;
    if (!isKeyItself(id)) this.#keysUpTo(cell).push(key);
    const at = NUMBERS_PER_CELL * cell;
    if (at === this.numbers.length) this.#grow();
    const { numbers } = this;
    numbers[at + START] = start;
    numbers[at + END] = end;
    numbers[at + TIMESTAMP] = timestamp;
    this.rows.push(rows);
    return cell;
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

  /** Call it once. */
  framer(ordering: Ordering): Framer {
    this.pack(1);
    const packs = this.#packs.splice(0);
    const joined = (name: "owners" | "sizes"): Uint32Array =>
      endToEnd(
        Uint32Array,
        packs.map((pack) => pack[name]),
      );
    const ids = textColumn(this.ids);
    const owners = joined("owners");
    const { places, numbers, firstValues } = inOrder(this, countsOf(owners, this.ids.length), ordering(ids));
    const destinations = destinationsOf(owners, firstValues);
    const ofCells = (values: unknown[]): Cutter =>
      values.length > 0 ? rearranged(toColumn(values), places) : () => NO_VALUES;
    return new Framer({
      ids: rearranged(ids, places),
      keys: ofCells(this.#keys.length > 0 ? this.#keysUpTo(places.length) : []),
      progress: ofCells(this.progress),
      values: rearranged(concatenated(packs.map(({ column }) => column)), destinations),
      numbers,
      idLengths: moveCounts(ids.lengths, places),
      valueOffsets: startsOf(moveCounts(joined("sizes"), destinations)),
    });
  }

  #keysUpTo(count: number): unknown[] {
    while (this.#keys.length < count) this.#keys.push(null);
    return this.#keys;
  }

  #grow(): void {
    const numbers = new Float64Array(2 * this.numbers.length);
    numbers.set(this.numbers);
    this.numbers = numbers;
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

/** The cells' numbers in `order` and, by cell, the place that it and its first value have then. */
function inOrder(
  { numbers: byCell, rows }: CellColumns,
  counts: Uint32Array,
  order: Uint32Array,
): { numbers: Float64Array; places: Uint32Array; firstValues: Uint32Array } {
  const ordered = {
    numbers: new Float64Array(NUMBERS_PER_CELL * order.length),
    places: new Uint32Array(order.length),
    firstValues: new Uint32Array(order.length),
  };
  const { numbers, places, firstValues } = ordered;
  for (let place = 0, nextValue = 0; place < order.length; place++) {
    const cell = order[place];
    const from = NUMBERS_PER_CELL * cell;
    const to = NUMBERS_PER_CELL * place;
    numbers[to + START] = byCell[from + START];
    numbers[to + END] = byCell[from + END];
    numbers[to + TIMESTAMP] = byCell[from + TIMESTAMP];
    numbers[to + ROWS] = rows[cell];
    numbers[to + VALUE_COUNT] = counts[cell];
    places[cell] = place;
    firstValues[cell] = nextValue;
    nextValue += counts[cell];
  }
  return ordered;
}

/** `next` says where each cell's values start, and is used up. */
function destinationsOf(owners: Uint32Array, next: Uint32Array): Uint32Array {
  const destinations = new Uint32Array(owners.length);
  for (let i = 0; i < owners.length; i++) destinations[i] = next[owners[i]]++;
  return destinations;
}
