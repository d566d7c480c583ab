import { partitionOf } from "../../base/hash.ts";
import { canonicalKey } from "../../base/keys.ts";
import { SizeMeter, sizeOf } from "../../base/values.ts";
import { storeAccumulator } from "../../model/combine-fn.ts";
import type { Context } from "../../model/context.ts";
import { mergesOf } from "../../model/windows.ts";
import { type GroupNode, NO_VALUE } from "../../plan/graph.ts";
import { CellColumns } from "./cell-columns.ts";
import { END, NUMBERS_PER_CELL, START, TIMESTAMP } from "./cell-frames.ts";
import { combineTimestamps } from "./cells.ts";
import { KeyTable } from "./key-table.ts";
import { sortedCells } from "./sort-cells.ts";
import { WindowNumbers } from "./window-numbers.ts";

const CELL_BYTES = 200;
const MIN_PACKED_VALUES = 32;
const WINDOW_BYTES = 200;
/** Accumulators can grow, so a sample of them is measured again after this many inputs. */
const REMEASURE_EVERY = 4096;

/** Pairs gathered in memory by key and window, and combined if they can be. */
export class CellBuffer {
  readonly #node: GroupNode;
  readonly #combineFn: GroupNode["combineFn"];
  readonly #size = new SizeMeter();
  readonly #table = new KeyTable();
  readonly #cells = new CellColumns();
  /** By cell. */
  readonly #accumulators: unknown[] = [];
  readonly #windowNumbers: number[] = [];
  readonly #windows = new WindowNumbers();
  /** For windows that merge where they overlap: the cells of each key in the table, by their start. */
  readonly #sessions: number[][] | undefined;
  #untilMeasured = REMEASURE_EVERY;

  constructor(node: GroupNode) {
    this.#node = node;
    this.#combineFn = node.combineFn;
    this.#sessions = mergesOf(node.traits.windowing) === true ? [] : undefined;
  }

  get bytes(): number {
    return this.#size.bytes + this.#cells.valueBytes + WINDOW_BYTES * this.#windows.count;
  }

  /** `timestamp` is what this pair offers as its pane's time. If it throws, nothing has been added. */
  add(key: unknown, value: unknown, timestamp: number, at: Context): void {
    const lookup = typeof key === "number" && !Number.isNaN(key) ? key : canonicalKey(key);
    if (this.#sessions) return this.#addToSession(this.#sessions, key, lookup, value, timestamp, at);
    const window = this.#windows.numberOf(at.window);
    const found = this.#table.find(window, lookup);
    if (found >= 0) return this.#addTo(found, value, timestamp, at);
    this.#newCell(key, lookup, value, timestamp, at);
    this.#table.add(lookup);
    this.#windowNumbers.push(window);
  }

  /** Packs the values that have come since the last call, while they are still young. */
  pack(): void {
    this.#cells.pack(MIN_PACKED_VALUES);
  }

  /**
   * For each partition, the frames of a sorted run, which must be read in turn. Each key is moved `shift` partitions from
   * its own. Call it once.
   */
  runs(shift: number): Iterable<Buffer>[] {
    const { ids } = this.#cells;
    const { partitions, traits } = this.#node;
    if (this.#combineFn) this.#storeAccumulators(this.#combineFn);
    const ranks = mergesOf(traits.windowing) ? undefined : this.#windows.ranks();
    const [classes, sizes] = [new Uint32Array(ids.length), new Uint32Array(partitions)];
    classify(ids, this.#windowNumbers, ranks, shift, classes, sizes);
    const framer = this.#cells.framer((column) => sortedCells(classes, column));
    return Array.from(sizes, (size) => framer.framesOf(size));
  }

  #storeAccumulators(combineFn: NonNullable<GroupNode["combineFn"]>): void {
    const cells = this.#cells;
    for (let cell = 0; cell < cells.ids.length; cell++)
      if (cells.rows[cell] > 0) cells.addValue(cell, storeAccumulator(combineFn, this.#accumulators[cell]));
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
    const [{ numbers }, { start, end }] = [this.#cells, at.window];
    const place = firstEndingAfter(sessions, numbers, start);
    const session = place < sessions.length ? NUMBERS_PER_CELL * sessions[place] : undefined;
    if (session === undefined || numbers[session + START] >= end)
      return void sessions.splice(place, 0, this.#newCell(key, lookup, value, timestamp, at));
    // If this bridges two sessions, the reducer joins them.
    this.#addTo(sessions[place], value, timestamp, at);
    numbers[session + START] = Math.min(numbers[session + START], start);
    numbers[session + END] = Math.max(numbers[session + END], end);
  }

  #newCell(key: unknown, lookup: string | number, value: unknown, timestamp: number, at: Context): number {
    const combineFn = this.#combineFn;
    const isValue = value !== NO_VALUE;
    const first = isValue && combineFn ? combineFn.addInput(combineFn.createAccumulator(at), value, at) : value;
    const id = typeof lookup === "string" ? lookup : canonicalKey(key);
    const cell = this.#cells.add(id, key, at.window, timestamp, Number(isValue));
    if (combineFn) {
      this.#accumulators.push(first);
      this.#size.add(first);
    } else if (isValue) this.#cells.addValue(cell, value);
    this.#size.bytes += CELL_BYTES + id.length;
    return cell;
  }

  #addTo(cell: number, value: unknown, timestamp: number, at: Context): void {
    const combineFn = this.#combineFn;
    const cells = this.#cells;
    if (combineFn) {
      const accumulator = combineFn.addInput(this.#accumulators[cell], value, at);
      this.#accumulators[cell] = accumulator;
      if (typeof accumulator !== "number" && --this.#untilMeasured === 0) this.#remeasure(cell, value);
    } else cells.addValue(cell, value);
    cells.rows[cell]++;
    if (Number.isNaN(timestamp)) return;
    const own = NUMBERS_PER_CELL * cell + TIMESTAMP;
    cells.numbers[own] = combineTimestamps(this.#node.traits.windowing, cells.numbers[own], timestamp);
  }

  #remeasure(cell: number, input: unknown): void {
    const growth = Math.min(sizeOf(input), sizeOf(this.#accumulators[cell]) / this.#cells.rows[cell]);
    this.#size.bytes += Math.ceil(growth * REMEASURE_EVERY);
    this.#untilMeasured = REMEASURE_EVERY;
  }
}

/** Fills in each cell's class, which is its partition and then its window's rank, and the size of each partition. */
function classify(
  ids: string[],
  windowNumbers: number[],
  ranks: Uint32Array | undefined,
  shift: number,
  classes: Uint32Array,
  sizes: Uint32Array,
): void {
  for (let cell = 0; cell < ids.length; cell++) {
    const partition = (partitionOf(ids[cell], sizes.length) + shift) % sizes.length;
    classes[cell] = ranks ? partition * ranks.length + ranks[windowNumbers[cell]] : partition;
    sizes[partition]++;
  }
}

function firstEndingAfter(sessions: number[], numbers: Float64Array, time: number): number {
  let low = 0;
  for (let high = sessions.length; low < high;) {
    const middle = (low + high) >>> 1;
    if (numbers[NUMBERS_PER_CELL * sessions[middle] + END] > time) high = middle;
    else low = middle + 1;
  }
  return low;
}
