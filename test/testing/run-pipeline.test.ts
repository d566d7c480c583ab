import { expect, test } from "vitest";
import {
  afterProcessingTime,
  afterWatermark,
  combiners,
  csv,
  fixedWindows,
  fromFiles,
  fromPubSub,
  jsonl,
  lines,
  pipeline,
  toBigQuery,
  toFiles,
  watchFiles,
} from "weirflow";
import { elementsOf, runPipeline, testStream, valuesOf } from "weirflow/testing";

const schema = "id:INT64:REQUIRED,amount:FLOAT64";
const orders = pipeline("orders", (p, params) =>
  p
    .read(watchFiles("gs://landing/*.csv", csv({ schema })))
    .filter((order, { count }) => (count("seen"), order.amount), { name: "paid" })
    .write(toBigQuery(`${params.dataset}.orders`, { schema })),
);
const given = { params: { dataset: "shop" }, files: { "gs://landing/a.csv": "id,amount\n1,2.5\n2,\nx,1\n" } };

test("it gives back tables, collections, dead letters and counts", async () => {
  const tables = { "shop.orders": { schema, rows: [{ id: 7, amount: 1 }] } };
  const result = await runPipeline(orders, { ...given, tables, collect: ["paid"] });
  expect(result.rows("shop.orders")).toHaveLength(2);
  expect(result.rows("local:shop.orders")).toEqual(
    expect.arrayContaining([
      { id: "7", amount: 1 },
      { id: "1", amount: 2.5 },
    ]),
  );
  expect(result.collection("paid")).toEqual([{ id: 1, amount: 2.5 }]);
  expect(result.deadLetters).toMatchObject([{ file: "gs://landing/a.csv", line: 4, column: "id" }]);
  expect(result.counts).toMatchObject({ rowsRead: 3, rowsWritten: 1, deadLetters: 1 });
  expect(result.counters).toEqual({ seen: 2 });
  expect(result.files).toEqual({});
  expect(() => result.rows("shop.other")).toThrow("There are: shop.orders");
  expect(() => result.collection("other")).toThrow("collect");
});

test("a wrong name or option says what is right", async () => {
  await expect(runPipeline(orders, { ...given, collect: ["payed"] })).rejects.toThrow('"paid"');
  await expect(runPipeline(orders, { ...given, simulate: -1 })).rejects.toThrow("not a number of seeds");
});

test("a bounded run that fails rejects with its error, and plain paths are in memory too", async () => {
  const copy = pipeline("copy", (p) => p.read(fromFiles("in/*.jsonl", jsonl())).write(toFiles("gs://out/", jsonl())));
  await expect(runPipeline(copy, { files: { "in/a.jsonl": "{}\n{\n" } })).rejects.toThrow("line 2");
  const { files } = await runPipeline(copy, { files: { "in/a.jsonl": "{}\n" }, simulate: 3 });
  expect(files).toEqual({ "gs://out/part-00000-of-00001.jsonl": "{}\n" });
});

test("values keep their types", async () => {
  expect(await valuesOf((p) => p.create([1n]).map((n) => ({ n, at: new Date(0) })))).toEqual([
    { n: 1n, at: new Date(0) },
  ]);
});

test("the windows of watched files close, unless the test says not to wait", async () => {
  const options = { files: { "gs://in/a.txt": "x\nx\n" } };
  const counts = (thenWait?: number) =>
    valuesOf(
      (p) =>
        p
          .read(watchFiles("gs://in/*.txt", lines()))
          .windowInto(fixedWindows("1d"))
          .keyBy((x) => x)
          .combinePerKey(combiners.count),
      { ...options, thenWait, simulate: thenWait === undefined ? 3 : 0 },
    );
  expect(await counts()).toEqual([["x", 2]]);
  expect(await counts(0)).toEqual([]);
});

test("a test stream moves the watermark and the clock", async () => {
  const stream = testStream<number>()
    .add(1000, 1)
    .advanceClock("2m")
    .add(2000, 2)
    .advanceWatermarkTo(60_000)
    .add(3000, 4)
    .advanceWatermarkToEnd();
  const trigger = afterWatermark({ early: afterProcessingTime("1m") });
  const panes = await elementsOf((p) =>
    p
      .read(stream)
      .windowInto(fixedWindows("1m"), { trigger, accumulation: "accumulating" })
      .map((n) => ["k", n])
      .combinePerKey(combiners.sum),
  );
  expect(panes.map(({ value, pane }) => [pane.timing, value[1]]).sort()).toEqual([
    ["early", 1],
    ["onTime", 3],
  ]);
  expect(() => stream.advanceWatermarkTo(0)).toThrow("cannot go back");
});

test("a test stream stands in for a pipeline's own source, under faults too", async () => {
  const counting = pipeline("counting", (p) =>
    p
      .read(fromPubSub("clicks"), { name: "clicks" })
      .windowInto(fixedWindows("1m"))
      .keyBy(({ attributes }) => attributes.page)
      .combinePerKey(combiners.count, { name: "views" }),
  );
  const click = { attributes: { page: "home" } };
  const clicks = testStream().add(0, click, click).advanceWatermarkTo(60_000).add(1, click);
  const result = await runPipeline(counting, { streams: { clicks }, collect: ["views"], simulate: 3 });
  expect(result.collection("views")).toEqual([["home", 2]]);
  expect(result.deadLetters).toHaveLength(1);
});

test("a user's pipeline passes under faults, and one that keeps state between calls does not", async () => {
  await runPipeline(orders, { ...given, simulate: 2 });
  const numbering = pipeline("numbering", (p) => {
    const seen = new Set<string>();
    p.read(fromFiles("gs://in/*", lines()))
      .filter((line) => !seen.has(line) && seen.add(line))
      .write(toFiles("gs://out/", lines()));
  });
  const files = { "gs://in/a": "x\n", "gs://in/b": "x\n", "gs://in/c": "x\n" };
  await expect(runPipeline(numbering, { files, simulate: 20 })).rejects.toThrow(
    /seed \d+ failed.*simulate: \[\d+\].*calm run/s,
  );
  let checked = 0;
  await runPipeline(numbering, { files, simulate: [5, 6], check: () => checked++ });
  expect(checked).toBe(3);
});

test("a misspelt option is refused, since the test would pass without it", async () => {
  await expect(runPipeline(orders, { simulation: 5 } as never)).rejects.toThrow('no option "simulation"');
  await expect(valuesOf((p) => p.create([1]), { file: {} } as never)).rejects.toThrow('no option "file"');
});

test("it gives back a table that is named with its project", async () => {
  const elsewhere = pipeline("elsewhere", (p) => p.create([{ id: 1 }]).write(toBigQuery("my-project:d.t", { schema })));
  expect((await runPipeline(elsewhere)).tables).toEqual({ "my-project:d.t": [{ id: "1", amount: null }] });
});
