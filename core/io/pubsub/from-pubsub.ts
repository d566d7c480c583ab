import { digest } from "../../base/hash.ts";
import { type Duration, toMilliseconds } from "../../base/time.ts";
import { known } from "../../model/option-names.ts";
import { offsetRangeTracker } from "../../model/splittable.ts";
import { readRecord } from "../../runtime/protocol/records.ts";
import type { Admission, Source, SourcePlace } from "../../runtime/source.ts";
import { checkTopic } from "./topic.ts";

/** An element of `fromPubSub`. */
export interface PubSubMessage {
  /** Pub/Sub's message ID. */
  id: string;
  /** The bytes as they were published. */
  data: Uint8Array;
  /** `data` as UTF-8. */
  text: string;
  /** Empty if it has none. */
  attributes: Record<string, string>;
  /** Milliseconds since 1970. It is also the element's event time, until `withTimestamps` sets another. */
  publishedAt: number;
}

/** The last argument of `fromPubSub`. */
export interface FromPubSubOptions {
  /** For how long a repeat of a message is dropped. Default 7 days, which is how long a subscription keeps one. */
  dropRepeatsFor?: Duration;
  /** An attribute that tells repeats, for a publisher that may send a message twice. By default the message ID does. */
  idAttribute?: string;
  /** How far the watermark trails the event times that have been seen. Default 5 minutes. */
  watermarkDelay?: Duration;
}

export type ReceivedMessage = Omit<PubSubMessage, "text">;

export interface PubSubSource extends Source<PubSubMessage, ReceivedMessage> {
  readonly topic: string;
  /** Gives nothing to read for a repeat. */
  admit(place: SourcePlace, message: ReceivedMessage): Promise<Admission<ReceivedMessage>>;
}

export function isSubscribed(source: Source): source is PubSubSource {
  return "topic" in source;
}

/** Each message that is published to `topic`, once. */
export function fromPubSub(topic: string, options: FromPubSubOptions = {}): PubSubSource {
  const { idAttribute, dropRepeatsFor = "7d", watermarkDelay = "5m" } = known("fromPubSub", options);
  const rememberMs = toMilliseconds(dropRepeatsFor, "dropRepeatsFor");
  return {
    name: "fromPubSub",
    label: `fromPubSub ${topic}`,
    topic: checkTopic(topic, "fromPubSub"),
    needs: [{ to: "subscribe", at: topic }],
    bounded: false,
    fingerprint: "fromPubSub",
    watermarkDelayMs: toMilliseconds(watermarkDelay, "watermarkDelay"),
    enumerate: async () => ({ seeds: [] }),
    async admit({ runtime: { documents, clock }, lane }, message) {
      const own = Object.entries(message.attributes).find(([name]) => name === idAttribute);
      const id = digest(JSON.stringify([lane.key, topic, own ?? message.id]), 32);
      const seen = await readRecord<{ until: number }>(documents, "seen", id);
      // Firestore deletes an expired record only some time later.
      if (seen.value && clock.now() < seen.value.until) return { seeds: [] };
      const until = clock.now() + rememberMs;
      const seeds = [{ element: message, landedAt: message.publishedAt }];
      return { seeds, writes: [seen.replace({ until }, { expiresAt: until })] };
    },
    reader: {
      initialRestriction: () => ({ start: 0, end: 1 }),
      createTracker: offsetRangeTracker,
      async process(message, process) {
        if (await process.tryClaim(0)) process.emit({ ...message, text: new TextDecoder().decode(message.data) });
      },
    },
  };
}
