import { WeirflowError } from "../../base/errors.ts";
import { copyOf } from "../../base/values.ts";
import type { Destination, Destinations } from "../destinations/destinations.ts";
import { encoderFor } from "../rows/row-encoder.ts";
import { type RowReceiver, RowRouter } from "../destinations/row-router.ts";
import type { Context } from "../../model/context.ts";
import type { SinkNode } from "../../plan/graph.ts";
import type { Lane } from "../../plan/plan.ts";
import type { Bundle } from "../../runtime/bundle/bundle.ts";
import { BlockWriter, FRAME_BYTES } from "../../runtime/protocol/blocks.ts";
import type { Delivery } from "../../runtime/protocol/delivery.ts";
import type { Writer } from "../../runtime/sink.ts";
import { REFUSED_ROWS, type StagedRow, streamDelivery, type StreamTarget } from "./stream-items.ts";

/** BigQuery takes 10 MB in a request, and some of that goes on what surrounds the row. */
const MAX_ROW_BYTES = 9_000_000;
const BUFFER_LENGTH = 8 * 1024 * 1024;

/** Checks a bundle's rows and stages them by table. Only rows that have been committed are sent, so a retry sends the same. */
export class StreamWriter implements Writer {
  readonly #laneKey: string;
  readonly #router: RowRouter;
  readonly #blocks: BlockWriter;
  readonly #buffers = new Map<StreamTarget, StagedRow[]>();
  readonly #deliveries: Delivery[] = [];
  #bufferedLength = 0;

  constructor(
    destinations: Destinations,
    targetOf: (destination: Destination) => StreamTarget,
    bundle: Bundle,
    lane: Lane<SinkNode>,
  ) {
    const keepsElements = bundle.hasConsumers(lane.node, REFUSED_ROWS);
    this.#laneKey = lane.key;
    this.#blocks = new BlockWriter(bundle.staging);
    this.#router = new RowRouter(destinations, bundle, lane.node, (destination) =>
      this.#open(targetOf(destination), keepsElements),
    );
  }

  push(element: unknown, at: Context<unknown>): void {
    this.#router.push(element, at);
  }

  async flush(): Promise<void> {
    await this.#router.flush();
    if (this.#bufferedLength > BUFFER_LENGTH) await this.#stage();
  }

  async finish(): Promise<Delivery[]> {
    await this.#router.flush();
    await this.#stage();
    await this.#blocks.close();
    return this.#deliveries;
  }

  #open(target: StreamTarget, keepsElements: boolean): RowReceiver {
    const encode = encoderFor(target.schema.fields);
    const buffer: StagedRow[] = [];
    this.#buffers.set(target, buffer);
    return (row, { line }, element) => {
      const json = encode(row);
      if (json.length > MAX_ROW_BYTES / 3 && Buffer.byteLength(json) > MAX_ROW_BYTES) {
        throw new WeirflowError(
          "bad-row",
          'The row is larger than 9 MB, which is too much to stream. Use method: "FILE_LOADS".',
        );
      }
      buffer.push(keepsElements ? { json, line, element: copyOf(element) } : { json, line });
      this.#bufferedLength += json.length;
    };
  }

  async #stage(): Promise<void> {
    for (const [target, buffer] of this.#buffers) {
      const rows = buffer.length;
      if (rows === 0) continue;
      for (let from = 0, to = 0; from < rows; from = to) {
        for (let length = 0; to < rows && length < FRAME_BYTES; to++) length += buffer[to].json.length;
        this.#blocks.addFrame(buffer.slice(from, to));
      }
      buffer.length = 0;
      this.#deliveries.push(streamDelivery(this.#laneKey, { target, block: await this.#blocks.endBlock(), rows }));
    }
    this.#bufferedLength = 0;
  }
}
