import { preview, WeirflowError } from "../../base/errors.ts";
import { partitionOf } from "../../base/hash.ts";
import { canonicalKey } from "../../base/keys.ts";
import { getOrCreate, SizeMeter, sizeOf } from "../../base/values.ts";
import type { Context } from "../../model/context.ts";
import type { Window } from "../../model/windows.ts";
import { type GroupNode, NO_VALUE } from "../../plan/graph.ts";
import type { Lane } from "../../plan/plan.ts";
import type { Bundle } from "../bundle/bundle.ts";
import { type Block, BlockWriter } from "../protocol/blocks.ts";
import type { Delivery } from "../protocol/delivery.ts";
import type { Writer } from "../sink.ts";
import { type Cell, idPrefix, RunWriter } from "./cells.ts";

/** How much is gathered in memory before it is sorted and written. */
const BUFFER_BYTES = 48 * 1024 * 1024;
const CELL_BYTES = 250;
/** Accumulators can grow, so a sample of them is measured again after this many inputs. */
const REMEASURE_EVERY = 4096;

/** Groups a bundle's pairs, combining them where it can, and writes a sorted run for each partition. */
export class ShuffleWriter implements Writer {
  readonly keepsValues = true;
  readonly #bundle: Bundle;
  readonly #lane: Lane<GroupNode>;
  readonly #combineFn: GroupNode["combineFn"];
  readonly #runWriter: RunWriter;
  readonly #runs: Block[][];
  /** By window, and then by canonical key. */
  #windows = new Map<string, Map<string, Cell>>();
  #size = new SizeMeter();
  #untilMeasured = REMEASURE_EVERY;
  #lastWindow: Window | undefined;
  #lastCells = new Map<string, Cell>();

  constructor(bundle: Bundle, lane: Lane<GroupNode>) {
    this.#bundle = bundle;
    this.#lane = lane;
    this.#combineFn = lane.node.combineFn;
    this.#runWriter = new RunWriter(new BlockWriter(bundle.staging));
    this.#runs = Array.from({ length: lane.node.partitions }, () => []);
  }

  push(pair: unknown, at: Context<unknown>): void {
    try {
      if (!Array.isArray(pair) || pair.length !== 2) {
        throw new WeirflowError(
          "bad-row",
          `${preview(pair)} is not a [key, value] pair. Put keyBy or map before this step.`,
        );
      }
      this.#add(pair[0], pair[1], at);
    } catch (error) {
      this.#bundle.reject(this.#lane.node.name, error, pair, at);
    }
  }

  async flush(): Promise<void> {
    if (this.#size.bytes > BUFFER_BYTES) await this.#spill();
  }

  async finish(): Promise<Delivery[]> {
    await this.#spill();
    await this.#runWriter.blocks.close();
    const deliveries = this.#runs.map((items, partition) => ({
      laneKey: this.#lane.key,
      actor: String(partition),
      items,
    }));
    return deliveries.filter(({ items }) => items.length > 0);
  }

  #add(key: unknown, value: unknown, at: Context<unknown>): void {
    const cells = at.window === this.#lastWindow ? this.#lastCells : this.#cellsIn(at.window);
    const id = canonicalKey(key);
    const cell = cells.get(id);
    const combineFn = this.#combineFn;
    if (!cell) {
      const { start, end } = at.window;
      if (value === NO_VALUE)
        return void cells.set(id, { id, key, start, end, timestamp: end - 1, rows: 1, values: [], progress: null });
      const first = combineFn
        ? combineFn.addInput(combineFn.createAccumulator(at as Context), value, at as Context)
        : value;
      cells.set(id, { id, key, start, end, timestamp: end - 1, rows: 1, values: [first], progress: null });
      this.#size.add(first);
      this.#size.bytes += CELL_BYTES + id.length;
    } else if (combineFn) {
      const accumulator = combineFn.addInput(cell.values[0], value, at as Context);
      cell.values[0] = accumulator;
      cell.rows++;
      if (typeof accumulator === "object" && --this.#untilMeasured === 0) {
        this.#untilMeasured = REMEASURE_EVERY;
        this.#size.bytes += Math.min(sizeOf(value), sizeOf(accumulator) / cell.rows) * REMEASURE_EVERY;
      }
    } else {
      cell.values.push(value);
      cell.rows++;
      this.#size.add(value);
    }
    this.#bundle.timestamps.see(at.timestamp);
  }

  #cellsIn(window: Window): Map<string, Cell> {
    this.#lastWindow = window;
    return (this.#lastCells = getOrCreate(
      this.#windows,
      `${window.start}/${window.end}`,
      () => new Map<string, Cell>(),
    ));
  }

  async #spill(): Promise<void> {
    const { partitions, traits } = this.#lane.node;
    const byPartition: Cell[][] = this.#runs.map(() => []);
    for (const cells of this.#windows.values()) {
      let prefix: string | undefined;
      for (const cell of cells.values()) {
        byPartition[partitionOf(cell.id, partitions)].push(cell);
        cell.id = (prefix ??= idPrefix(traits.windowing, cell)) + cell.id;
      }
    }
    this.#windows = new Map();
    this.#lastWindow = undefined;
    this.#size = new SizeMeter();

    for (const [partition, cells] of byPartition.entries()) {
      for (const cell of cells.sort((a, b) => (a.id < b.id ? -1 : a.id > b.id ? 1 : 0))) this.#runWriter.add(cell);
      this.#runWriter.endFrame();
      const run = await this.#runWriter.blocks.endBlock();
      if (run) this.#runs[partition].push(run);
    }
  }
}
