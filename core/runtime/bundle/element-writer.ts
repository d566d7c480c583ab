import { SizeMeter } from "../../base/values.ts";
import type { Context } from "../../model/context.ts";
import type { Lane } from "../../plan/plan.ts";
import { fillsByWindow } from "../progress/watermarks.ts";
import { type Block, BlockWriter, FRAME_BYTES } from "../protocol/blocks.ts";
import type { Delivery } from "../protocol/delivery.ts";
import type { Writer } from "../sink.ts";
import { type StoredElement, storedElement, type Task } from "../task.ts";
import type { Bundle } from "./bundle.ts";

/** The most that one task reads of a reshuffle. */
const BLOCK_BYTES = 8 * 1024 * 1024;

/** Stores elements as they are, for a reshuffle's tasks or as a piece of a side input. */
export class ElementWriter implements Writer {
  readonly keepsValues = true;
  readonly #bundle: Bundle;
  readonly #lane: Lane;
  /** Whether something waits for the watermark to pass these elements. */
  readonly #isTimed: boolean;
  readonly #writer: BlockWriter;
  readonly #blocks: Block[] = [];
  readonly #fullFrames: StoredElement[][] = [];
  #frame: StoredElement[] = [];
  #size = new SizeMeter();

  constructor(bundle: Bundle, lane: Lane) {
    this.#bundle = bundle;
    this.#lane = lane;
    this.#isTimed =
      lane.node.role === "view" ? fillsByWindow(lane) : lane !== bundle.lane && lane.views.some(fillsByWindow);
    this.#writer = new BlockWriter(bundle.staging);
  }

  push(value: unknown, at: Context<unknown>): void {
    const element = storedElement(value, at);
    this.#frame.push(element);
    this.#size.add(element);
    if (this.#isTimed) this.#bundle.timestamps.see(at);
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
    const { key: laneKey, node } = this.#lane;
    // A file that gives nothing still takes the place of its earlier version.
    const replacesFile = node.role === "view" && !node.traits.bounded && this.#bundle.origin?.file !== undefined;
    if (this.#blocks.length === 0 && !replacesFile) return [];
    if (node.role === "view") return [{ laneKey, actor: "view", items: this.#blocks }];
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
