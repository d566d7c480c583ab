import { expect, test } from "vitest";
import { csv, jsonl, pipeline, toBigQuery, toFiles, watchFiles } from "weirflow";
import { replay } from "../../../core/operations/replay/index.ts";
import { readStatus } from "../../../core/operations/status/index.ts";
import { world } from "../../support/world.ts";

const schema = "id:INT64";
const landed = (p) => p.read(watchFiles("gs://landing/*.csv", csv({ schema })));

test("a replay wakes parked work, which parks again until it is mended and then writes its rows once", async () => {
  const w = world();
  const connecting = (isDown: boolean) => {
    const setup = () => (isDown ? Promise.reject(new Error("no connection")) : undefined);
    const doFn = { setup, process: (row) => [row] };
    return w.deploy(pipeline("orders", (p) => landed(p).parDo(doFn).write(toFiles("gs://out/orders", jsonl()))));
  };
  const files = async () => (await readStatus({ ...w, name: "orders" })).files;
  const replayed = async (host) => {
    const { unparked } = await replay(host.runtime);
    await host.pass(0);
    return unparked;
  };
  await connecting(true).land("gs://landing/a.csv", "id\n1\n2\n");
  expect(await replayed(connecting(true))).toBe(1);
  expect(await files()).toMatchObject([{ state: "parked", reason: expect.stringContaining("no connection") }]);
  expect([await replayed(connecting(false)), await replayed(connecting(false))]).toEqual([1, 0]);
  expect(await w.jsonLines("gs://out/")).toEqual([{ id: 1 }, { id: 2 }]);
  expect(await files()).toMatchObject([{ state: "loaded" }]);
});

test.each([
  ["a callback", (rows, params) => rows.filter(() => params.dataset).write(toBigQuery("shop.t", { schema }))],
  ["an async one", (rows, params) => rows.filter(async () => params.dataset).write(toBigQuery("shop.t", { schema }))],
  ["a destination", (rows, params) => rows.write(toBigQuery(() => `${params.dataset}.t`, { schema }))],
])("a missing param that %s reads sets nothing aside, and the next run goes on", async (_, build) => {
  const w = world();
  const orders = pipeline("orders", (p, params) => build(landed(p), params));
  w.objects.put("gs://landing/a.csv", "id\n1\n");
  expect((await w.run(orders)).parked).toMatchObject([
    { envelope: { error: expect.stringContaining("params.dataset") } },
  ]);
  expect(await w.deadLetters()).toEqual([]);
  expect((await w.run(orders, { dataset: "shop" })).parked).toEqual([]);
  expect(await w.rows("shop.t")).toEqual([{ id: "1" }]);
});
