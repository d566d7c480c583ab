import { partitionOf } from "../../base/hash.ts";
import { END_OF_TIME, START_OF_TIME } from "../../base/time.ts";
import type { Context } from "../../model/context.ts";
import { asPair } from "../../model/transforms/group.ts";
import { expiryOf, isGlobal, type Windowing } from "../../model/windows.ts";
import type { GroupNode } from "../../plan/graph.ts";
import type { Lane } from "../../plan/plan.ts";
import type { Bundle } from "../bundle/bundle.ts";
import { watermarkReached } from "../progress/watermarks.ts";
import { type Block, BlockWriter } from "../protocol/blocks.ts";
import type { Delivery } from "../protocol/delivery.ts";
import type { Writer } from "../sink.ts";
import { CellBuffer } from "./cell-buffer.ts";
import { END_OF_WINDOW } from "./cells.ts";
import { tooLateFor } from "./panes.ts";

/** How much is gathered in memory before it is sorted and written. */
const BUFFER_BYTES = 48 * 1024 * 1024;

/** Groups a bundle's pairs, combining them where it can, and writes a sorted run for each partition. */
export class ShuffleWriter implements Writer {
  readonly keepsValues = true;
  readonly #bundle: Bundle;
  readonly #lane: Lane<GroupNode>;
  readonly #windowing: Windowing;
  readonly #blocks: BlockWriter;
  readonly #runs: Block[][];
  /** Whether an element's own time makes any difference here. */
  readonly #readsTime: boolean;
  /** With fan-out, how far this bundle moves each key from its own partition. */
  readonly #shift: number;
  #buffer: CellBuffer;
  /** At first only a guess, which the real watermark seldom exceeds. */
  #watermark: number;
  /** Elements behind that guess, which wait for the real watermark to be read. Undefined once it has been. */
  #doubtful: { pair: unknown; at: Context<unknown> }[] | undefined = [];

  constructor(bundle: Bundle, lane: Lane<GroupNode>) {
    const { traits, partitions, fanOut } = lane.node;
    this.#bundle = bundle;
    this.#lane = lane;
    this.#windowing = traits.windowing;
    this.#buffer = new CellBuffer(lane.node);
    this.#blocks = new BlockWriter(bundle.staging);
    this.#runs = Array.from({ length: partitions }, () => []);
    this.#readsTime =
      traits.windowing.timestampCombiner !== "endOfWindow" || (!traits.bounded && !isGlobal(traits.windowing));
    this.#shift = fanOut ? partitionOf(bundle.runtime.clock.nonce(), fanOut) : 0;
    // Work that holds nothing or everything, such as a replay or a backfill, says nothing of the watermark.
    const { hold = START_OF_TIME } = bundle;
    this.#watermark = traits.bounded ? START_OF_TIME : hold > START_OF_TIME ? hold : END_OF_TIME;
  }

  push(pair: unknown, at: Context<unknown>): void {
    try {
      const keyed = asPair(pair);
      let timestamp = END_OF_WINDOW;
      if (this.#readsTime) {
        const isExpired = expiryOf(this.#windowing, at.window) <= this.#watermark;
        timestamp = this.#paneTimeOf(at);
        if (isExpired || timestamp < this.#watermark) {
          if (this.#doubtful) return void this.#doubtful.push({ pair, at: { ...at } });
          if (isExpired) return this.#bundle.reject(this.#lane.node.name, tooLateFor(at.window), pair, at);
          timestamp = END_OF_WINDOW;
        }
      }
      this.#buffer.add(keyed[0], keyed[1], timestamp, at as Context);
      if (!this.#lane.node.traits.bounded) this.#bundle.timestamps.see(at);
    } catch (error) {
      this.#bundle.reject(this.#lane.node.name, error, pair, at);
    }
  }

  async flush(): Promise<void> {
    if (this.#doubtful?.length) {
      this.#watermark = await watermarkReached(this.#bundle.runtime, this.#bundle.scope, this.#lane);
      const doubtful = this.#doubtful;
      this.#doubtful = undefined;
      for (const { pair, at } of doubtful) this.push(pair, at);
    }
    this.#buffer.pack();
    if (this.#buffer.bytes > BUFFER_BYTES) await this.#spill();
  }

  async finish(): Promise<Delivery[]> {
    await this.flush();
    await this.#spill();
    await this.#blocks.close();
    const laneKey = this.#lane.key;
    const deliveries = this.#runs.map((items, partition) => ({ laneKey, actor: String(partition), items }));
    return deliveries.filter(({ items }) => items.length > 0);
  }

  #paneTimeOf({ timestamp, window }: Context<unknown>): number {
    const { timestampCombiner, windowFn } = this.#windowing;
    if (timestampCombiner === "endOfWindow") return END_OF_WINDOW;
    return (timestampCombiner === "earliestTransformed" ? windowFn.outputTime?.(timestamp, window) : null) ?? timestamp;
  }

  async #spill(): Promise<void> {
    const runs = this.#buffer.runs(this.#shift);
    this.#buffer = new CellBuffer(this.#lane.node);
    for (const [partition, frames] of runs.entries()) {
      for (const frame of frames) {
        this.#blocks.addEncodedFrame(frame);
        await this.#blocks.flush();
      }
      const run = await this.#blocks.endBlock();
      if (run) this.#runs[partition].push(run);
    }
  }
}
