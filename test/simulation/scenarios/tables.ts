import { fromBigQuery, fromFiles, jsonl, pipeline, toBigQuery, toFiles, watchFiles, type WatchOptions } from "weirflow";
import { HOUR_MS } from "../../../core/base/time.ts";
import type { DeadLetter, DeadLetterRow } from "../../../core/runtime/bundle/dead-letters.ts";
import { reloadFile } from "../../../core/io/files/file-commands.ts";
import type { Job } from "../../../core/ports/warehouse.ts";
import { replay } from "../../../core/operations/replay/index.ts";
import { SIMULATED_REJECTION } from "../../../testing/simulation/jobs.ts";
import type { Simulation } from "../../../testing/simulation/simulation.ts";
import {
  aWhile,
  expectAccountedFor,
  expectCounts,
  expectSame,
  expectThat,
  type FeedFile,
  landAll,
  liveCounts,
  makeFile,
  makeFiles,
  runBounded,
  type Sale,
  type Scenario,
  SHOPS,
} from "../feed.ts";

const schema = "id:STRING:REQUIRED,shop:STRING,amount:INT64,at:INT64";
const byShop = ({ shop }: Sale) => `sales.${shop}`;
const SHOP_TABLES = SHOPS.map((shop) => `sales.${shop}`);

type Table = string | ((sale: Sale) => string);

function loading(table: Table, options: object, watching: WatchOptions = {}) {
  return pipeline("loading", (p) =>
    p.read(watchFiles("gs://in/**/*.jsonl", jsonl<Sale>(), watching)).write(toBigQuery(table, { schema, ...options })),
  );
}

async function idsIn(sim: Simulation, ...tables: string[]) {
  const ids: string[] = [];
  for (const table of tables) {
    const [datasetId, tableId] = table.split(".");
    const exists = await sim.project.warehouse.getTable({ projectId: "local", datasetId, tableId });
    if (exists) ids.push(...(await sim.project.rows(table)).map(({ id }) => id as string));
  }
  return ids;
}

const idsOf = (sales: Sale[]) => sales.map(({ id }) => id);
const sorted = (ids: string[]) => ids.toSorted().join();

/** Reads the tables whenever they may have changed. `problemWith` says what is wrong with what a reader then sees. */
function watchTables(
  sim: Simulation,
  tables: string[],
  problemWith: (ids: string[], table: string) => string | undefined,
) {
  sim.onTablesChanged = async () => {
    for (const table of tables) {
      const problem = problemWith(await idsIn(sim, table), table);
      if (problem) sim.violate(`A reader of ${table} saw ${problem}.`);
    }
  };
}

/** No row is there twice, and the rows that each batch has for the table are all there or none. */
function watchBatches(sim: Simulation, table: Table, batches: FeedFile[][]) {
  watchTables(sim, typeof table === "string" ? [table] : SHOP_TABLES, (ids, name) => {
    if (new Set(ids).size < ids.length) return "a row twice";
    const torn = batches.find((files) => {
      const own = files
        .flatMap(({ sales }) => sales)
        .filter((sale) => typeof table === "string" || table(sale) === name);
      return new Set(own.map(({ id }) => ids.includes(id))).size > 1;
    });
    return torn && `a part of ${torn[0].uri}`;
  });
}

/** A batch that BigQuery rejected waits for a person to replay it. */
async function finishAndReplay(sim: Simulation) {
  await sim.finish();
  if (!(await sim.project.deadLetters()).some(({ reason }) => reason.includes(SIMULATED_REJECTION))) return;
  await sim.command(replay);
  await sim.finish();
}

/** Small limits send most batches through temporary tables. */
function smallPartitions({ random }: Simulation) {
  return random.pick([{}, { maxFilesPerPartition: 1 }, { maxFileSize: 600, maxFilesPerPartition: 2 }]);
}

async function appending(sim: Simulation, table: Table, options: object) {
  await sim.deploy(loading(table, options));
  const files = makeFiles(sim, { badShare: 0.03 }).slice(0, 3);
  watchBatches(
    sim,
    table,
    files.map((file) => [file]),
  );
  await landAll(sim, files);
  await finishAndReplay(sim);
  const written = await idsIn(sim, "sales.all", ...SHOP_TABLES);
  await expectAccountedFor(sim, files, written);
  await expectCounts(liveCounts(sim), { rowsWritten: written.length });
}

/** The tables are seen as they were or as they end, and a failed run is finished by a replay or by another run. */
async function replacing(sim: Simulation, table: Table, options: object) {
  const files = makeFiles(sim).slice(0, 2);
  const sales = files.flatMap((file) => file.sales);
  const tableOf = (sale: Sale) => (typeof table === "string" ? table : table(sale));
  const tables = [...new Set(sales.map(tableOf))];
  const kept = "writeDisposition" in options ? [] : ["old"];
  await sim.project.createTable(tables[0], { schema, rows: [{ id: "old" }] });
  sim.project.clock.advance(10_000);
  const final = (name: string) => [
    ...(name === tables[0] ? kept : []),
    ...idsOf(sales.filter((sale) => tableOf(sale) === name)),
  ];
  watchTables(sim, tables, (ids, name) =>
    [name === tables[0] ? "old" : "", sorted(final(name))].includes(sorted(ids)) ? undefined : `only ${sorted(ids)}`,
  );
  for (const { uri, text } of files) sim.project.objects.put(uri, text);
  await sim.deploy(
    pipeline("replacing", (p) =>
      p.read(fromFiles("gs://in/*.jsonl", jsonl<Sale>())).write(toBigQuery(table, { schema, ...options })),
    ),
  );
  const run = await runBounded(sim);
  expectThat(run.state === "done" || run.error!.includes(SIMULATED_REJECTION), `The run failed: ${run.error}`);
  await finishAndReplay(sim);
  if (run.state === "failed" && (kept.length === 0 || !run.counts!.rowsWritten)) await runBounded(sim);
  for (const name of tables) expectSame(name, final(name), await idsIn(sim, name));
}

export const tableScenarios: Record<string, Scenario> = {
  loads: (sim) =>
    appending(sim, "sales.all", sim.random.pick([{}, { triggeringFrequency: "5m" }, { tempFileFormat: "AVRO" }])),

  /** Now and then a temporary table expires just before it is copied. */
  async destinations(sim) {
    let expiriesLeft = sim.random.pick([0, 2]);
    sim.onCall = async ({ name, args }) => {
      const copy = name === "warehouse.insertJob" ? (args[0] as Job).configuration.copy : undefined;
      if (copy && expiriesLeft-- > 0) await sim.project.warehouse.deleteTable(sim.random.pick(copy.sourceTables));
    };
    await appending(sim, byShop, { ...smallPartitions(sim), maxFilesPerBundle: sim.random.pick([1, 20]) });
  },

  /** More files in ten seconds than BigQuery allows changes to a table. */
  async burst(sim) {
    await sim.deploy(loading("sales.all", {}));
    const ids = Array.from({ length: 9 }, (_, i) => `f${i}:1`);
    for (const [i, id] of ids.entries()) {
      await sim.land(`gs://in/f${i}.jsonl`, JSON.stringify({ id }));
      await sim.pass(1000);
    }
    await finishAndReplay(sim);
    expectSame("The table", ids, await idsIn(sim, "sales.all"));
  },

  truncation: (sim) =>
    replacing(sim, sim.random.pick(["sales.all", byShop]), {
      ...smallPartitions(sim),
      writeDisposition: "WRITE_TRUNCATE",
    }),

  boundedLoads: (sim) => replacing(sim, byShop, smallPartitions(sim)),
  writeStreams: (sim) => appending(sim, sim.random.pick(["sales.all", byShop]), { method: "STORAGE_WRITE_API" }),
  pendingStreams: (sim) => replacing(sim, sim.random.pick(["sales.all", byShop]), { method: "STORAGE_WRITE_API" }),

  /** A table is read by an export job or by the Storage Read API, and what that made is cleaned up. */
  async tableReads(sim) {
    const rows = makeFile(sim, "table").sales;
    await sim.project.createTable("sales.all", { schema, rows: rows.map((row) => ({ ...row })) });
    const source = fromBigQuery<{ id: string }>({
      ...sim.random.pick([{ table: "sales.all" }, { query: "SELECT id FROM sales.all" }]),
      method: sim.random.pick(["EXPORT", "DIRECT_READ"] as const),
    });
    await sim.deploy(
      pipeline("reading", (p) =>
        p
          .read(source)
          .map(({ id }) => id)
          .write(toFiles("gs://out/", jsonl())),
      ),
    );
    const run = await runBounded(sim);
    await sim.finish();
    expectThat(run.state === "done" || run.error!.includes(SIMULATED_REJECTION), `The run failed: ${run.error}`);
    expectSame("The rows", run.state === "done" ? idsOf(rows) : [], await sim.project.jsonLines("gs://out/"));
  },

  /** A folder reaches its table in one step, and only then leaves the bucket. */
  async folders(sim) {
    await sim.deploy(loading("sales.all", smallPartitions(sim), { waitFor: "_SUCCESS", archiveTo: "gs://archive/" }));
    const files = makeFiles(sim, { folder: "day/" }).slice(0, 3);
    watchBatches(sim, "sales.all", [files]);
    sim.onCall = async ({ name, args }) => {
      if (name === "objects.copy" && (await idsIn(sim, "sales.all")).length === 0)
        sim.violate(`${args[0] as string} was moved too soon.`);
    };
    await landAll(sim, files);
    await sim.land("gs://in/day/_SUCCESS", "");
    await finishAndReplay(sim);
    await expectAccountedFor(sim, files, await idsIn(sim, "sales.all"));
    expectSame("Files left", ["gs://in/day/_SUCCESS"], Object.keys(await sim.project.files("gs://in/")));
  },

  /** Each version of a file takes the place of the one before, in every table that either reached. */
  async corrections(sim) {
    const table = sim.random.pick(["sales.all", byShop]);
    await sim.deploy(loading(table, {}, { onChange: "replace" }));
    const versions = ["a", "b", "c"].map((version) => makeFile(sim, "changing", { version }));
    const other = makeFile(sim, "other");
    watchBatches(
      sim,
      table,
      [...versions, other].map((file) => [file]),
    );
    await landAll(sim, [versions[0], other, ...versions.slice(1)]);
    await finishAndReplay(sim);
    expectSame("The tables", [...versions[2].ids, ...other.ids], await idsIn(sim, "sales.all", ...SHOP_TABLES));
  },

  /** One bad row keeps its whole file out, a reloaded file is in once, and the silence afterwards is reported. */
  async reloads(sim) {
    await sim.deploy(loading("sales.all", {}, { onChange: "replace", onBadRow: "rejectFile", silentAfter: "20m" }));
    const [sound, spoilt] = ["sound", "spoilt"].map((name) => makeFile(sim, name));
    await sim.land(spoilt.uri, `${spoilt.text}{\n`);
    await landAll(sim, [sound]);
    await sim.settle();
    // If its event was lost, only the sweep finds it.
    if ((await idsIn(sim, "sales.all")).length === 0) await sim.finish();
    await sim.command((runtime) => reloadFile(runtime, sound.uri));
    await finishAndReplay(sim);
    await sim.pass(40 * 60_000);
    expectSame("The table", sound.ids, await idsIn(sim, "sales.all"));
    const letters = await sim.project.deadLetters();
    expectThat(
      letters.some(({ file }) => file === spoilt.uri),
      "The file with a bad row was not set aside.",
    );
    expectThat(
      sim.project.logs.some(({ event }) => event === "feed-silent"),
      "The silence was not reported.",
    );
  },

  /** The table is always one whole snapshot, never goes back to an older one, and ends as the newest sound one. */
  async snapshots(sim) {
    await sim.deploy(loading("sales.all", { ...smallPartitions(sim), replace: "perFile" }));
    const names = sim.random.pick([
      ["mon", "tue", "wed"],
      ["mon", "tue", "tue"],
    ]);
    const snapshots = names.map((name, index) => makeFile(sim, name, { version: `v${index}` }));
    let newest = -1;
    watchTables(sim, ["sales.all"], (ids) => {
      const index = snapshots.findIndex((snapshot) => sorted(snapshot.ids) === sorted(ids));
      if (index < newest || (index < 0 && ids.length > 0)) return `${sorted(ids)} after snapshot ${newest}`;
      newest = index;
      return undefined;
    });
    for (const { uri, text } of [
      ...snapshots,
      { uri: "gs://in/thu.jsonl", text: sim.random.pick(["", '{"id":"x"}\n{\n']) },
    ]) {
      await sim.land(uri, text);
      await sim.pass(1);
      await aWhile(sim);
    }
    await finishAndReplay(sim);
    expectSame("The table", snapshots[2].ids, await idsIn(sim, "sales.all"));
  },

  /** Changes in any order give each key's newest row, unless that deletes it. */
  async merges(sim) {
    const { random } = sim;
    const merging = {
      schema: "id:STRING,version:INT64,gone:BOOL",
      mergeOn: ["id"],
      newestBy: "version",
      deleteWhen: "gone",
    };
    await sim.deploy(loading("sales.all", merging));
    const changes = Array.from({ length: 12 }, (_, version) => ({
      id: random.pick(["a", "b", "c", "d"]),
      version,
      gone: random.chance(0.25),
    }));
    const fileOf = changes.map(() => random.between(0, 2));
    for (const file of new Set(fileOf)) {
      const lines = changes.filter((_, i) => fileOf[i] === file).map((change) => `${JSON.stringify(change)}\n`);
      await sim.land(`gs://in/${file}.jsonl`, lines.join(""));
      await aWhile(sim);
    }
    await finishAndReplay(sim);
    const newest = [...new Map(changes.map((change) => [change.id, change])).values()].filter(({ gone }) => !gone);
    const rows = await sim.project.rows("sales.all");
    expectSame(
      "The table",
      newest.map(({ id, version }) => [id, String(version)]),
      rows.map(({ id, version }) => [id, version]),
    );
  },

  /** What is set aside outside any stage reaches `p.deadLetters()` once, as bad rows do. */
  async letters(sim) {
    const method = sim.random.pick(["FILE_LOADS", "STORAGE_WRITE_API"] as const);
    // The sink's schema lets through rows without a shop, which the table then refuses.
    await sim.project.createTable("sales.all", { schema: schema.replace("shop:STRING", "shop:STRING:REQUIRED") });
    await sim.deploy(
      pipeline("letters", (p) => {
        p.read(watchFiles("gs://in/*.jsonl", jsonl<Sale>())).write(toBigQuery("sales.all", { schema, method }));
        p.deadLetters().write(toFiles("gs://out/", jsonl()));
      }),
    );
    const [first, changed] = ["a", "b"].map((version) => makeFile(sim, "changing", { version }));
    await landAll(sim, [first]);
    // A change is held only once the first version is read, which waits for a sweep if its event was lost.
    for (await sim.settle(); !(await liveCounts(sim)).rowsRead; await sim.settle()) await sim.skip(HOUR_MS);
    await sim.land("gs://in/refused.jsonl", '{"id":"refused:1"}\n');
    await landAll(sim, [changed, ...makeFiles(sim, { badShare: 0.05 })]);
    await sim.finish();
    const letters = await sim.project.deadLetters();
    for (const uri of [changed.uri, "gs://in/refused.jsonl"])
      expectThat(
        letters.some(({ file }) => file === uri),
        `${uri} was not set aside.`,
      );
    const brief = ({ file, line, reason, rows }: DeadLetter | DeadLetterRow) => [file, line ?? null, reason, rows];
    expectSame("The letters", letters.map(brief), (await sim.project.jsonLines<DeadLetterRow>("gs://out/")).map(brief));
  },

  /** The SQL sees each row once, and only when it is in. */
  async afterLoad(sim) {
    await sim.project.createTable("sales.audit", { schema: "id:STRING" });
    await appending(sim, "sales.all", {
      afterLoad: "INSERT INTO sales.audit SELECT id FROM {{batch}} JOIN {{table}} USING (id)",
    });
    expectSame("The audit", await idsIn(sim, "sales.all"), await idsIn(sim, "sales.audit"));
  },
};
