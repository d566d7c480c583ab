import { digest } from "../../core/base/hash.ts";
import type { Message } from "../../core/ports/messages.ts";
import type { Actor } from "../../core/runtime/protocol/actor.ts";
import { blockBytes, readFrames } from "../../core/runtime/protocol/blocks.ts";
import { ID_ATTRIBUTE, type MessagesToPublish } from "../../core/io/pubsub/to-pubsub.ts";

/** Blocks that have left the inbox and are still to be published, each with the start of its messages' IDs. */
type Outbox = (MessagesToPublish & { idPrefix: string })[];

const INBOX_LIMIT = 100;
const STEP_BYTES = 1024 * 1024;

/** Publishes what `toPubSub` has staged. A step that is run again publishes the same messages under the same IDs. */
export const publishMessagesActor: Actor<Outbox, MessagesToPublish> = {
  async step(before, turn) {
    const { objects, messages } = turn.attempt.runtime;
    const taken = before ? [] : await turn.inbox(INBOX_LIMIT);
    const outbox = [
      ...(before ?? []),
      ...taken.flatMap(({ id, data }) => data.map((item, i) => ({ ...item, idPrefix: digest(`${id} ${i}`) }))),
    ];
    let rowsWritten = 0;
    for (let bytes = 0; outbox.length > 0 && bytes < STEP_BYTES;) {
      const { topic, block, idPrefix } = outbox.shift()!;
      let index = 0;
      for await (const frame of readFrames<Required<Message>>(objects, block)) {
        for (const { attributes } of frame) attributes[ID_ATTRIBUTE] = `${idPrefix}-${index++}`;
        await messages.publish(topic, frame);
      }
      bytes += blockBytes(block);
      rowsWritten += index;
    }
    return { state: outbox.length > 0 ? outbox : undefined, taken, counts: { rowsWritten }, next: "now" };
  },
};
