import { SizeMeter } from "../../base/values.ts";
import type { Context } from "../../model/context.ts";
import type { Lane } from "../../plan/plan.ts";
import { type Block, BlockWriter, FRAME_BYTES } from "../protocol/blocks.ts";
import type { Delivery } from "../protocol/delivery.ts";
import type { Staging } from "../protocol/staging.ts";
import type { Writer } from "../sink.ts";
import { type StoredElement, storedElement, type Task } from "../task.ts";

/** The most that one task reads of a reshuffle. */
const BLOCK_BYTES = 8 * 1024 * 1024;

/** Stores elements as they are, for a reshuffle's tasks or as a piece of a side input. */
export class ElementWriter implements Writer {
  readonly keepsValues = true;
  readonly #lane: Lane;
  readonly #writer: BlockWriter;
  readonly #blocks: Block[] = [];
  readonly #fullFrames: StoredElement[][] = [];
  #frame: StoredElement[] = [];
  #size = new SizeMeter();

  constructor(staging: Staging, lane: Lane) {
    this.#lane = lane;
    this.#writer = new BlockWriter(staging);
  }

  push(value: unknown, at: Context<unknown>): void {
    const element = storedElement(value, at);
    this.#frame.push(element);
    this.#size.add(element);
    if (this.#size.bytes > FRAME_BYTES) this.#endFrame();
  }

  async flush(): Promise<void> {
    for (const frame of this.#fullFrames.splice(0)) {
      this.#writer.addFrame(frame);
      if (this.#writer.blockBytes > BLOCK_BYTES) await this.#endBlock();
    }
    await this.#writer.flush();
  }

  async finish(): Promise<Delivery[]> {
    this.#endFrame();
    await this.flush();
    await this.#endBlock();
    await this.#writer.close();
    if (this.#blocks.length === 0) return [];
    const laneKey = this.#lane.key;
    if (this.#lane.node.role === "view") return [{ laneKey, actor: "view", items: this.#blocks }];
    return [{ laneKey, items: this.#blocks.map((block): Task => ({ type: "elements", block })) }];
  }

  #endFrame(): void {
    this.#fullFrames.push(this.#frame);
    this.#frame = [];
    this.#size = new SizeMeter();
  }

  async #endBlock(): Promise<void> {
    const block = await this.#writer.endBlock();
    if (block) this.#blocks.push(block);
  }
}
