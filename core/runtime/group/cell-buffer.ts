import { partitionOf } from "../../base/hash.ts";
import { canonicalKey } from "../../base/keys.ts";
import { getOrCreate, SizeMeter, sizeOf } from "../../base/values.ts";
import { storeAccumulator } from "../../model/combine-fn.ts";
import type { Context } from "../../model/context.ts";
import { mergesOf, type Window } from "../../model/windows.ts";
import { type GroupNode, NO_VALUE } from "../../plan/graph.ts";
import { CellColumns } from "./cell-columns.ts";
import { combineTimestamps, compareIds, compareWindows } from "./cells.ts";
import { KeyTable } from "./key-table.ts";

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
    return this.#size.bytes + this.#cells.valueBytes;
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
  pack(): void {
    this.#cells.pack(MIN_PACKED_VALUES);
  }

  /** For each partition, the frames of a sorted run. Each key is moved `shift` partitions from its own. Call it once. */
  runs(shift: number): Iterable<Buffer>[] {
    const { ids, windows } = this.#cells;
    if (this.#combineFn) this.#storeAccumulators(this.#combineFn);
    const byWindowFirst = this.#windowCount > 1 && !mergesOf(this.#node.traits.windowing);
    const compare = byWindowFirst
      ? (a: number, b: number): number => compareWindows(windows[a], windows[b]) || compareIds(ids[a], ids[b])
      : (a: number, b: number): number => compareIds(ids[a], ids[b]);
    return this.#cells.framed(byPartition(ids, this.#node.partitions, shift).map((run) => run.sort(compare)));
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
    const [{ windows }, { start, end }] = [this.#cells, at.window];
    const place = firstEndingAfter(sessions, windows, start);
    const session = place < sessions.length ? windows[sessions[place]] : undefined;
    if (!session || session.start >= end)
      return void sessions.splice(place, 0, this.#newCell(key, lookup, value, timestamp, at));
    // If this bridges two sessions, the reducer joins them.
    this.#addTo(sessions[place], value, timestamp, at);
    windows[sessions[place]] = { start: Math.min(session.start, start), end: Math.max(session.end, end) };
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
    cells.timestamps[cell] = combineTimestamps(this.#node.traits.windowing, cells.timestamps[cell], timestamp);
  }

  #remeasure(cell: number, input: unknown): void {
    const growth = Math.min(sizeOf(input), sizeOf(this.#accumulators[cell]) / this.#cells.rows[cell]);
    this.#size.bytes += Math.ceil(growth * REMEASURE_EVERY);
    this.#untilMeasured = REMEASURE_EVERY;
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

function byPartition(ids: string[], partitions: number, shift: number): number[][] {
  const runs = Array.from({ length: partitions }, (): number[] => []);
  for (let cell = 0; cell < ids.length; cell++)
    runs[(partitionOf(ids[cell], partitions) + shift) % partitions].push(cell);
  return runs;
}

function firstEndingAfter(sessions: number[], windows: Window[], time: number): number {
  let low = 0;
  for (let high = sessions.length; low < high;) {
    const middle = (low + high) >>> 1;
    if (windows[sessions[middle]].end > time) high = middle;
    else low = middle + 1;
  }
  return low;
}
