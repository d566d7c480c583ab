import type { Cutter } from "../../base/columns/rearrange.ts";
import { FRAME_BYTES } from "../protocol/blocks.ts";
import { encodeFrame, NUMBERS_PER_CELL, ROWS, VALUE_COUNT } from "./cell-frames.ts";

/** A cell of more than this has frames to itself. */
const LARGE_CELL_BYTES = FRAME_BYTES / 8;
/** What a cell adds to a frame, beside its ID. */
const FRAMED_CELL_BYTES = 50;

/** Cells and their values, in the order of their runs. */
export interface OrderedCells {
  ids: Cutter;
  keys: Cutter;
  progress: Cutter;
  values: Cutter;
  numbers: Float64Array;
  idLengths: Uint32Array;
  /** For each value, and for their end, the bytes of all that come before. */
  valueOffsets: Uint32Array;
}

/** Cuts runs into frames of bounded size. */
export class Framer {
  readonly #cells: OrderedCells;
  #nextCell = 0;
  #nextValue = 0;

  constructor(cells: OrderedCells) {
    this.#cells = cells;
  }

  /** The encoded frames of the next so many cells. */
  *framesOf(cellCount: number): Generator<Buffer> {
    const { ids, keys, progress, values, numbers } = this.#cells;
    for (const end = this.#nextCell + cellCount; this.#nextCell < end;) {
      const [first, firstValue] = [this.#nextCell, this.#nextValue];
      this.#passSmallCells(end);
      const isLarge = this.#nextCell === first;
      if (isLarge) this.#nextCell++;
      const count = this.#nextCell - first;
      const own = numbers.subarray(NUMBERS_PER_CELL * first, NUMBERS_PER_CELL * this.#nextCell);
      const frame = { ids: ids(count), keys: keys(count), progress: progress(count), numbers: own };
      if (!isLarge) yield encodeFrame({ ...frame, values: values(this.#nextValue - firstValue) });
      else {
        for (const valueCount of this.#passInParts(own[VALUE_COUNT])) {
          own[VALUE_COUNT] = valueCount;
          yield encodeFrame({ ...frame, values: values(valueCount) });
          // A cell that is divided between frames shows its rows in the first alone.
          own[ROWS] = 0;
        }
      }
    }
  }

  /** Goes on until a frame is full, or a cell is large. */
  #passSmallCells(end: number): void {
    const { numbers, idLengths, valueOffsets } = this.#cells;
    for (let bytes = 0; bytes < FRAME_BYTES && this.#nextCell < end; this.#nextCell++) {
      const after = this.#nextValue + numbers[NUMBERS_PER_CELL * this.#nextCell + VALUE_COUNT];
      const valueBytes = valueOffsets[after] - valueOffsets[this.#nextValue];
      if (valueBytes > LARGE_CELL_BYTES) return;
      bytes += FRAMED_CELL_BYTES + 2 * idLengths[this.#nextCell] + valueBytes;
      this.#nextValue = after;
    }
  }

  /** Passes so many values, and gives how many of them go in each frame. */
  *#passInParts(valueCount: number): Generator<number> {
    const { valueOffsets } = this.#cells;
    for (const end = this.#nextValue + valueCount; this.#nextValue < end;) {
      const first = this.#nextValue;
      this.#nextValue = firstFrom(valueOffsets, first, end, valueOffsets[first] + FRAME_BYTES);
      yield this.#nextValue - first;
    }
  }
}

function firstFrom(offsets: Uint32Array, start: number, end: number, least: number): number {
  while (start < end && offsets[start] < least) start++;
  return start;
}
