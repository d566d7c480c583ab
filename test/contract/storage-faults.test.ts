import { createHash } from "node:crypto";
import { type IncomingHttpHeaders, type IncomingMessage, request as httpRequest, type ServerResponse } from "node:http";
import { buffer } from "node:stream/consumers";
import { expect, onTestFinished, test } from "vitest";
import { systemClock } from "../../core/ports/index.ts";
import { serveLoopback } from "../../core/ports/local/fronts/loopback.ts";
import { serveStorage } from "../../core/ports/local/fronts/storage.ts";
import { MemoryObjects } from "../../core/ports/local/memory-objects.ts";
import { type Objects, readBytes, writeBytes } from "../../core/ports/objects.ts";
import { failsAs, portsAt } from "./scratch.ts";

interface Exchange {
  request: IncomingMessage;
  body: Buffer;
  reply: ServerResponse;
  /** Lets the request take effect. */
  forward: (body?: Buffer, headers?: object) => Promise<{ status: number; headers: IncomingHttpHeaders; body: Buffer }>;
}

type Fault = (exchange: Exchange) => Promise<unknown>;

const pass = async ({ forward, reply }: Exchange, ...changes: Parameters<Exchange["forward"]>) => {
  const { status, headers, body } = await forward(...changes);
  reply.writeHead(status, headers).end(body);
};
const answer =
  (status: number, body = "Sorry"): Fault =>
  async ({ reply }) =>
    reply.writeHead(status).end(body);
const loseReply: Fault = async ({ forward, reply }) => (await forward(), reply.destroy());
const breakOff: Fault = async ({ forward, reply }) => {
  const { status, headers, body } = await forward();
  reply.writeHead(status, headers).write(body.subarray(0, body.length / 2), () => reply.socket!.end());
};

/** Google's client, reaching the front through a network that spoils the next requests as `faults` says. */
async function network() {
  const memory = new MemoryObjects(systemClock);
  const front = await serveStorage(memory);
  const faults: Fault[] = [];
  const methods: string[] = [];
  const proxy = await serveLoopback(async (request, reply) => {
    const body = await buffer(request);
    const forward: Exchange["forward"] = async (sent = body, changed = {}) => {
      const { host, "content-length": length, ...headers } = { ...request.headers, ...changed };
      const answered = await new Promise<IncomingMessage>((resolve) =>
        httpRequest(front.url + request.url, { method: request.method, headers }, resolve).end(sent),
      );
      const location = answered.headers.location?.replace(front.url, proxy.url);
      return {
        status: answered.statusCode!,
        headers: { ...answered.headers, ...(location && { location }) },
        body: await buffer(answered),
      };
    };
    methods.push(request.method!);
    await (faults.shift() ?? pass)({ request, body, reply, forward });
  });
  onTestFinished(async () => void (await Promise.all([proxy.close(), front.close()])));
  return { memory, faults, methods, objects: portsAt({ storage: proxy.url }).objects };
}

const URI = "gs://b/f";
const noise = (length: number) => createHash("shake256", { outputLength: length }).digest();

test("a small object costs one request to write, one to read and one to delete", async () => {
  const { objects, methods } = await network();
  await writeBytes(objects, URI, noise(2_000_000));
  await readBytes(objects, URI);
  await objects.delete(URI);
  expect(methods).toEqual(["POST", "GET", "DELETE"]);
});

test("an upload whose reply was lost is stored once", async () => {
  const { objects, memory, faults } = await network();
  faults.push(loseReply);
  await writeBytes(objects, URI, Buffer.from("once"));
  expect(await memory.stat(URI)).toMatchObject({ generation: "1", sizeBytes: 4 });
});

test("an upload that is damaged on the way is never stored", async () => {
  const { objects, memory, faults } = await network();
  faults.push((exchange) => pass(exchange, Buffer.from(exchange.body.toString().replace("intact", "spoilt"))));
  await failsAs("rejected", writeBytes(objects, URI, Buffer.from("intact")));
  expect(await memory.stat(URI)).toBeUndefined();
});

test("a large upload survives a refusal, a piece stored in part and lost replies", async () => {
  const { objects, memory, faults } = await network();
  const storePart: Fault = (exchange) =>
    pass(exchange, exchange.body.subarray(0, 2 ** 20), { "content-range": `bytes 0-${2 ** 20 - 1}/*` });
  faults.push(answer(503), pass, storePart, loseReply, pass, loseReply);
  const bytes = noise(9_000_000);
  await writeBytes(objects, URI, bytes);
  expect(faults).toEqual([]);
  expect((await readBytes(memory, URI)).equals(bytes)).toBe(true);
  expect((await memory.stat(URI))?.generation).toBe("1");
});

test("many open uploads send their bytes rather than hold them", async () => {
  const { objects, faults } = await network();
  let sentBytes = 0;
  faults.push(
    ...Array.from({ length: 999 }, () => (exchange: Exchange) => ((sentBytes += exchange.body.length), pass(exchange))),
  );
  const chunk = noise(2 ** 20);
  const writers = Array.from({ length: 24 }, (_, i) => objects.create(`${URI}${i}`));
  for (let round = 0; round < 3; round++) for (const writer of writers) await writer.write(chunk);
  expect(72 * 2 ** 20 - sentBytes).toBeLessThan(34 * 2 ** 20);
  await Promise.all(writers.map((writer) => writer.abort()));
});

test("a download that breaks off goes on, but never into another generation", async () => {
  const { objects, memory, faults } = await network();
  const bytes = noise(100_000);
  memory.put(URI, bytes);
  faults.push(breakOff, answer(500), breakOff);
  expect((await readBytes(objects, URI)).equals(bytes)).toBe(true);
  faults.push(async (exchange) => (await breakOff(exchange), memory.put(URI, Buffer.alloc(100_000))));
  await failsAs("not-found", readBytes(objects, URI));
});

test("a reply that ignores the range is refused", async () => {
  const { objects, faults } = await network();
  faults.push(answer(200, "the whole object"));
  await failsAs("rejected", readBytes(objects, URI, { start: 4 }));
});

test("a listing goes on past a page with nothing on it", async () => {
  const { objects, memory, faults } = await network();
  memory.put(URI, "x");
  faults.push(answer(200, JSON.stringify({ prefixes: ["a/"], nextPageToken: "gs://b/a/" })));
  expect(await objects.list("gs://b/", { limit: 1, shallow: true })).toMatchObject([{ uri: URI }]);
});

test.each([
  [400, "rejected", 1],
  [403, "rejected", 1],
  [429, "transient", 4],
  [503, "transient", 4],
])("status %i is %s after %i tries", async (status, kind, tries) => {
  const calls = [
    (objects: Objects) => objects.stat(URI),
    (objects: Objects) => objects.list(URI, { limit: 1 }),
    (objects: Objects) => objects.delete(URI),
    (objects: Objects) => objects.copy(URI, `${URI}2`),
    (objects: Objects) => readBytes(objects, URI),
    (objects: Objects) => writeBytes(objects, URI, Buffer.from("x")),
  ];
  const check = async (call: (typeof calls)[number]) => {
    const { objects, faults, methods } = await network();
    faults.push(...Array.from({ length: 9 }, () => answer(status)));
    await failsAs(kind, call(objects));
    expect(methods).toHaveLength(tries);
  };
  await Promise.all(calls.map(check));
});

test("a plain path is refused with the reason", async () => {
  const { objects } = await network();
  await expect(objects.stat("/data/f.csv")).rejects.toThrow(/local path.*gs:\/\//);
});

test("the front is closed to web pages", async () => {
  const front = await serveStorage(new MemoryObjects(systemClock));
  onTestFinished(() => front.close());
  const statusWith = (headers: Record<string, string>) =>
    new Promise((resolve) =>
      httpRequest(`${front.url}/storage/v1/b/b/o`, { headers }, (reply) => resolve(reply.resume().statusCode)).end(),
    );
  expect(await statusWith({})).toBe(200);
  expect(await statusWith({ origin: "https://example.com" })).toBe(403);
  expect(await statusWith({ host: "example.com" })).toBe(403);
});
