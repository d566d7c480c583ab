import { preview, WeirflowError } from "../../base/errors.ts";
import { encodeJson } from "../../formats/json/encode.ts";
import type { Context } from "../../model/context.ts";
import { known } from "../../model/option-names.ts";
import { checkMessages, type Message, messageBytes } from "../../ports/messages.ts";
import { type Block, BlockWriter, FRAME_BYTES } from "../../runtime/protocol/blocks.ts";
import type { Sink } from "../../runtime/sink.ts";
import { keepInput, mayChangeInput } from "../../runtime/bundle/keep-input.ts";
import { checkTopic } from "./topic.ts";

export const PUBSUB_SINK = "toPubSub";

/** Every message has this attribute, which is the same when a retry publishes the message again. */
export const ID_ATTRIBUTE = "weirflow-id";

/** The last argument of `toPubSub`. */
export interface ToPubSubOptions<T> {
  /** What is sent of an element. By default, all of it. */
  data?: (element: T, context: Context) => unknown;
  /** Each message's attributes, beside `weirflow-id`. By default no others. */
  attributes?: (element: T, context: Context) => Record<string, string>;
}

/** What the sink's actor is told. Each frame of the block fits in one publish request. */
export interface MessagesToPublish {
  topic: string;
  block: Block;
}

/** As long as any real one. */
const SAMPLE_ID = "0".repeat(40);
/** The most that one publish request takes. */
const MAX_FRAME_MESSAGES = 1000;
/** How much is published between two commits, and so at most how much a crash repeats. */
const BLOCK_BYTES = 4 * 1024 * 1024;

/**
 * Publishes each element at least once, after the work that made it has committed. Text and bytes are sent as they are,
 * and anything else as JSON.
 */
export function toPubSub<T>(topic: string, options: ToPubSubOptions<T> = {}): Sink<T, void> {
  known("toPubSub", options);
  return {
    kind: PUBSUB_SINK,
    label: `${PUBSUB_SINK} ${topic}`,
    needs: [{ to: "publish", at: checkTopic(topic, PUBSUB_SINK) }],
    open(bundle, lane) {
      const writer = new BlockWriter(bundle.staging);
      const items: MessagesToPublish[] = [];
      const frames: Message[][] = [[]];
      let frameBytes = 0;
      const endBlock = async (): Promise<void> => {
        const block = await writer.endBlock();
        if (block) items.push({ topic, block });
      };
      const mayChange = mayChangeInput(options.data) || mayChangeInput(options.attributes);
      const writeFrames = async (count: number): Promise<void> => {
        for (const frame of frames.splice(0, count)) {
          writer.addFrame(frame);
          if (writer.blockBytes > BLOCK_BYTES) await endBlock();
        }
      };
      return {
        push(element, at) {
          try {
            // What the callbacks change must reach no other branch, and no dead letter.
            const own = mayChange ? keepInput(element) : element;
            const data = toBytes(options.data ? options.data(own, { ...at } as Context) : own);
            const message = { data, attributes: { ...options.attributes?.(own, { ...at } as Context) } };
            const bytes = checkedSize(topic, message);
            frameBytes += bytes;
            if (frameBytes > FRAME_BYTES || frames.at(-1)!.length === MAX_FRAME_MESSAGES) {
              frames.push([]);
              frameBytes = bytes;
            }
            frames.at(-1)!.push(message);
          } catch (error) {
            bundle.reject(lane.node.name, error, element, at);
          }
        },
        flush: () => writeFrames(frames.length - 1),
        async finish() {
          await writeFrames(frames.length);
          await endBlock();
          await writer.close();
          return items.length > 0 ? [{ laneKey: lane.key, actor: "messages", items }] : [];
        },
      };
    },
    result() {},
  };
}

function toBytes(data: unknown): Uint8Array {
  return Buffer.from(typeof data === "string" || data instanceof Uint8Array ? data : encodeJson(data));
}

/** What Pub/Sub would refuse is set aside here, where it is one row and not a whole batch. */
function checkedSize(topic: string, { data, attributes }: Required<Message>): number {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "string") continue;
    throw new WeirflowError("bad-row", `The attribute ${preview(name)} is ${preview(value)}. Make it a string.`);
  }
  const asSent = { data, attributes: { ...attributes, [ID_ATTRIBUTE]: SAMPLE_ID } };
  checkMessages(topic, [asSent]);
  return messageBytes(asSent);
}
