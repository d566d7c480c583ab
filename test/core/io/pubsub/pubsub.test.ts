import { expect, test } from "vitest";
import { combiners, fixedWindows, fromPubSub, type FromPubSubOptions, pipeline, toPubSub } from "weirflow";
import { ServiceError } from "../../../../core/ports/service-error.ts";
import { invoke } from "../../../../functions/dispatch.ts";
import { world } from "../../../support/world.ts";
import { keep, keptIn, range, valuesIn } from "../../../support/collections.ts";

function subscriber(options?: FromPubSubOptions) {
  const w = world();
  const deployed = w.deploy(pipeline("texts", (p) => keep(p.read(fromPubSub("events", options)).map((m) => m.text))));
  const take = keptIn<string>(w);
  const deliver = (id: string, text: string, attributes = {}, topic = "projects/local/topics/events") =>
    invoke(deployed.runtime, "ingest", {
      type: "message",
      topic,
      id,
      data: Buffer.from(text),
      attributes,
      publishedAt: 5,
    });
  return { w, deliver, received: async () => (await deployed.pass(0), take()) };
}

test("a message that is delivered again is dropped for the stated period, even when both come at once", async () => {
  const { w, deliver, received } = subscriber({ dropRepeatsFor: "1h" });
  await Promise.all([deliver("1", "é"), deliver("1", "é"), deliver("2", "é"), deliver("3", "other", {}, "elsewhere")]);
  expect(await received()).toMatchObject(range(2).map(() => ({ value: "é", timestamp: 5 })));
  const [record] = await w.documents.list({ collection: "seen", by: "id", prefix: "", limit: 1 });
  expect(record.fields.expiresAt).toBe(w.clock.now() + 3_600_000);
  w.clock.advance(3_599_000);
  await deliver("1", "é");
  expect(await received()).toEqual([]);
  w.clock.advance(1000);
  await deliver("1", "é");
  expect(await received()).toHaveLength(1);
});

test("an attribute can tell repeats in place of the message ID", async () => {
  const { deliver, received } = subscriber({ idAttribute: "order" });
  await deliver("1", "first", { order: "2" });
  await deliver("9", "repeat", { order: "2" });
  await deliver("2", "has none");
  expect(valuesIn(await received())).toEqual(["first", "has none"]);
});

test("a message too large for a document comes through once, and leaves nothing staged", async () => {
  const { w, deliver, received } = subscriber();
  const text = "x".repeat(2_000_000);
  await deliver("1", text);
  await deliver("1", text);
  expect((await received()).map(({ value }) => value.length)).toEqual([text.length]);
  expect(await w.texts("gs://weirflow-staging/")).toEqual([]);
});

test("messages are windowed by when they were published, and the results published in turn", async () => {
  const w = world();
  const deployed = w.deploy(
    pipeline("relay", (p) => {
      p.read(fromPubSub("clicks", { watermarkDelay: "1m" }))
        .windowInto(fixedWindows("1h"))
        .combineGlobally(combiners.count, { withoutDefaults: true })
        .map((count) => ({ count: BigInt(count) }))
        .write(toPubSub("totals", { attributes: (_, { pane }) => ({ timing: pane.timing }) }));
      keep(p.read(fromPubSub("totals")).map(({ text, attributes }) => [text, attributes.timing]));
    }),
  );
  expect(deployed.runtime.plan).toMatchObject({ subscribedTopics: ["clicks", "totals"], publishedTopics: ["totals"] });
  await deployed.runtime.messages.publish(
    "clicks",
    range(3).map(() => ({ data: Buffer.from("click") })),
  );
  await deployed.pass(0);
  await deployed.pass(64 * 60_000);
  expect(valuesIn(await keptIn(w)())).toEqual([['{"count":3}', "onTime"]]);
});

test("toPubSub keeps within a request's limits, repeats a message only under its ID, and sets aside what would be refused", async () => {
  const w = world();
  const attributes = (n: number) => ({ [n < 0 ? "goog-x" : "n"]: String(n) });
  const deployed = w.deploy(
    pipeline("numbers", (p) => p.create([-1, ...range(2500)]).write(toPubSub("numbers", { attributes })), {
      maxBadRows: 1,
    }),
  );
  const requests: { data: Uint8Array; attributes?: Record<string, string> }[][] = [];
  const { messages } = deployed.runtime;
  const publish = messages.publish.bind(messages);
  messages.publish = async (topic, batch) => {
    if (topic !== "numbers") return publish(topic, batch);
    if (requests.push(batch) === 2) throw new ServiceError("transient", "The reply was lost.");
  };
  expect(await deployed.run()).toMatchObject({ counts: { rowsWritten: 2500, deadLetters: 1 } });
  expect(requests.map((batch) => batch.length)).toEqual([1000, 1000, 1000, 1000, 500]);
  const byId = new Map(
    requests.flat().map(({ data, attributes }) => [attributes!["weirflow-id"], Number(String(data))]),
  );
  expect([...byId.values()]).toEqual(range(2500));
  expect(await w.texts("gs://weirflow-staging/")).toEqual([]);
});
