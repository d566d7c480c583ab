import { setTimeout as pause } from "node:timers/promises";
import { expect, test, type TestContext } from "vitest";
import { eventually } from "../support/command.ts";
import { partitionOf } from "../../core/base/hash.ts";
import { googlePorts } from "../../core/ports/google/index.ts";
import { sharedEmulators } from "../contract/emulators.ts";
import { needsData } from "../support/shared-data.ts";
import { childrenOf, idsFile, idsIn, idsPipeline, isAlive, LANDING, liveProject, range } from "./dev-server.ts";
import { publicDataProject } from "./public-data.ts";

const emulators = sharedEmulators();
const KILLS = Number(process.env.WEIRFLOW_KILLS ?? 8);

async function runningEmulators(context: TestContext) {
  const { pubsub, firestore } = await emulators(context);
  return { PUBSUB_EMULATOR_HOST: pubsub, FIRESTORE_EMULATOR_HOST: firestore };
}

test("King Lear, the bird strikes and the weather give the known results", async (context) => {
  needsData(context);
  const env = await runningEmulators(context);
  const { dev, expectResults } = publicDataProject();
  const server = await dev(["--emulators"], env);
  expect(childrenOf(server.pid).filter(({ command }) => command.includes("java"))).toEqual([]);
  await server.says(/The run is done/);
  await expectResults();
});

test("a restart on empty emulators loads nothing twice, and neither does a run without them", async (context) => {
  const env = await runningEmulators(context);
  const { dev, land, rows, weirflow } = liveProject({ "pipeline.ts": idsPipeline(undefined, "", "in/*.csv") });
  land("in/a.csv", idsFile([1]));
  await weirflow("run", "pipeline.ts");

  const first = await dev(["--emulators"], env);
  land("in/b.csv", idsFile([2]));
  await first.writes(1);
  expect((await weirflow("status")).stdout).toContain("b.csv");
  await first.stop("SIGKILL");

  land("in/c.csv", idsFile([3]));
  const second = await dev(["--emulators"]);
  await second.writes(1);
  const children = childrenOf(second.pid).filter(({ command }) => /java|instance-main\.js/.test(command));
  expect(await second.stop()).toBe(0);
  expect(children.filter(({ pid }) => isAlive(pid))).toEqual([]);

  expect(JSON.parse((await weirflow("run", "pipeline.ts", "--json")).stdout).rowsRead).toBe(0);
  expect(idsIn(await rows("d.ids"))).toEqual([1, 2, 3]);
});

test("a message published to the emulator is streamed into the table, with or without data", async (context) => {
  const env = await runningEmulators(context);
  const { dev, rows } = liveProject({
    "pipeline.ts": `
      import { fromPubSub, pipeline, toBigQuery } from "weirflow";
      export default pipeline("clicks", (p) => {
        p.read(fromPubSub("clicks")).map(({ attributes }) => attributes).write(toBigQuery("d.ids", { schema: "id:STRING", method: "STORAGE_WRITE_API" }));
      });`,
  });
  const server = await dev(["--emulators"], env);
  const ports = googlePorts({
    projectId: "local",
    namespace: "unused",
    endpoints: { pubsub: env.PUBSUB_EMULATOR_HOST },
  });
  await ports.messages.publish(
    "clicks",
    ["data", ""].map((data, i) => ({ data: Buffer.from(data), attributes: { id: `${i}` } })),
  );
  await ports.close();
  await server.writes(2);
  expect(idsIn(await rows("d.ids"))).toEqual([0, 1]);
});

test(
  `${KILLS} kills of functions while files land lose and double nothing`,
  { timeout: 180_000 + KILLS * 6000 },
  async (context) => {
    const env = await runningEmulators(context);
    const { dev, land, rows } = liveProject({
      "pipeline.ts": `
      import { afterCount, combiners, csv, globalWindow, pipeline, repeatedly, toBigQuery, watchFiles } from "weirflow";
      export default pipeline("kills", (p) => {
        const ids = p.read(watchFiles("gs://landing/*.csv", csv({ schema: "id:INT64" })));
        ids.write(toBigQuery("d.ids", { schema: "id:INT64" }));
        ids.windowInto(globalWindow(), { trigger: repeatedly(afterCount(1)), accumulation: "discarding" })
          .map(({ id }) => [id % 3, id])
          .combinePerKey(combiners.sum)
          .map(([, total]) => ({ total }))
          .write(toBigQuery("d.totals", { schema: "total:INT64" }));
      });`,
    });
    const server = await dev(["--emulators"], env);
    const rowsPerFile = 200;
    let files = 0;
    const landOne = () => land(`${LANDING}/${files}.csv`, idsFile(range(files++ * rowsPerFile, rowsPerFile)));
    landOne();
    await server.writes(rowsPerFile);

    // The choices follow from the count. What they hit depends on the machine, which is the point of real kills.
    for (let kills = 0, turn = 0; kills < KILLS; turn++) {
      landOne();
      // Without this a slow machine would only ever kill processes that are still starting.
      await server.writes((files - 12) * rowsPerFile);
      await pause(200 + partitionOf(`pause ${turn}`, 800));
      const functions = childrenOf(server.pid).filter(({ command }) => command.includes("instance-main.js"));
      const victim = functions[partitionOf(`victim ${turn}`, functions.length)];
      if (victim && process.kill(victim.pid, "SIGKILL")) kills++;
    }

    const all = range(0, files * rowsPerFile);
    await server.writes(all.length);
    await eventually(async () => {
      const totals = await rows("d.totals");
      expect(totals.reduce((sum, { total }) => sum + Number(total), 0)).toBe(all.reduce((a, b) => a + b));
      expect(idsIn(await rows("d.ids"))).toEqual(all);
    });
    expect(server.output()).toContain("ended with SIGKILL");
    expect(server.output()).not.toContain("parked");
    console.log(`${KILLS} kills, ${files} files, ${all.length} rows`);
  },
);
