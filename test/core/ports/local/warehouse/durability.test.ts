import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { build } from "esbuild";
import { expect, onTestFinished, test } from "vitest";
import { ManualClock } from "../../../../../core/ports/local/manual-clock.ts";
import { PROJECT, scratchFolder } from "../../../../contract/scratch.ts";
import { edgeFields, edgeLines, edgeRows } from "../../../../contract/warehouse-edges.ts";
import { openWarehouse, ref, refused, succeeds } from "../../../../contract/warehouse-kit.ts";

test("tables, finished jobs and unfinished jobs are there after reopening", async () => {
  const folder = scratchFolder();
  const [path, clock] = [join(folder, "warehouse.duckdb"), new ManualClock()];
  const jobDurationMs = (job: { jobReference: { jobId: string } }) => (job.jobReference.jobId === "slow" ? 1000 : 0);
  const first = await openWarehouse({ path, clock, jobDurationMs });
  const destinationTable = ref("t", "warehouse", "local");
  const done = await succeeds(
    first.load("", edgeLines.join("\n"), { schema: { fields: edgeFields }, destinationTable }),
  );
  const slow = await first.load("t", [{ id: 1 }], {}, { jobId: "slow" });
  const tables = await first.warehouse.listTables("local");
  await first.local.close();
  expect(readdirSync(folder)).toEqual(["warehouse.duckdb"]);

  const { warehouse, rows, ids } = await openWarehouse({ path, clock, objects: first.objects });
  expect(await warehouse.listTables("local")).toEqual(tables);
  expect(await rows(destinationTable)).toEqual(edgeRows);
  expect((await warehouse.query("local", "select count(*) n from warehouse.t")).rows).toEqual([{ n: "9" }]);
  expect(await warehouse.getJob(done.jobReference)).toEqual(done);
  for (const job of [done, slow]) await refused(warehouse.insertJob(job), "conflict", "duplicate");
  clock.advance(1000);
  expect(await ids("t")).toEqual([1]);
});

test("rows outlast the release of memory that comes with many tables, and a large row still fits", async () => {
  const { load, ids, rows } = await openWarehouse({ path: join(scratchFolder(), "warehouse.duckdb") });
  for (let id = 0; id < 60; id++) await succeeds(load(`t${id}`, [{ id }]));
  expect([await ids("t0"), await ids("t59")]).toEqual([[0], [59]]);
  const text = "x".repeat(30_000_000);
  await succeeds(load("large", [{ text }], { schema: { fields: [{ name: "text", type: "STRING" }] } }));
  expect((await rows(ref("large")))[0].text === text).toBe(true);
});

/** Runs numbered jobs without end. Each adds 500 rows, and every third also a column. */
const WRITER = `
  import { systemClock as clock } from "./core/ports/index.ts";
  import { MemoryObjects } from "./core/ports/local/memory-objects.ts";
  import { LocalWarehouse } from "./core/ports/local/warehouse/index.ts";
  const objects = new MemoryObjects(clock);
  const warehouse = await LocalWarehouse.open({ path: process.argv[2], objects, clock });
  for (let id = Number(process.argv[3]); ; id++) {
    objects.put("gs://staging/rows", \`{"id":\${id}}\\n\`.repeat(500));
    const names = ["id", ...Array.from({ length: id / 3 }, (_, i) => "c" + i)];
    const load = {
      sourceUris: ["gs://staging/rows"],
      sourceFormat: "NEWLINE_DELIMITED_JSON",
      destinationTable: ${JSON.stringify(ref("t"))},
      schema: { fields: names.map((name) => ({ name, type: "INT64" })) },
      schemaUpdateOptions: ["ALLOW_FIELD_ADDITION"],
    };
    await warehouse.insertJob({ jobReference: { projectId: "${PROJECT}", jobId: "j" + id }, configuration: { load } });
    console.log(id);
  }`;

test("after kill -9, a table holds the rows of exactly the jobs that are DONE", async () => {
  const path = join(scratchFolder(), "warehouse.duckdb");
  // Inside the project, where the writer's imports resolve.
  mkdirSync(".cache", { recursive: true });
  const outfile = ".cache/warehouse-writer.mjs";
  const stdin = { contents: WRITER, resolveDir: process.cwd() };
  await build({ stdin, outfile, bundle: true, packages: "external", format: "esm", platform: "node" });
  let jobs = 0;
  for (const jobsBeforeKill of [1, 3, 5, 8]) {
    const writer = spawn(process.execPath, [outfile, path, String(jobs)], { stdio: ["ignore", "pipe", "inherit"] });
    onTestFinished(() => void writer.kill("SIGKILL"));
    const exited = once(writer, "exit");
    let acknowledged = 0;
    for await (const line of createInterface(writer.stdout))
      if ((acknowledged = Number(line) + 1) === jobs + jobsBeforeKill) writer.kill("SIGKILL");
    expect(await exited).toEqual([null, "SIGKILL"]);

    const { warehouse, local, fields } = await openWarehouse({ path });
    while (await warehouse.getJob({ projectId: PROJECT, jobId: `j${jobs}` })) jobs++;
    expect(jobs).toBeGreaterThanOrEqual(acknowledged);
    const { rows } = await warehouse.query(PROJECT, "select id, count(*) n from shop.t group by id order by id");
    expect(rows).toEqual(Array.from({ length: jobs }, (_, id) => ({ id: String(id), n: "500" })));
    expect(await fields("t")).toHaveLength(1 + Math.floor((jobs - 1) / 3));
    await local.close();
  }
});
