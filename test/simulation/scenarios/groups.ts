import {
  afterCount,
  afterProcessingTime,
  afterWatermark,
  coGroupByKey,
  combiners,
  fixedWindows,
  fromFiles,
  fromPubSub,
  jsonl,
  pipeline,
  type Root,
  sessions,
  toFiles,
  watchFiles,
} from "weirflow";
import { MINUTE_MS } from "../../../core/base/time.ts";
import { catchUp } from "../../../core/runtime/progress/runs.ts";
import type { Simulation } from "../../../testing/simulation/simulation.ts";
import {
  aWhile,
  expectAccountedFor,
  expectSame,
  expectThat,
  type FeedFile,
  flaky,
  landAll,
  makeFiles,
  padding,
  runBounded,
  type Sale,
  type Scenario,
  SHOPS,
} from "../feed.ts";

const WINDOW_MS = 10 * MINUTE_MS;
const windowOf = ({ at }: Sale) => at - (at % WINDOW_MS);

function timedSales(p: Root, glob = "gs://in/*.jsonl") {
  return p.read(watchFiles(glob, jsonl<Sale>(), { watermarkDelay: "2m" })).withTimestamps((sale) => sale.at);
}

function putAll(sim: Simulation, files: FeedFile[]) {
  for (const { uri, text } of files) sim.project.objects.put(uri, text);
  return files.flatMap((file) => file.sales);
}

/** Files that are there when a run starts are never late, so the result is known exactly. */
async function backfill(sim: Simulation, files: FeedFile[]) {
  const sales = putAll(sim, files);
  const { ports, functions, project } = sim;
  await catchUp({ ...ports, plan: functions.plan, settings: project.settings, log() {} });
  return sales;
}

function groupsOf<K>(sales: Sale[], keyOf: (sale: Sale) => K) {
  const keys = new Map(sales.map((sale) => [JSON.stringify(keyOf(sale)), keyOf(sale)]));
  return [...keys].map(([text, key]) => [key, sales.filter((sale) => JSON.stringify(keyOf(sale)) === text)] as const);
}

const total = (sales: Sale[]) => sales.reduce((sum, { amount }) => sum + amount, 0);
const idsOf = (sales: Iterable<{ id: string }>) => [...sales].map(({ id }) => id).sort();

export const groupScenarios: Record<string, Scenario> = {
  /** A bounded join of a collection with its own totals, a side input, random keys, and a redeploy. */
  async join(sim) {
    const pad = padding(sim);
    const revision = (hasExtraStep: boolean) =>
      pipeline("join", (p) => {
        const read = p.read(fromFiles("gs://in/*.jsonl", jsonl<Sale>()));
        const sales = hasExtraStep ? read.filter(() => true) : read;
        const amounts = sales.map(({ shop, amount }) => [shop, amount]);
        const everything = sales
          .map(({ amount }) => amount)
          .combineGlobally(combiners.sum)
          .asSingleton();
        const scattered = sales
          .keyBy(() => sim.random.between(0, 3))
          .groupByKey({ partitions: 2 })
          .flatMap(([, group]) => [...group].map(({ id, shop }) => [shop, { id, pad }] as const));
        coGroupByKey({ sales: scattered, totals: amounts.combinePerKey(combiners.sum, { partitions: 2 }) })
          .map(([shop, { sales, totals }], { sides }) => [shop, idsOf(sales), [...totals], sides.everything], {
            sides: { everything },
          })
          .write(toFiles("gs://out/", jsonl()));
      });
    await sim.deploy(revision(false));
    const sales = putAll(sim, makeFiles(sim));
    const run = await runBounded(sim, { meanwhile: () => aWhile(sim).then(() => sim.deploy(revision(true))) });
    await sim.finish();
    expectThat(run.state === "done", `The run is ${run.state}: ${run.error}`);
    const expected = groupsOf(sales, ({ shop }) => shop).map(([shop, group]) => [
      shop,
      idsOf(group),
      [total(group)],
      total(sales),
    ]);
    expectSame("The join", expected, await sim.project.jsonLines("gs://out/"));
  },

  /** Rows may come late, and are then dead letters. */
  async windows(sim) {
    const pad = padding(sim);
    const windowed = pipeline("windows", (p) =>
      timedSales(p)
        .map(flaky(sim))
        .windowInto(fixedWindows(WINDOW_MS))
        .map(({ shop, id }) => [shop, { id, pad }])
        .groupByKey({ partitions: 2 })
        .map(([shop, group], { window }) => ({ shop, start: window.start, ids: idsOf(group) }))
        .write(toFiles("gs://out/", jsonl())),
    );
    await sim.deploy(windowed);
    const files = makeFiles(sim);
    await landAll(sim, files);
    await sim.finish();
    const panes = await sim.project.jsonLines<{ shop: string; start: number; ids: string[] }>("gs://out/");
    await expectAccountedFor(
      sim,
      files,
      panes.flatMap(({ ids }) => ids),
    );
    const written = files.flatMap((file) => file.sales).filter(({ id }) => panes.some(({ ids }) => ids.includes(id)));
    const expected = groupsOf(written, (sale) => ({ shop: sale.shop, start: windowOf(sale) }));
    expectSame(
      "One pane for each window",
      expected.map(([key, group]) => ({ ...key, ids: idsOf(group) })),
      panes,
    );
  },

  /** Two groupings in a row and a windowed side input. Nothing may be late, so each watermark must be right. */
  async backfill(sim) {
    await sim.deploy(
      pipeline("backfill", (p) => {
        const windowed = timedSales(p).windowInto(fixedWindows(WINDOW_MS));
        const byShop = windowed
          .map(({ shop, amount }) => [shop, amount])
          .combinePerKey(combiners.sum, { partitions: 2 });
        const all = windowed.map(({ amount }) => amount).asArray();
        byShop
          .map(([, sum]) => ["all", sum])
          .combinePerKey(combiners.sum, { partitions: 1 })
          .map(([, sum], { window, sides }) => [window.start, sum, sides.all.length], { sides: { all } })
          .write(toFiles("gs://out/", jsonl()));
      }),
    );
    const sales = await backfill(sim, makeFiles(sim));
    await sim.finish();
    const expected = groupsOf(sales, windowOf).map(([start, group]) => [start, total(group), group.length]);
    expectSame("Totals", expected, await sim.project.jsonLines("gs://out/"));
    expectSame("Dead letters", [], await sim.project.deadLetters());
  },

  /** Early, on-time and late panes. Discarding ones hold each row once, and accumulating ones grow. */
  async triggers(sim) {
    const { random } = sim;
    const accumulation = random.pick(["discarding", "accumulating"] as const);
    const early = random.pick([afterCount(2), afterProcessingTime("1m")]);
    const windows = accumulation === "discarding" && random.chance(0.5) ? sessions("3m") : fixedWindows(WINDOW_MS);
    const trigger = afterWatermark({ early, late: afterCount(1) });
    await sim.deploy(
      pipeline("triggers", (p) =>
        timedSales(p)
          .windowInto(windows, { trigger, accumulation, allowedLateness: "15m" })
          .keyBy(({ shop }) => shop)
          .groupByKey({ partitions: 2 })
          .map(([shop, group], { window, pane }) => ({ of: `${shop} ${window.start}`, ...pane, ids: idsOf(group) }))
          .write(toFiles("gs://out/", jsonl())),
      ),
    );
    const files = makeFiles(sim);
    await landAll(sim, files);
    await sim.finish();
    const panes = await sim.project.jsonLines<{ of: string; index: number; ids: string[] }>("gs://out/");
    const isSuperseded = (pane: (typeof panes)[0]) =>
      panes.some(({ of, index }) => of === pane.of && index > pane.index);
    const counted = accumulation === "discarding" ? panes : panes.filter((pane) => !isSuperseded(pane));
    await expectAccountedFor(
      sim,
      files,
      counted.flatMap(({ ids }) => ids),
    );
  },

  /** A lookup that is read anew while rows flow. A row sees one whole copy of it. */
  async lookup(sim) {
    const rates = (rate: number) => SHOPS.map((shop) => `${JSON.stringify({ shop, rate, pad })}\n`).join("");
    const pad = padding(sim);
    sim.project.objects.put("gs://ref/rates.jsonl", rates(1));
    await sim.deploy(
      pipeline("lookup", (p) => {
        const table = p.read(fromFiles("gs://ref/rates.jsonl", jsonl<{ rate: number }>())).asArray({ refresh: "4m" });
        p.read(watchFiles("gs://in/*.jsonl", jsonl<Sale>()))
          .map(({ id }, { sides }) => ({ id, seen: sides.table.map(({ rate }) => rate).join("") }), {
            sides: { table },
          })
          .write(toFiles("gs://out/", jsonl()));
      }),
    );
    const files = makeFiles(sim);
    await landAll(sim, files.slice(0, 2));
    sim.project.objects.put("gs://ref/rates.jsonl", rates(2));
    await landAll(sim, files.slice(2));
    await sim.finish();
    const rows = await sim.project.jsonLines<{ id: string; seen: string }>("gs://out/");
    await expectAccountedFor(
      sim,
      files,
      rows.map(({ id }) => id),
    );
    expectSame(
      "Rows that saw a mixed lookup",
      [],
      rows.filter(({ seen }) => !/^(111|222)$/.test(seen)),
    );
  },

  /** A message that is delivered twice is taken once. */
  async messages(sim) {
    await sim.deploy(
      pipeline("messages", (p) =>
        p
          .read(fromPubSub("sales"))
          .map(({ attributes }) => attributes.id)
          .write(toFiles("gs://out/", jsonl())),
      ),
    );
    const ids = ["a", "b", "c", "d"];
    for (const id of ids) {
      const data = Buffer.alloc(sim.random.pick([10, 10, 200_000]));
      await sim.functions.publish("sales", [{ data, attributes: { id } }]);
      await aWhile(sim);
    }
    await sim.finish();
    expectSame("Messages", ids, await sim.project.jsonLines("gs://out/"));
  },
};
