import { join } from "node:path";
import { describe, expect, onTestFinished, test, type TestContext } from "vitest";
import { documentPages, type Documents, type IndexedFields, type Write } from "../../core/ports/documents.ts";
import { diskStore } from "../../core/ports/local/disk-store.ts";
import { LocalDocuments } from "../../core/ports/local/documents.ts";
import { ManualClock } from "../../core/ports/local/manual-clock.ts";
import { memoryStore, type SortedStore } from "../../core/ports/local/sorted-store.ts";
import { systemClock } from "../../core/ports/index.ts";
import { sharedEmulators } from "./emulators.ts";
import { failsAs, portsAt, scratchFolder } from "./scratch.ts";

const emulators = sharedEmulators();
const on = (store: SortedStore) => (namespace: string) => new LocalDocuments(store, namespace);

/** Each gives a database, in which any namespace can be opened. */
const adapters: Record<string, (context: TestContext) => Promise<(namespace: string) => Documents>> = {
  memory: async () => on(memoryStore()),
  async disk() {
    const store = diskStore(join(scratchFolder(), "documents"));
    onTestFinished(() => store.close());
    return on(store);
  },
  async "Google's client on the emulator"(context) {
    const { firestore } = await emulators(context);
    const test = systemClock.nonce();
    return (namespace) => portsAt({ firestore }, `${test}-${namespace}`).documents;
  },
};

const collection = "work";
const set = (id: string, fields: IndexedFields = {}, more = {}): Write => ({
  op: "set",
  collection,
  id,
  fields,
  body: "{}",
  ...more,
});
const remove = (id: string, more = {}): Write => ({ op: "delete", collection, id, ...more });
const add = (id: string, amounts: Record<string, number>): Write => ({ op: "add", collection, id, amounts });

describe.each(Object.entries(adapters))("documents: %s", (_, openDatabase) => {
  async function open(context: TestContext, ...writes: Write[]) {
    const documents = (await openDatabase(context))("one");
    const version = await documents.commit(writes);
    const get = async (id: string) => (await documents.get(collection, [id]))[0];
    const ids = async (query) => (await documents.list({ collection, limit: 100, ...query })).map(({ id }) => id);
    return { documents, version, get, ids };
  }

  test("gives back what was set, in the order asked for", async (context) => {
    const fields = {
      lane: "l",
      hold: -8.64e15,
      wakeAt: 1.5,
      dueAt: 8.64e15,
      at: 0,
      names: ["a"],
      expiresAt: 1798761600123,
    };
    const body = JSON.stringify({ text: "día 😀\0" });
    const { documents, version } = await open(context, set("a", fields, { body }), set("b", { hold: undefined }));
    const [b, a] = [
      { id: "b", version, fields: {}, body: "{}" },
      { id: "a", version, fields, body },
    ];
    expect(await documents.get(collection, ["b", "none", "a", "b"])).toEqual([b, undefined, a, b]);
    expect(await documents.get(collection, [])).toEqual([]);
  });

  test("namespaces and collections are apart", async (context) => {
    const database = await openDatabase(context);
    await database("one").commit([set("a")]);
    expect(await database("two").get(collection, ["a"])).toEqual([undefined]);
    expect(await database("one").get("ledger", ["a"])).toEqual([undefined]);
  });

  test("a set replaces every field, under any precondition", async (context) => {
    const { documents, get } = await open(context);
    for (const precondition of [() => undefined, () => "present", (version: string) => ({ version })]) {
      const version = await documents.commit([set("a", { lane: "l", hold: 1, dueAt: 2, names: ["n"], expiresAt: 4 })]);
      await documents.commit([set("a", { at: 3 }, { if: precondition(version) })]);
      expect((await get("a"))?.fields).toEqual({ at: 3 });
    }
  });

  test("a write that changes nothing still gives a new version", async (context) => {
    const { documents, version, get } = await open(context, set("a"));
    const next = await documents.commit([remove("other"), set("a", {}, { if: { version } })]);
    expect(next).not.toBe(version);
    expect((await get("a"))?.version).toBe(next);
  });

  test("every failed precondition is a conflict, and applies nothing", async (context) => {
    const { documents, version, ids } = await open(context, set("a"), set("gone"));
    await documents.commit([set("a"), remove("gone")]);
    const failing = [
      set("a", {}, { if: "absent" }),
      set("gone", {}, { if: "present" }),
      remove("gone", { if: "present" }),
      ...["a", "gone"].flatMap((id) => [set(id, {}, { if: { version } }), remove(id, { if: { version } })]),
    ];
    for (const write of failing) await failsAs("conflict", documents.commit([set("new"), add("n", { x: 1 }), write]));
    expect(await ids({ by: "id", prefix: "" })).toEqual(["a"]);
  });

  test("the writes of a commit apply in order, and may not contradict each other", async (context) => {
    const { documents, get } = await open(context, set("a"));
    await failsAs("rejected", documents.commit([set("b", {}, { if: "absent" }), set("b", {}, { if: "absent" })]));
    await failsAs("rejected", documents.commit([remove("a"), set("a", {}, { if: "present" })]));
    await documents.commit([remove("a"), set("a", { at: 1 }, { if: "absent" })]);
    expect((await get("a"))?.fields).toEqual({ at: 1 });
  });

  test("of racing writers, one wins", async (context) => {
    const { documents, version } = await open(context, set("a"));
    for (const write of [set("b", {}, { if: "absent" }), set("a", {}, { if: { version } })]) {
      const race = [1, 2, 3, 4].map(() =>
        documents.commit([write]).then(
          () => "won",
          (error) => error.kind,
        ),
      );
      expect((await Promise.all(race)).sort()).toEqual(["conflict", "conflict", "conflict", "won"]);
    }
  });

  test("adds to totals, whatever they are called", async (context) => {
    const { documents, get } = await open(context, add("t", { rows: 2, "user:a.b`c/[0]": 0.5 }));
    await documents.commit([add("t", { rows: -5, more: 1 }), add("t", { more: 1 }), add("t", {})]);
    expect(JSON.parse((await get("t"))!.body)).toEqual({ rows: -3, more: 2, "user:a.b`c/[0]": 0.5 });
    await documents.commit([set("t", {}, { body: '{"rows":10}' }), add("t", { rows: 1 })]);
    expect((await get("t"))?.body).toBe('{"rows":11}');
  });

  test("lists by ID, a page at a time", async (context) => {
    const all = ["a", "a!", "a~", "a~1", "a~10", "a~2", "a~~", "b"];
    const { documents, ids } = await open(context, ...all.toReversed().map((id) => set(id)));
    expect(await ids({ by: "id", prefix: "" })).toEqual(all);
    expect(await ids({ by: "id", prefix: "a~", after: "a~1", limit: 2 })).toEqual(["a~10", "a~2"]);
    expect(await ids({ by: "id", prefix: "b", after: "a" })).toEqual(["b"]);
    expect(await ids({ by: "id", prefix: "a", after: "b" })).toEqual([]);
    const pages = [];
    for await (const page of documentPages(documents, collection, "a~", 2)) pages.push(page.map(({ id }) => id));
    expect(pages).toEqual([["a~", "a~1"], ["a~10", "a~2"], ["a~~"]]);
  });

  test("lists by each time, in order and within bounds", async (context) => {
    const times = { e: -8.64e15, d: -1.5, b: 0, c: 0, a: 10 };
    const writes = Object.entries(times).map(([id, t]) => set(id, { lane: "l", dueAt: t, hold: t, wakeAt: t, at: t }));
    const { documents, ids } = await open(
      context,
      ...writes,
      set("bare", { lane: "l" }),
      set("z", { lane: "l2", hold: 0, wakeAt: 0 }),
    );
    for (const by of ["dueAt", "hold", "wakeAt"]) {
      expect(await ids({ by, lane: "l", atMost: 0 })).toEqual(["e", "d", "b", "c"]);
      expect(await ids({ by, lane: "l", atMost: 8.64e15, limit: 1 })).toEqual(["e"]);
    }
    expect(await ids({ by: "at", atLeast: -1.5, atMost: 10 })).toEqual(["a", "c", "b", "d"]);
    expect(await ids({ by: "at", atLeast: -Infinity, atMost: Infinity, limit: 2 })).toEqual(["a", "c"]);
    await documents.commit([remove("e"), set("d", { dueAt: 5 })]);
    expect(await ids({ by: "dueAt", atMost: 9 })).toEqual(["b", "c", "d"]);
  });

  test("lists by whole names", async (context) => {
    const named = { a: ["x", "y"], b: ["y"], c: ["x/y", "xy"], d: ["gs://b/día 😀"], e: ["n".repeat(1400)] };
    const { ids } = await open(context, ...Object.entries(named).map(([id, names]) => set(id, { names })));
    expect((await ids({ by: "names", anyOf: ["x", "y"] })).sort()).toEqual(["a", "b"]);
    expect(await ids({ by: "names", anyOf: ["y"], limit: 1 })).toHaveLength(1);
    for (const id of ["d", "e"] as const) expect(await ids({ by: "names", anyOf: named[id] })).toEqual([id]);
    expect(await ids({ by: "names", anyOf: [] })).toEqual([]);
    await failsAs("rejected", ids({ by: "names", anyOf: Array.from({ length: 31 }, (_, i) => `n${i}`) }));
  });

  test("refuses a query that no index serves", async (context) => {
    const { ids } = await open(context);
    await failsAs("rejected", ids({ collection: "runs", by: "dueAt", atMost: 0 }));
  });

  test("takes an ID of 1,500 bytes and a body of nearly 1 MiB, and refuses more", async (context) => {
    const id = "i".repeat(1500);
    const fields = { lane: "l".repeat(600), hold: 1, names: ["n".repeat(600)] };
    const { documents, ids } = await open(context, set(id, fields, { body: `"${"x".repeat(1_040_000)}"` }));
    expect(await ids({ by: "hold", lane: fields.lane, atMost: 1 })).toEqual([id]);
    for (const bad of [`${id}i`, "a/b", "..", "__a__", ""]) await failsAs("rejected", documents.commit([set(bad)]));
    await failsAs("rejected", documents.commit([set("a", {}, { body: "é".repeat(2 ** 19) })]));
  });
});

// The emulator enforces none of these.
describe("the local documents keep to Firestore's other limits", () => {
  const many = (length: number) => Array.from({ length }, (_, i) => `n${i}`);

  test.each<[string, Write[]]>([
    ["a commit over 10 MiB", many(11).map((id) => set(id, {}, { body: "x".repeat(1_000_000) }))],
    ["over 40,000 index entries", [set("a", { names: many(40_001) })]],
    ["over 500 additions to a document", [add("a", Object.fromEntries(many(501).map((name) => [name, 1])))]],
  ])("%s", (_, writes) => failsAs("rejected", on(memoryStore())("one").commit(writes)));

  test("on request, a document written too often is contended", async () => {
    const clock = new ManualClock();
    const documents = new LocalDocuments(memoryStore(), "one", { rateLimitsOn: clock });
    for (let i = 0; i < 50; i++) await documents.commit([set("hot")]);
    await failsAs("transient", documents.commit([set("hot")]));
    await documents.commit([set("cold")]);
    clock.advance(1000);
    await documents.commit([set("hot")]);
    await failsAs("transient", documents.commit([set("hot")]));
  });
});
