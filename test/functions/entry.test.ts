import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { once } from "node:events";
import type { AddressInfo } from "node:net";
import { getTestServer } from "@google-cloud/functions-framework/testing";
import { v1 } from "@google-cloud/pubsub";
import { expect, onTestFinished, test, type TestContext, vi } from "vitest";
import { csv, pipeline, toBigQuery, watchFiles } from "weirflow";
import { pubsubOptions } from "../../core/ports/google/pubsub.ts";
import { objectResource } from "../../core/ports/google/storage/resource.ts";
import { systemClock } from "../../core/ports/index.ts";
import { serveBigQuery, serveStorage } from "../../core/ports/local/fronts/index.ts";
import { topicPath } from "../../core/ports/messages.ts";
import type { StoredObject } from "../../core/ports/objects.ts";
import { toNotification } from "../../functions/cloud-events.ts";
import { registerFunctions } from "../../functions/entry.ts";
import { sharedEmulators } from "../contract/emulators.ts";
import { portsAt } from "../contract/scratch.ts";
import { world } from "../support/world.ts";

const emulators = sharedEmulators();
const projectId = "local";
const schema = "id:INT64,note:STRING";

const orders = pipeline("orders", (p, params) => {
  p.read(watchFiles("gs://landing/*.csv", csv({ schema }))).write(toBigQuery(`${params.dataset}.orders`, { schema }));
});

/** The deployed entry point on Google's clients, with each function pushed to by the Pub/Sub emulator. */
async function deploy(context: TestContext) {
  const { pubsub, firestore } = await emulators(context);
  const local = world();
  const fronts = await Promise.all([serveStorage(local.objects), serveBigQuery(local.warehouse)]);
  const endpoints = { pubsub, firestore, storage: fronts[0].url, bigquery: fronts[1].url };
  const namespace = `orders-${systemClock.nonce()}`;
  const params = { dataset: "shop" };
  const config = {
    projectId,
    namespace,
    topicPrefix: `${namespace}-`,
    stagingLocation: "gs://staging",
    tempDataset: null,
  };
  vi.stubEnv("WEIRFLOW_CONFIG", JSON.stringify({ ...config, endpoints, params, paced: false, sqlDialect: "duckdb" }));
  const logs: object[] = [];
  const logging = vi.spyOn(console, "log").mockImplementation((line) => void logs.push(JSON.parse(line)));
  onTestFinished(
    async () =>
      void (logging.mockRestore(), vi.unstubAllEnvs(), await Promise.all(fronts.map((front) => front.close()))),
  );
  registerFunctions(orders);

  const options = await pubsubOptions({ projectId, endpoint: pubsub });
  const [publisher, subscriber] = [new v1.PublisherClient(options), new v1.SubscriberClient(options)];
  const urls: Record<string, string> = {};
  for (const name of orders.plan(params).functionNames) {
    const server = getTestServer(name).listen(0, "127.0.0.1");
    onTestFinished(() => server.close().closeAllConnections());
    await once(server, "listening");
    const topic = topicPath(projectId, config.topicPrefix + name);
    urls[name] = `http://127.0.0.1:${(server.address() as AddressInfo).port}/${topic}`;
    await publisher.createTopic({ name: topic });
    const pushConfig = { pushEndpoint: urls[name] };
    await subscriber.createSubscription({
      name: topic.replace("/topics/", "/subscriptions/"),
      topic,
      pushConfig,
      ackDeadlineSeconds: 600,
    });
  }
  await Promise.all([publisher.close(), subscriber.close()]);

  const post = async (headers: object, body: object) =>
    (
      await fetch(urls.ingest, {
        method: "POST",
        headers: { "content-type": "application/json", ...headers },
        body: JSON.stringify(body),
      })
    ).status;
  const storageEvent = (object: StoredObject, change = "finalized") => {
    const context = {
      "ce-specversion": "1.0",
      "ce-id": systemClock.nonce(),
      "ce-source": "//storage.googleapis.com/projects/_/buckets/landing",
    };
    return post({ ...context, "ce-type": `google.cloud.storage.object.v1.${change}` }, objectResource(object));
  };
  const notification = (object: StoredObject) => {
    const { data, attributes } = toNotification(object);
    return post(
      {},
      {
        subscription: "s",
        message: { data: Buffer.from(data).toString("base64"), attributes, messageId: systemClock.nonce() },
      },
    );
  };
  const { documents } = portsAt(endpoints, namespace, projectId);
  const drained = () =>
    vi.waitFor(
      async () =>
        expect(await documents.list({ collection: "work", by: "dueAt", atMost: Infinity, limit: 1 })).toEqual([]),
      60_000,
    );
  return { ...local, logs, storageEvent, notification, drained };
}

test("the same event three times, and again in its other form, adds no row", async (context) => {
  const { objects, rows, storageEvent, notification, drained } = await deploy(context);
  const first = objects.put("gs://landing/a.csv", "id,note\n1,x\n2,y\n");
  expect(await Promise.all([storageEvent(first), storageEvent(first)])).toEqual([204, 204]);
  await drained();
  expect([await storageEvent(first), await notification(first)]).toEqual([204, 204]);
  await notification(objects.put("gs://landing/b.csv", "id,note\n3,z\n"));
  await storageEvent(objects.put("gs://landing/c.csv", "id,note\n4,deleted\n"), "deleted");
  await drained();
  expect((await rows("shop.orders")).map(({ id }) => id).sort()).toEqual(["1", "2", "3"]);
});

test("a small file costs three Storage requests: its read, a staged write and a delete", async (context) => {
  const { objects, storageEvent, drained } = await deploy(context);
  const methods: string[] = [];
  const note = ({ request }) => void (request.url.includes("/storage/v1/") && methods.push(request.method));
  subscribe("http.server.request.start", note);
  onTestFinished(() => void unsubscribe("http.server.request.start", note));
  const { uri, generation } = objects.put("gs://landing/a.csv", "id,note\n1,x\n");
  await storageEvent({ ...(await objects.stat(uri))!, checksum: await objects.checksum(uri, generation) });
  await drained();
  await vi.waitFor(async () => expect(await objects.list("gs://staging/", { limit: 1 })).toEqual([]), 60_000);
  expect(methods).toEqual(["GET", "POST", "DELETE"]);
});

test("logs are JSON that names the pipeline, stage, task and file, and quotes no row", async (context) => {
  const { objects, logs, storageEvent, drained } = await deploy(context);
  await storageEvent(objects.put("gs://landing/bad.csv", "id,note\nconfidential,confidential\n"));
  await drained();
  const where = {
    pipeline: "orders",
    stage: expect.any(String),
    task: expect.any(String),
    file: "gs://landing/bad.csv",
  };
  await vi.waitFor(() =>
    expect(logs).toContainEqual({ severity: "WARNING", event: "dead-letters", message: expect.any(String), ...where }),
  );
  expect(JSON.stringify(logs)).not.toContain("confidential");
});

test("an event that cannot be handled is refused, so that it comes again", async (context) => {
  const { objects, logs, storageEvent } = await deploy(context);
  const object = objects.put("gs://landing/a.csv", "id\n1\n", { checksum: "AAAAAA==" });
  expect(await storageEvent(object)).toBe(204);
  expect(await storageEvent({ ...object, generation: "confidential" })).toBe(500);
  expect(logs).toContainEqual(expect.objectContaining({ severity: "ERROR", event: "failed", file: object.uri }));
  expect(JSON.stringify(logs)).not.toContain("confidential");
});

test("says what its configuration lacks", () => {
  vi.stubEnv("WEIRFLOW_CONFIG", JSON.stringify({ projectId }));
  onTestFinished(() => void vi.unstubAllEnvs());
  expect(() => registerFunctions(orders)).toThrow("WEIRFLOW_CONFIG lacks namespace, stagingLocation");
});
