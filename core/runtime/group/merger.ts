import TinyQueue from "tinyqueue";
import type { Objects } from "../../ports/objects.ts";
import { type Block, readFrames } from "../protocol/blocks.ts";
import type { Cell } from "./cells.ts";

interface Cursor {
  frames: AsyncGenerator<Cell[], void>;
  frame: Cell[];
  position: number;
  id: string;
  /** Breaks ties, so that values keep the order of their runs. */
  order: number;
}

/** Reads many sorted runs as one, holding a single frame of each. */
export class Merger {
  readonly #objects: Objects;
  readonly #cursors = new TinyQueue<Cursor>([], (a, b) => (a.id === b.id ? a.order - b.order : a.id < b.id ? -1 : 1));
  readonly #opened: Cursor["frames"][] = [];

  constructor(objects: Objects) {
    this.#objects = objects;
  }

  /** `order` places this run's cells among others with the same ID. */
  add(run: Block, order: number): Promise<void> {
    const frames = readFrames<Cell>(this.#objects, run);
    this.#opened.push(frames);
    return this.#refill({ frames, frame: [], position: 0, id: "", order });
  }

  peek(): Cell | undefined {
    const cursor = this.#cursors.peek();
    return cursor?.frame[cursor.position];
  }

  /** Moves past the cell that `peek` gave. It returns a promise, to be awaited, only when a frame must be read. */
  skip(): Promise<void> | undefined {
    const cursor = this.#cursors.pop()!;
    if (++cursor.position === cursor.frame.length) return this.#refill(cursor);
    cursor.id = cursor.frame[cursor.position].id;
    this.#cursors.push(cursor);
    return undefined;
  }

  async close(): Promise<void> {
    await Promise.allSettled(this.#opened.map((frames) => frames.return()));
  }

  async #refill(cursor: Cursor): Promise<void> {
    const { value: frame } = await cursor.frames.next();
    if (frame) this.#cursors.push(Object.assign(cursor, { frame, position: 0, id: frame[0].id }));
  }
}
