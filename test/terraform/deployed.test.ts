import { existsSync } from "node:fs";
import { join } from "node:path";
import { parquetWriteBuffer } from "hyparquet-writer";
import { expect, test, type TestContext, vi } from "vitest";
import { sharedEmulators } from "../contract/emulators.ts";
import { project } from "../support/command.ts";
import { requireOrSkip } from "../support/shared-data.ts";
import { emulatedCloud, launch, NODE24, unpack } from "./emulated-cloud.ts";
import { builtRoot, fixture, needsTerraform } from "./tools.ts";

const emulators = sharedEmulators();
const PROJECT = "weirflow-test";
const PATIENCE = { timeout: 90_000, interval: 200 };

function needsTools(context: TestContext) {
  needsTerraform(context);
  requireOrSkip(context, existsSync(NODE24), "Node 24 (set WEIRFLOW_NODE24)");
}

test("the bundle, wired as Terraform wires it, ingests a file", async (context) => {
  needsTools(context);
  const running = await emulators(context);
  const root = await builtRoot(fixture("feed.ts"), { bucket: "landing", feed: "orders", dataset: "sales" });
  const resources = await root.deploy({
    environment: "prod",
    params: { bucket: "prod-landing", dataset: "prod_sales" },
  });
  const cloud = await emulatedCloud(root.folder, resources, running);
  const place = ["--project", PROJECT, "--environment", "prod"];
  const named = [...place, "--pipeline", "Order.feed_with-a-long-name"];

  await cloud.land("gs://prod-landing/orders/monday.csv", "id,country\n1,FR\nprivate-text,FR\n");
  await vi.waitFor(
    async () => expect(await cloud.rows(PROJECT, "prod_sales", "orders_fr")).toEqual([{ id: "1", country: "FR" }]),
    PATIENCE,
  );

  const entry = cloud.output
    .filter((line) => line.startsWith("{"))
    .map((line) => JSON.parse(line))
    .find(({ event }) => event === "dead-letters");
  expect(entry).toMatchObject({
    pipeline: "Order.feed_with-a-long-name",
    file: "gs://prod-landing/orders/monday.csv",
    stage: expect.any(String),
    task: expect.any(String),
  });
  expect(cloud.output.join("\n")).not.toContain("private-text");
  const filters = resources("google_monitoring_alert_policy").flatMap(
    (policy) => policy.conditions[0].condition_matched_log,
  );
  expect(filters.filter(({ filter }) => filter.includes(`"${entry.event}"`))).toHaveLength(1);

  expect(JSON.parse((await cloud.weirflow("dead-letters", "--json", ...named)).stdout)).toMatchObject([{ line: 3 }]);
  expect((await cloud.weirflow("status", ...named)).stdout).toContain("monday.csv");

  expect(await cloud.weirflow("replay", fixture("feed.ts"), ...place)).toMatchObject({ status: 3 });

  const local = join(project({ "people.csv": "id\n7\n" }).folder, "people.csv");
  const load = ["load", local, "--table", "prod_sales.people", "--temp-location", "gs://scratch/load"];
  expect(await cloud.weirflow(...load, "--project", PROJECT)).toMatchObject({ status: 0 });
  expect(await cloud.rows(PROJECT, "prod_sales", "people")).toEqual([{ id: "7" }]);

  cloud.objects.put("gs://prod-landing/orders/before-the-deploy.csv", "id,country\n2,DE\n");
  const backfill = await cloud.weirflow("run", fixture("feed.ts"), "--json", ...place);
  expect(JSON.parse(backfill.stdout)).toMatchObject({ rowsRead: 1, rowsWritten: 1 });
  expect((await cloud.weirflow("rows", "prod_sales.orders_de", "--project", PROJECT)).stdout).toBe(
    '{"id":"2","country":"DE"}\n',
  );
});

test("a bounded pipeline runs on the deployed functions, by command and on schedule", async (context) => {
  needsTools(context);
  const running = await emulators(context);
  const root = await builtRoot(fixture("nightly.ts"), { dataset: "texts" });
  const resources = await root.deploy({ params: { dataset: "live" }, schedule: { cron: "0 3 * * *" } });
  const cloud = await emulatedCloud(root.folder, resources, running);
  const run = (...args: string[]) => cloud.weirflow("run", fixture("nightly.ts"), "--project", PROJECT, ...args);
  const status = async () =>
    (await cloud.weirflow("status", "--json", "--project", PROJECT, "--pipeline", "nightly")).stdout;
  cloud.objects.put("gs://exports/words/a.txt", "again again\n");
  const row = { word: "again", count: "2" };

  await cloud.fire("0 3 * * *");
  await vi.waitFor(async () => expect(await cloud.rows(PROJECT, "live", "words")).toEqual([row]), PATIENCE);
  await vi.waitFor(async () => expect(await status()).toContain('"done"'), PATIENCE);

  expect(JSON.parse((await run("--json")).stdout)).toMatchObject({ rowsRead: 1, rowsWritten: 1, loadJobs: 1 });
  expect(await cloud.rows(PROJECT, "live", "words")).toEqual([row, row]);

  expect(await run("--param", "dataset=texts")).toMatchObject({
    status: 2,
    stderr: expect.stringContaining("dataset=live"),
  });
  expect(await run("--environment", "prod")).toMatchObject({
    status: 1,
    stderr: expect.stringContaining("is not deployed"),
  });
});

test("the libraries that load on use work from the bundle", async (context) => {
  needsTools(context);
  const running = await emulators(context);
  const root = await builtRoot(fixture("libraries.ts"));
  const cloud = await emulatedCloud(root.folder, await root.deploy(), running);
  const columnData = [{ name: "word", data: ["column"] }];
  cloud.objects.put("gs://exports/words.parquet", new Uint8Array(parquetWriteBuffer({ columnData })));
  const load = {
    sourceUris: [cloud.objects.put("gs://exports/given.json", '{"word":"row"}\n').uri],
    sourceFormat: "NEWLINE_DELIMITED_JSON" as const,
    destinationTable: { projectId: PROJECT, datasetId: "texts", tableId: "given" },
    schema: { fields: [{ name: "word", type: "STRING" }] },
  };
  await cloud.warehouse.insertJob({ jobReference: { projectId: PROJECT, jobId: "given" }, configuration: { load } });

  expect(await cloud.weirflow("run", fixture("libraries.ts"), "--project", PROJECT)).toMatchObject({ status: 0 });
  expect(await cloud.rows(PROJECT, "texts", "streamed")).toEqual([{ word: "column" }]);
  expect(await cloud.rows(PROJECT, "texts", "loaded")).toEqual([{ word: "row" }]);
});

test("a function refuses to start on params that change the graph", async (context) => {
  needsTools(context);
  const params = { bucket: "landing", feed: "orders", dataset: "sales" };
  const folder = unpack((await builtRoot(fixture("feed.ts"), params)).folder);
  const config = {
    projectId: PROJECT,
    namespace: "n",
    stagingLocation: "gs://s",
    params: { ...params, feed: "returns" },
  };
  await expect(launch(folder, "tick", config)).rejects.toThrow("another graph than the one that was built");
});
