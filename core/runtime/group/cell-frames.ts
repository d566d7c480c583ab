// How a run's cells are laid out in its frames. A stored format.
import { serialize } from "node:v8";
import type { Part } from "../../base/bag.ts";
import type { Column } from "../../base/columns/column.ts";
import { type ColumnReader, readerOf, readMany } from "../../base/columns/read-column.ts";
import { deserialize } from "../../base/deserialize.ts";
import { isKeyItself } from "../../base/keys.ts";
import type { Cell } from "./cells.ts";

export interface Frame {
  ids: Column;
  /** Null where it is the ID itself. */
  keys: Column;
  progress: Column;
  numbers: Float64Array;
  values: Column;
}

/** A cell's numbers: its window, its timestamp, its rows, and how many values it has. */
export const START = 0;
export const END = 1;
export const TIMESTAMP = 2;
export const ROWS = 3;
export const VALUE_COUNT = 4;
export const NUMBERS_PER_CELL = 5;

export function encodeFrame(frame: Frame): Buffer {
  return serialize(frame);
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
  readonly #values: Column;
  #at = -NUMBERS_PER_CELL;

  constructor(encoded: Buffer) {
    const { ids, keys, progress, numbers, values } = deserialize(encoded) as Frame;
    this.#numbers = numbers;
    this.#nextId = readerOf(ids);
    this.#nextKey = readerOf(keys);
    this.#nextProgress = readerOf(progress);
    this.#nextValue = readerOf(values);
    this.#values = values;
    this.advance();
  }

  /** Call it once for each cell. One that has the frame to itself gives its column, as it may be part of a huge key. */
  readValues(): Part {
    if (this.#numbers.length === NUMBERS_PER_CELL) return this.#values;
    return readMany(this.#nextValue, this.#numbers[this.#at + VALUE_COUNT]);
  }

  /** False at the end of the frame. */
  advance(): boolean {
    const numbers = this.#numbers;
    const at = (this.#at += NUMBERS_PER_CELL);
    if (at === numbers.length) return false;
    const key = this.#nextKey();
    this.id = this.#nextId() as string;
    this.key = isKeyItself(this.id) ? this.id : key;
    this.progress = this.#nextProgress();
    this.start = numbers[at + START];
    this.end = numbers[at + END];
    this.timestamp = numbers[at + TIMESTAMP];
    this.rows = numbers[at + ROWS];
    return true;
  }
}
