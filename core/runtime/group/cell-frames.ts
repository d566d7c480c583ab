// How a run's cells are laid out in its frames. A stored format.
import { serialize } from "node:v8";
import { type Column, NO_VALUES } from "../../base/columns/column.ts";
import { type ColumnReader, readerOf, readMany } from "../../base/columns/read-column.ts";
import { toColumn } from "../../base/columns/to-column.ts";
import { deserialize } from "../../base/deserialize.ts";
import { isKeyItself } from "../../base/keys.ts";
import { arrayOfAnything } from "../../base/values.ts";
import type { Window } from "../../model/windows.ts";
import type { Cell } from "./cells.ts";

interface Frame {
  ids: Column;
  /** Only those that differ from their IDs. */
  keys: Column;
  progress: Column;
  /** For each cell: its window's start and end, its timestamp, its rows, and how many values it has. */
  numbers: Float64Array;
  values: Column;
}

const NUMBERS_PER_CELL = 5;

/** Cells, each at one index of all these. */
export interface CellFields {
  ids: string[];
  keys: unknown[];
  windows: Window[];
  timestamps: number[];
  rows: number[];
  /** Empty for new input. */
  progress: unknown[];
}

/** Gathers the cells of one frame. */
export class FrameBuilder {
  readonly #ids = arrayOfAnything<string>();
  readonly #keys = arrayOfAnything();
  readonly #progress = arrayOfAnything();
  readonly #numbers: number[] = [];

  /** A cell whose values are divided between frames shows its rows in the first alone. */
  add(cells: CellFields, index: number, isFirstPart: boolean, valueCount: number): void {
    const id = cells.ids[index];
    const { start, end } = cells.windows[index];
    this.#ids.push(id);
    if (!isKeyItself(id)) this.#keys.push(cells.keys[index]);
    if (index < cells.progress.length) this.#progress.push(cells.progress[index]);
    this.#numbers.push(start, end, cells.timestamps[index], isFirstPart ? cells.rows[index] : 0, valueCount);
  }

  encode(values: Column): Buffer {
    const [ids, keys] = [toColumn(this.#ids), toColumn(this.#keys)];
    const progress = this.#progress.length > 0 ? toColumn(this.#progress) : NO_VALUES;
    return serialize({ ids, keys, progress, numbers: new Float64Array(this.#numbers), values } satisfies Frame);
  }
}

/** Stands for each cell of a frame in turn, starting with the first. */
export class FrameReader implements Cell {
  id = "";
  key: unknown = null;
  start = NaN;
  end = NaN;
  timestamp = NaN;
  rows = NaN;
  progress: unknown = null;
  readonly #numbers: Float64Array;
  readonly #nextId: ColumnReader;
  readonly #nextKey: ColumnReader;
  readonly #nextProgress: ColumnReader;
  readonly #nextValue: ColumnReader;
  #at = -NUMBERS_PER_CELL;

  constructor(encoded: Buffer) {
    const { ids, keys, progress, numbers, values } = deserialize(encoded) as Frame;
    this.#numbers = numbers;
    this.#nextId = readerOf(ids);
    this.#nextKey = readerOf(keys);
    this.#nextProgress = readerOf(progress);
    this.#nextValue = readerOf(values);
    this.advance();
  }

  /** Call it once for each cell. */
  readValues(): unknown[] {
    return readMany(this.#nextValue, this.#numbers[this.#at + 4]);
  }

  /** False at the end of the frame. */
  advance(): boolean {
    const numbers = this.#numbers;
    const at = (this.#at += NUMBERS_PER_CELL);
    if (at === numbers.length) return false;
    this.id = this.#nextId() as string;
    this.key = isKeyItself(this.id) ? this.id : this.#nextKey();
    this.progress = this.#nextProgress();
    this.start = numbers[at];
    this.end = numbers[at + 1];
    this.timestamp = numbers[at + 2];
    this.rows = numbers[at + 3];
    return true;
  }
}
