import { v1 } from "@google-cloud/pubsub";
import { describe, expect, onTestFinished, test, type TestContext } from "vitest";
import { pubsubOptions } from "../../core/ports/google/pubsub.ts";
import { systemClock } from "../../core/ports/index.ts";
import { type Message, type Messages, topicPath } from "../../core/ports/messages.ts";
import { LocalQueue } from "../../functions/host/queue.ts";
import { sharedEmulators } from "./emulators.ts";
import { failsAs, portsAt, PROJECT } from "./scratch.ts";

const emulators = sharedEmulators();

interface Subscribed {
  messages: Messages;
  topic: string;
  /** Waits for this many messages. */
  received: (count: number) => Promise<Required<Message>[]>;
}

async function onTheEmulator(context: TestContext): Promise<Subscribed> {
  const { pubsub } = await emulators(context);
  const options = await pubsubOptions({ projectId: PROJECT, endpoint: pubsub });
  const [publisher, subscriber] = [new v1.PublisherClient(options), new v1.SubscriberClient(options)];
  onTestFinished(async () => void (await Promise.all([publisher.close(), subscriber.close()])));
  const topic = `topic-${systemClock.nonce()}`;
  const subscription = `projects/${PROJECT}/subscriptions/${topic}`;
  await publisher.createTopic({ name: topicPath(PROJECT, topic) });
  await subscriber.createSubscription({
    name: subscription,
    topic: topicPath(PROJECT, topic),
    ackDeadlineSeconds: 600,
  });
  const received = async (count: number) => {
    const all: Required<Message>[] = [];
    while (all.length < count) {
      const [{ receivedMessages }] = await subscriber.pull({ subscription, maxMessages: 1000 });
      all.push(...receivedMessages!.map(({ message }) => ({ data: message.data, attributes: message.attributes })));
    }
    return all;
  };
  return { messages: portsAt({ pubsub }).messages, topic, received };
}

async function inProcess(): Promise<Subscribed> {
  const all: Required<Message>[] = [];
  const queue = new LocalQueue({
    clock: systemClock,
    subscribers: () => ["ingest"],
    deliver: async ({ event }) =>
      void (event.type === "message" && all.push({ data: event.data, attributes: event.attributes })),
    concurrency: 1,
    loadPatienceMs: 0,
  });
  return { messages: queue, topic: "topic", received: () => queue.idle().then(() => all) };
}

const text = (data: string) => ({ data: Buffer.from(data) });

describe.each([
  ["in process", inProcess],
  ["Google's client on the emulator", onTheEmulator],
])("messages: %s", (_, open) => {
  test("delivers bytes and attributes unchanged, by a topic's ID or its full name", async (context) => {
    const { messages, topic, received } = await open(context);
    const binary = { data: Buffer.from([0, 255, 10]), attributes: { día: "😀", empty: "" } };
    const bare = { data: Buffer.alloc(0), attributes: { only: "attributes" } };
    await messages.publish(topic, []);
    await messages.publish(topic, [binary]);
    await messages.publish(topicPath(PROJECT, topic), [bare]);
    expect((await received(2)).sort((a, b) => a.data.length - b.data.length)).toEqual([bare, binary]);
  });

  test("takes more messages and more bytes in one call than one request may hold", async (context) => {
    const { messages, topic, received } = await open(context);
    const small = Array.from({ length: 1100 }, (_, i) => `m${i}`);
    const large = ["a", "b", "c"].map((letter) => letter.repeat(3_500_000));
    await messages.publish(topic, [...small, ...large].map(text));
    const summary = (each: string) => `${each.slice(0, 9)} ${each.length}`;
    expect((await received(1103)).map(({ data }) => summary(data.toString())).sort()).toEqual(
      [...small, ...large].map(summary).sort(),
    );
  });

  test("refuses what Pub/Sub would, and sends none of that call", async (context) => {
    const { messages, topic, received } = await open(context);
    const attributeSets = [
      { goog: "x" },
      { ["k".repeat(257)]: "x" },
      { k: "é".repeat(513) },
      Object.fromEntries(Array.from({ length: 101 }, (_, i) => [`k${i}`, ""])),
    ] as Record<string, string>[];
    const refused = [
      text(""),
      { data: Buffer.alloc(10_000_001) },
      ...attributeSets.map((attributes) => ({ ...text("x"), attributes })),
    ];
    for (const message of refused) await failsAs("rejected", messages.publish(topic, [text("before"), message]));
    await messages.publish(topic, [text("after")]);
    expect((await received(1)).map(({ data }) => data.toString())).toEqual(["after"]);
  });
});

test("Google's client names a topic that does not exist", async (context) => {
  const { messages } = await onTheEmulator(context);
  await expect(messages.publish("nowhere", [text("x")])).rejects.toMatchObject({
    kind: "not-found",
    message: expect.stringContaining("nowhere"),
  });
});
