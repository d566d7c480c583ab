import { createHash } from "node:crypto";
import { gzipSync } from "node:zlib";
import { describe, expect, onTestFinished, test } from "vitest";
import { systemClock } from "../../core/ports/index.ts";
import { FolderObjects } from "../../core/ports/local/folder-objects.ts";
import { serveStorage } from "../../core/ports/local/fronts/storage.ts";
import { ManualClock } from "../../core/ports/local/manual-clock.ts";
import { MemoryObjects } from "../../core/ports/local/memory-objects.ts";
import { listObjects, type Objects, readBytes, writeBytes } from "../../core/ports/objects.ts";
import { failsAs, portsAt, scratchFolder } from "./scratch.ts";

async function overTheWire(objects: Objects) {
  const front = await serveStorage(objects);
  onTestFinished(() => front.close());
  return portsAt({ storage: front.url }).objects;
}

const adapters: Record<string, () => Promise<Objects>> = {
  memory: async () => new MemoryObjects(systemClock),
  folder: async () => new FolderObjects(scratchFolder()),
  "Google's client on memory": () => overTheWire(new MemoryObjects(systemClock)),
  "Google's client on a folder": () => overTheWire(new FolderObjects(scratchFolder())),
};

const md5 = (bytes: Uint8Array) => createHash("md5").update(bytes).digest("hex");
const noise = (length: number) => createHash("shake256", { outputLength: length }).digest();

describe.each(Object.entries(adapters))("objects: %s", (_, openObjects) => {
  async function open(files: Record<string, string | Uint8Array> = {}) {
    const objects = await openObjects();
    const put = async (name: string, content: string | Uint8Array) => {
      await writeBytes(objects, `gs://b/${name}`, Buffer.from(content));
      return (await objects.stat(`gs://b/${name}`))!;
    };
    for (const [name, content] of Object.entries(files)) await put(name, content);
    const text = async (name: string, options = {}) => String(await readBytes(objects, `gs://b/${name}`, options));
    const names = async (prefix: string, page = {}) =>
      (await objects.list(`gs://b/${prefix}`, { limit: 100, ...page })).map(({ uri }) => uri.slice("gs://b/".length));
    return { objects, put, text, names };
  }

  test("describes an object, with its CRC32C", async () => {
    const { objects, put } = await open();
    const object = await put("a/digits.txt", "123456789");
    expect(object).toMatchObject({ uri: "gs://b/a/digits.txt", sizeBytes: 9, metadata: {} });
    expect(object.generation).toMatch(/^\d+$/);
    expect(object.created).toBeGreaterThan(Date.UTC(2020, 0));
    expect(await objects.checksum(object.uri, object.generation)).toBe(
      Buffer.from("e3069283", "hex").toString("base64"),
    );
  });

  test("a missing object has no description, cannot be read or copied, and may be deleted", async () => {
    const { objects, text } = await open({ "a/b": "x" });
    for (const uri of ["gs://b/none", "gs://b/a", "gs://b/a/b/c", "gs://b"])
      expect(await objects.stat(uri)).toBeUndefined();
    await failsAs("not-found", text("none"));
    await failsAs("not-found", text("a"));
    await failsAs("not-found", objects.checksum("gs://b/none", "1"));
    await failsAs("not-found", objects.copy("gs://b/none", "gs://b/to"));
    await objects.delete("gs://b/none");
  });

  test("reads ranges, with an exclusive end", async () => {
    const { text } = await open({ f: "0123456789", empty: "" });
    expect(await text("f", { start: 2, end: 5 })).toBe("234");
    expect(await text("f", { start: 7 })).toBe("789");
    expect(await text("f", { end: 1 })).toBe("0");
    expect(await text("f", { start: 8, end: 99 })).toBe("89");
    for (const range of [{ start: 10 }, { start: 99 }, { start: 3, end: 3 }]) expect(await text("f", range)).toBe("");
    expect(await text("empty")).toBe("");
  });

  test("an overwritten generation is gone, and the new one is later", async () => {
    const { objects, put, text } = await open();
    const { generation, uri } = await put("f", "old");
    const next = await put("f", "new");
    expect(BigInt(next.generation)).toBeGreaterThan(BigInt(generation));
    expect(await text("f", { generation: next.generation })).toBe("new");
    await failsAs("not-found", text("f", { generation }));
    await failsAs("not-found", objects.checksum(uri, generation));
    await failsAs("not-found", objects.copy(uri, "gs://b/to", { generation }));
    await objects.delete(uri, { generation });
    expect(await text("f")).toBe("new");
    await objects.delete(uri, { generation: next.generation });
    expect(await objects.stat(uri)).toBeUndefined();
  });

  test("lists in name order, by prefix, after a name, and within one folder", async () => {
    const all = ["a-1", "a/1", "a/2", "a/b/1", "a/c", "a0", "b"];
    const { objects, names } = await open(Object.fromEntries(all.toReversed().map((name) => [name, "x"])));
    expect(await names("")).toEqual(all);
    expect(await names("a/")).toEqual(["a/1", "a/2", "a/b/1", "a/c"]);
    expect(await names("a/", { shallow: true })).toEqual(["a/1", "a/2", "a/c"]);
    expect(await names("a", { shallow: true })).toEqual(["a-1", "a0"]);
    expect(await names("a", { after: "gs://b/a/2", limit: 2 })).toEqual(["a/b/1", "a/c"]);
    expect(await names("a", { after: "gs://b/a/11", limit: 1 })).toEqual(["a/2"]);
    expect(await names("none/")).toEqual([]);
    const paged = [];
    for await (const { uri } of listObjects(objects, "gs://b/", 2)) paged.push(uri);
    expect(paged).toEqual(all.map((name) => `gs://b/${name}`));
  });

  test.each(["sp ace+%20.csv", "quer?y#&=.csv", "día/日本語 😀.csv", "a:b/*[1].csv"])(
    "keeps the name %s",
    async (name) => {
      const { objects, text, names } = await open({ [name]: "x" });
      await objects.copy(`gs://b/${name}`, `gs://b/z/${name}`);
      expect(await names("")).toEqual([name, `z/${name}`]);
      await objects.delete(`gs://b/${name}`);
      expect(await names("")).toEqual([`z/${name}`]);
      expect(await text(`z/${name}`)).toBe("x");
    },
  );

  test("refuses a name that Cloud Storage would refuse", async () => {
    const { put } = await open();
    for (const name of ["é/".repeat(342), "line\nbreak", ".."]) await failsAs("rejected", put(name, "x"));
  });

  test("a copy replaces its target, in any bucket", async () => {
    const { objects } = await open({ one: "1", two: "2" });
    for (const name of ["one", "two"]) await objects.copy(`gs://b/${name}`, "gs://other/target");
    expect(String(await readBytes(objects, "gs://other/target"))).toBe("2");
  });

  test.each([10, 8 * 2 ** 20, 9 * 2 ** 20 + 1])(
    "%i bytes show only once closed, and never if aborted",
    async (size) => {
      const { objects, names } = await open();
      const bytes = noise(size);
      const [kept, dropped] = [objects.create("gs://b/kept"), objects.create("gs://b/dropped")];
      for (let at = 0; at < size; at += 1_000_000) {
        for (const writer of [kept, dropped]) await writer.write(bytes.subarray(at, at + 1_000_000));
      }
      expect(await names("")).toEqual([]);
      await dropped.abort();
      await kept.close();
      expect(await names("")).toEqual(["kept"]);
      expect(md5(await readBytes(objects, "gs://b/kept"))).toBe(md5(bytes));
    },
  );

  test("a read that is left early disturbs no other", async () => {
    const bytes = noise(4 * 2 ** 20);
    const { objects } = await open({ big: bytes });
    const whole = readBytes(objects, "gs://b/big");
    for await (const chunk of objects.read("gs://b/big")) if (chunk.length > 0) break;
    expect(md5(await whole)).toBe(md5(bytes));
  });
});

test("Google's client gives a gzip-encoded object as it is stored, ranges included", async () => {
  const memory = new MemoryObjects(systemClock);
  const zipped = gzipSync("hello ".repeat(100));
  memory.put("gs://b/f", zipped, { contentEncoding: "gzip", metadata: { from: "partner" } });
  const objects = await overTheWire(memory);
  expect(await objects.stat("gs://b/f")).toMatchObject({ contentEncoding: "gzip", metadata: { from: "partner" } });
  expect(await readBytes(objects, "gs://b/f")).toEqual(zipped);
  expect(await readBytes(objects, "gs://b/f", { start: 3, end: 9 })).toEqual(zipped.subarray(3, 9));
});

test("Google's client keeps every digit of a generation", async () => {
  const memory = new MemoryObjects(systemClock);
  const { uri, generation } = memory.put("gs://b/f", "x", { generation: "9007199254740993" });
  const objects = await overTheWire(memory);
  expect((await objects.stat(uri))?.generation).toBe(generation);
  expect(String(await readBytes(objects, uri, { generation }))).toBe("x");
  expect(await objects.checksum(uri, generation)).toBe(await memory.checksum(uri, generation));
  await objects.copy(uri, "gs://b/copy", { generation });
  await objects.delete(uri, { generation });
  expect((await objects.list("gs://b/", { limit: 9 })).map((object) => object.uri)).toEqual(["gs://b/copy"]);
});

test("Google's client fills a listing from several of the service's pages", async () => {
  const memory = new MemoryObjects(systemClock);
  for (let i = 1000; i < 2300; i++) memory.put(`gs://b/${i}`, "");
  const page = await (await overTheWire(memory)).list("gs://b/", { after: "gs://b/1000", limit: 1200 });
  expect(page.map(({ uri }) => uri)).toEqual(Array.from({ length: 1200 }, (_, i) => `gs://b/${1001 + i}`));
});

test("on request, the memory store allows one write a second to a name", async () => {
  const clock = new ManualClock();
  const objects = new MemoryObjects(clock, { rateLimitsOn: clock });
  const write = (name: string) => writeBytes(objects, `gs://b/${name}`, Buffer.from("x"));
  await write("hot");
  await write("cold");
  await failsAs("transient", write("hot"));
  await failsAs("transient", objects.copy("gs://b/cold", "gs://b/hot"));
  clock.advance(1000);
  await write("hot");
});
