import { canonicalKey } from "../../base/keys.ts";
import { getOrCreate, SizeMeter, sizeOf } from "../../base/values.ts";
import type { Context } from "../../model/context.ts";
import { mergesOf, type Window } from "../../model/windows.ts";
import { type GroupNode, NO_VALUE } from "../../plan/graph.ts";
import { type Cell, combineTimestamps } from "./cells.ts";

const CELL_BYTES = 250;
const WINDOW_BYTES = 400;
/** Accumulators can grow, so a sample of them is measured again after this many inputs. */
const REMEASURE_EVERY = 4096;

/** By the key if that is a number, and otherwise by its canonical text. */
type ByKey<T> = Map<string | number, T>;

/** Pairs gathered in memory by key and window, and combined if they can be. Each cell's `id` is its key's alone. */
export class CellBuffer {
  readonly cells: Cell[] = [];
  readonly #node: GroupNode;
  readonly #size = new SizeMeter();
  /** By the window's end, and then its start. */
  readonly #windows = new Map<number, Map<number, ByKey<Cell>>>();
  /** For windows that merge where they overlap: each key's cells, by their start. */
  readonly #sessions: ByKey<Cell[]> | undefined;
  #lastWindow: Window | undefined;
  #lastCells: ByKey<Cell> = new Map();
  #untilMeasured = REMEASURE_EVERY;

  constructor(node: GroupNode) {
    this.#node = node;
    this.#sessions = mergesOf(node.traits.windowing) === true ? new Map() : undefined;
  }

  get bytes(): number {
    return this.#size.bytes;
  }

  /** `timestamp` is what this pair offers as its pane's time. If it throws, nothing has been added. */
  add(key: unknown, value: unknown, timestamp: number, at: Context): void {
    const lookup = typeof key === "number" ? key : canonicalKey(key);
    const { window } = at;
    if (!this.#sessions) {
      const cells = window === this.#lastWindow ? this.#lastCells : this.#cellsIn(window);
      const cell = cells.get(lookup);
      if (cell) this.#addTo(cell, value, timestamp, at);
      else cells.set(lookup, this.#newCell(key, lookup, value, timestamp, at));
      return;
    }
    const sessions = getOrCreate(this.#sessions, lookup, () => []);
    const index = firstEndingAfter(sessions, window.start);
    const cell = sessions[index] as Cell | undefined;
    if (!cell || cell.start >= window.end) {
      return void sessions.splice(index, 0, this.#newCell(key, lookup, value, timestamp, at));
    }
    // If this bridges two sessions, the reducer joins them.
    this.#addTo(cell, value, timestamp, at);
    cell.start = Math.min(cell.start, window.start);
    cell.end = Math.max(cell.end, window.end);
  }

  #newCell(key: unknown, lookup: string | number, value: unknown, timestamp: number, at: Context): Cell {
    const { combineFn } = this.#node;
    const id = typeof lookup === "string" ? lookup : canonicalKey(key);
    const values =
      value === NO_VALUE ? [] : [combineFn ? combineFn.addInput(combineFn.createAccumulator(at), value, at) : value];
    const { start, end } = at.window;
    const cell = { id, key, start, end, timestamp, rows: values.length, values, progress: null };
    this.cells.push(cell);
    this.#size.add(values[0]);
    this.#size.bytes += CELL_BYTES + id.length;
    return cell;
  }

  #addTo(cell: Cell, value: unknown, timestamp: number, at: Context): void {
    const { combineFn, traits } = this.#node;
    if (combineFn) {
      const accumulator = combineFn.addInput(cell.values[0], value, at);
      cell.values[0] = accumulator;
      if (typeof accumulator !== "number" && --this.#untilMeasured === 0) {
        this.#untilMeasured = REMEASURE_EVERY;
        this.#size.bytes += Math.min(sizeOf(value), sizeOf(accumulator) / cell.rows) * REMEASURE_EVERY;
      }
    } else {
      cell.values.push(value);
      this.#size.add(value);
    }
    cell.rows++;
    if (!Number.isNaN(timestamp)) cell.timestamp = combineTimestamps(traits.windowing, cell.timestamp, timestamp);
  }

  #cellsIn(window: Window): ByKey<Cell> {
    let byStart = this.#windows.get(window.end);
    if (!byStart) this.#windows.set(window.end, (byStart = new Map<number, ByKey<Cell>>()));
    let cells = byStart.get(window.start);
    if (!cells) {
      byStart.set(window.start, (cells = new Map<string | number, Cell>()));
      this.#size.bytes += WINDOW_BYTES;
    }
    this.#lastWindow = window;
    return (this.#lastCells = cells);
  }
}

function firstEndingAfter(sessions: Cell[], time: number): number {
  let low = 0;
  for (let high = sessions.length; low < high;) {
    const middle = (low + high) >>> 1;
    if (sessions[middle].end > time) high = middle;
    else low = middle + 1;
  }
  return low;
}
