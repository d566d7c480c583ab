import TinyQueue from "tinyqueue";
import type { Part } from "../../base/bag.ts";
import { arrayOfAnything } from "../../base/values.ts";
import type { Objects } from "../../ports/objects.ts";
import { type Block, readEncodedFrames } from "../protocol/blocks.ts";
import { FrameReader } from "./cell-frames.ts";
import type { Cell, Order } from "./cells.ts";

interface Run {
  frames: AsyncGenerator<Buffer, void>;
  /** Breaks ties, so that values keep the order of their runs. */
  rank: number;
  order: Order;
}

interface Cursor {
  run: Run;
  cell: FrameReader;
}

function compareCursors(a: Cursor, b: Cursor): number {
  return a.run.order(a.cell, b.cell) || a.run.rank - b.run.rank;
}

/** Reads many sorted runs as one, holding a single frame of each. */
export class Merger {
  readonly #objects: Objects;
  readonly #order: Order;
  readonly #cursors = new TinyQueue<Cursor>(arrayOfAnything(), compareCursors);
  readonly #opened: Run[] = [];
  /** The run whose frame has been used up. */
  #spent: Run | undefined;

  constructor(objects: Objects, order: Order) {
    this.#objects = objects;
    this.#order = order;
  }

  /** `rank` places this run's cells among others in the same place. */
  add(block: Block, rank: number): Promise<void> {
    const run = { frames: readEncodedFrames(this.#objects, block), rank, order: this.#order };
    this.#opened.push(run);
    return this.#readFrame(run);
  }

  /** The next cell, which holds good until `take`. Undefined at the end, and when it is time to `refill`. */
  peek(): Cell | undefined {
    return this.#spent || this.#cursors.length === 0 ? undefined : this.#cursors.peek()!.cell;
  }

  /** Gives the values of the cell that `peek` gave, and moves past it. */
  take(): Part {
    const cursor = this.#cursors.pop()!;
    const { run, cell } = cursor;
    const values = cell.readValues();
    this.#spent = cell.advance() ? void this.#cursors.push(cursor) : run;
    return values;
  }

  /** Reads a frame if one is needed, and says whether any cell is left. */
  async refill(): Promise<boolean> {
    if (this.#spent) await this.#readFrame(this.#spent);
    this.#spent = undefined;
    return this.#cursors.length > 0;
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.#opened.map(({ frames }) => frames.return()));
  }

  async #readFrame(run: Run): Promise<void> {
    const { value: frame } = await run.frames.next();
    if (frame) this.#cursors.push({ run, cell: new FrameReader(frame) });
  }
}
