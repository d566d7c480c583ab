import { SizeMeter } from "../../base/values.ts";
import { type BlockWriter, FRAME_BYTES } from "../protocol/blocks.ts";
import { CellColumns } from "./cell-columns.ts";
import type { Cell } from "./cells.ts";

const CELL_BYTES = 160;

/** Writes cells that come in order. */
export class RunWriter {
  readonly blocks: BlockWriter;
  #cells = new CellColumns();
  #size = new SizeMeter();

  constructor(blocks: BlockWriter) {
    this.blocks = blocks;
  }

  add(cell: Cell, values: Iterable<unknown>): void {
    let index = this.#begin(cell, cell.rows);
    for (const value of values) {
      if (this.#size.bytes >= FRAME_BYTES) index = this.#begin(cell, 0);
      this.#cells.addValue(index, value);
      this.#size.add(value);
    }
  }

  endFrame(): void {
    const framer = this.#cells.framer(({ lengths }) => lengths.map((_, cell) => cell));
    for (const frame of framer.framesOf(this.#cells.ids.length)) this.blocks.addEncodedFrame(frame);
    this.#cells = new CellColumns();
    this.#size = new SizeMeter();
  }

  #begin({ id, key, start, end, timestamp, progress }: Cell, rows: number): number {
    if (this.#size.bytes >= FRAME_BYTES) this.endFrame();
    this.#size.bytes += CELL_BYTES + 2 * id.length;
    this.#cells.progress.push(progress);
    return this.#cells.add(id, key, { start, end }, timestamp, rows);
  }
}
