import { canonicalKey } from "../../base/keys.ts";
import { type PackedValues, packValues } from "../../base/packed-values.ts";
import { getOrCreate, SizeMeter, sizeOf } from "../../base/values.ts";
import { storeAccumulator } from "../../model/combine-fn.ts";
import type { Context } from "../../model/context.ts";
import { mergesOf, type Window } from "../../model/windows.ts";
import { type GroupNode, NO_VALUE } from "../../plan/graph.ts";
import { type BufferedCell, combineTimestamps, MAX_CELL_VALUES } from "./cells.ts";
import { KeyTable } from "./key-table.ts";

const CELL_BYTES = 250;
const OWNER_BYTES = 16;
const MIN_PACKED_VALUES = 32;
const WINDOW_BYTES = 200;
/** Accumulators can grow, so a sample of them is measured again after this many inputs. */
const REMEASURE_EVERY = 4096;

/**
 * Pairs gathered in memory by key and window, and combined if they can be. A cell is a place in several arrays until
 * the end, since adding to it then touches the least memory.
 */
export class CellBuffer {
  readonly #node: GroupNode;
  readonly #combineFn: GroupNode["combineFn"];
  readonly #size = new SizeMeter();
  readonly #table = new KeyTable();
  /** Their `rows` are filled in last. */
  readonly #cells: BufferedCell[] = [];
  readonly #rows: number[] = [];
  readonly #accumulators: unknown[] = [];
  /** Values that are not combined, as they came, and the cell of each. */
  readonly #packs: { length: number; packed: PackedValues }[] = [];
  #values: unknown[] = [];
  readonly #owners: number[] = [];
  /** Each window's number, by its end and then its start. */
  readonly #windows = new Map<number, Map<number, number>>();
  /** For windows that merge where they overlap: the cells of each key in the table, by their start. */
  readonly #sessions: number[][] | undefined;
  #windowCount = 0;
  #lastWindow: Window | undefined;
  #lastNumber = 0;
  #untilMeasured = REMEASURE_EVERY;

  constructor(node: GroupNode) {
    this.#node = node;
    this.#combineFn = node.combineFn;
    this.#sessions = mergesOf(node.traits.windowing) === true ? [] : undefined;
  }

  get bytes(): number {
    return this.#size.bytes;
  }

  /** `timestamp` is what this pair offers as its pane's time. If it throws, nothing has been added. */
  add(key: unknown, value: unknown, timestamp: number, at: Context): void {
    const lookup = typeof key === "number" && !Number.isNaN(key) ? key : canonicalKey(key);
    if (this.#sessions) return this.#addToSession(this.#sessions, key, lookup, value, timestamp, at);
    const window = at.window === this.#lastWindow ? this.#lastNumber : this.#numberOf(at.window);
    const found = this.#table.find(window, lookup);
    if (found >= 0) return this.#addTo(found, value, timestamp, at);
    this.#newCell(key, lookup, value, timestamp, at);
    this.#table.add(lookup);
  }

  /** Packs the values that have come since the last call, while they are still young. */
  pack(least = MIN_PACKED_VALUES): void {
    if (this.#values.length < least) return;
    const packed = packValues(this.#values);
    this.#packs.push({ length: this.#values.length, packed });
    this.#size.bytes += packed.bytes + OWNER_BYTES * this.#values.length;
    this.#values = [];
  }

  /** Call it once. Each cell's `id` is its key's alone, and it has no values until `valuesOf` gives them. */
  cells(): { cells: BufferedCell[]; valuesOf: (cell: BufferedCell) => Iterable<unknown[]> } {
    this.pack(1);
    const [cells, rows, owners, packs] = [this.#cells, this.#rows, this.#owners, this.#packs];
    const ends = new Int32Array(cells.length);
    for (let i = 1; i < cells.length; i++) ends[i] = ends[i - 1] + rows[i - 1];
    /** Two numbers for each value, cell by cell: its pack, and its place there. */
    const places = new Int32Array(2 * owners.length);
    for (let pack = 0, value = 0; pack < packs.length; pack++) {
      for (let place = 0; place < packs[pack].length; place++) {
        const at = 2 * ends[owners[value++]]++;
        places[at] = pack;
        places[at + 1] = place;
      }
    }
    const unpack = (from: number, to: number): unknown[] => {
      const values: unknown[] = [];
      for (let i = from; i < to; i++) values.push(packs[places[2 * i]].packed.at(places[2 * i + 1]));
      return values;
    };
    function* inParts(from: number, to: number): Generator<unknown[]> {
      for (; from < to; from += MAX_CELL_VALUES) yield unpack(from, Math.min(from + MAX_CELL_VALUES, to));
    }
    for (let i = 0; i < cells.length; i++) cells[i].rows = rows[i];
    const valuesOf = ({ index, rows }: BufferedCell): Iterable<unknown[]> => {
      if (this.#combineFn) return [rows > 0 ? [storeAccumulator(this.#combineFn, this.#accumulators[index])] : []];
      const [from, to] = [ends[index] - rows, ends[index]];
      return rows <= MAX_CELL_VALUES ? [unpack(from, to)] : inParts(from, to);
    };
    return { cells, valuesOf };
  }

  #addToSession(
    all: number[][],
    key: unknown,
    lookup: string | number,
    value: unknown,
    timestamp: number,
    at: Context,
  ): void {
    const found = this.#table.find(0, lookup);
    const sessions = (all[found >= 0 ? found : this.#table.add(lookup)] ??= []);
    const { window } = at;
    const place = firstEndingAfter(sessions, this.#cells, window.start);
    const cell = place < sessions.length ? this.#cells[sessions[place]] : undefined;
    if (!cell || cell.start >= window.end)
      return void sessions.splice(place, 0, this.#newCell(key, lookup, value, timestamp, at));
    // If this bridges two sessions, the reducer joins them.
    this.#addTo(sessions[place], value, timestamp, at);
    cell.start = Math.min(cell.start, window.start);
    cell.end = Math.max(cell.end, window.end);
  }

  #newCell(key: unknown, lookup: string | number, value: unknown, timestamp: number, at: Context): number {
    const combineFn = this.#combineFn;
    const index = this.#cells.length;
    const isValue = value !== NO_VALUE;
    const first = isValue && combineFn ? combineFn.addInput(combineFn.createAccumulator(at), value, at) : value;
    const id = typeof lookup === "string" ? lookup : canonicalKey(key);
    const { start, end } = at.window;
    this.#cells.push({ id, key, start, end, timestamp, rows: 0, index });
    this.#rows.push(Number(isValue));
    if (combineFn) this.#accumulators.push(first);
    else if (isValue) this.#keep(index, value);
    if (combineFn) this.#size.add(first);
    this.#size.bytes += CELL_BYTES + id.length;
    return index;
  }

  #addTo(index: number, value: unknown, timestamp: number, at: Context): void {
    const combineFn = this.#combineFn;
    if (combineFn) {
      const accumulator = combineFn.addInput(this.#accumulators[index], value, at);
      this.#accumulators[index] = accumulator;
      if (typeof accumulator !== "number" && --this.#untilMeasured === 0) {
        this.#untilMeasured = REMEASURE_EVERY;
        this.#size.bytes += Math.min(sizeOf(value), sizeOf(accumulator) / this.#rows[index]) * REMEASURE_EVERY;
      }
    } else {
      this.#keep(index, value);
    }
    this.#rows[index]++;
    if (Number.isNaN(timestamp)) return;
    const cell = this.#cells[index];
    cell.timestamp = combineTimestamps(this.#node.traits.windowing, cell.timestamp, timestamp);
  }

  #keep(index: number, value: unknown): void {
    this.#values.push(value);
    this.#owners.push(index);
  }

  #numberOf(window: Window): number {
    const byStart = getOrCreate(this.#windows, window.end, () => new Map<number, number>());
    let number = byStart.get(window.start);
    if (number === undefined) {
      byStart.set(window.start, (number = this.#windowCount++));
      this.#size.bytes += WINDOW_BYTES;
    }
    this.#lastWindow = window;
    return (this.#lastNumber = number);
  }
}

function firstEndingAfter(sessions: number[], cells: BufferedCell[], time: number): number {
  let low = 0;
  for (let high = sessions.length; low < high;) {
    const middle = (low + high) >>> 1;
    if (cells[sessions[middle]].end > time) high = middle;
    else low = middle + 1;
  }
  return low;
}
