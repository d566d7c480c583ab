import { describe, expect, test } from "vitest";
import { fromFiles, jsonl, pipeline, toBigQuery } from "weirflow";
import { readReceipts } from "../../../core/io/files/receipts.ts";
import { type Job, warehouseError } from "../../../core/ports/warehouse.ts";
import { ids, lines, manyParts, paths, project, schema, watching, writing } from "./project.ts";

const jobIds = (jobs: Job[]) => jobs.map(({ jobReference }) => jobReference.jobId);
const writesTable = ({ configuration: { load, copy } }: Job) => (load ?? copy)?.destinationTable.tableId === "t";

describe.each(paths)("%s", (_, path) => {
  const options = { schema, ...path };

  test("a failure just after BigQuery accepted each job loads nothing twice, and no two batches share an ID", async () => {
    const bq = project();
    bq.hooks.after = () => Promise.reject(warehouseError("backendError", "The reply was lost."));
    await bq.run(ids(1, 2, 3), "d.t", options);
    await bq.run(ids(1, 2, 3), "d.t", options);
    expect(await bq.ids("d.t")).toEqual([1, 1, 2, 2, 3, 3]);
    expect(new Set(jobIds(bq.jobs)).size).toBe(path === manyParts ? 6 : 2);
    await bq.expectOnly("t");
  });

  test.each(["rateLimitExceeded", "quotaExceeded", "backendError"])(
    "a job that ended on %s is tried under a new ID",
    async (reason) => {
      const bq = project(
        {},
        { failJob: (job) => (/_[01]$/.test(job.jobReference.jobId) ? { reason, message: "Later." } : undefined) },
      );
      expect((await bq.run(ids(1, 2, 3), "d.t", options)).error).toBeUndefined();
      expect(new Set(jobIds(bq.jobs.filter(writesTable))).size).toBe(3);
      expect(await bq.ids("d.t")).toEqual([1, 2, 3]);
      await bq.expectOnly("t");
    },
  );

  test("a batch that failed for good is reported, blocks no other, and can be replayed", async () => {
    let isBroken = true;
    const bq = project(
      {},
      { failJob: (job) => (isBroken && writesTable(job) ? { reason: "invalid", message: "No good." } : undefined) },
    );
    const live = bq.deploy(watching("d.t", options));
    await live.land("gs://in/a", lines(ids(1, 2, 3)));
    const reason = expect.stringContaining(`${jobIds(bq.jobs).at(-1)} (invalid): No good.`);
    expect(await bq.deadLetters()).toMatchObject([{ file: "gs://in/a", rows: 3, reason }]);
    expect(await bq.tableIds()).toEqual([]);
    isBroken = false;
    await live.land("gs://in/b", lines(ids(4)));
    expect(await bq.ids("d.t")).toEqual([4]);
    await bq.replay(live);
    await bq.replay(live);
    expect(await bq.ids("d.t")).toEqual([1, 2, 3, 4]);
    await bq.expectOnly("t");
  });

  test("a job that was refused keeps its ID through a replay, in case a late attempt started it", async () => {
    const bq = project();
    const refused: Job[] = [];
    bq.hooks.before = (job) =>
      writesTable(job) && refused.push(job) && Promise.reject(warehouseError("accessDenied", "No."));
    const live = bq.deploy(watching("d.t", options));
    await live.land("gs://in/a", lines(ids(1, 2, 3)));
    bq.hooks.before = undefined;
    await bq.real.insertJob(refused[0]);
    await bq.replay(live);
    // Through temporary tables the late copy finds them gone and fails, which the replay then reports.
    if (path === manyParts) await bq.replay(live);
    expect(await bq.ids("d.t")).toEqual([1, 2, 3]);
    await bq.expectOnly("t");
  });
});

test("errors without an errorResult are a success", async () => {
  const bq = project();
  bq.hooks.after = (job) => ({
    ...job,
    status: { state: "DONE", errors: [{ reason: "invalid", message: "A warning." }] },
  });
  expect(await bq.run(ids(1), "d.t", { schema })).toMatchObject({ error: undefined, counts: { rowsWritten: 1 } });
});

test("one failed load stops the copy, and leaves no temporary table once the slow ones end", async () => {
  const isFirst = (job: Job) => job.jobReference.jobId.includes("load_0_0");
  const failJob = (job: Job) => (isFirst(job) ? { reason: "invalid", message: "No good." } : undefined);
  const bq = project({}, { failJob, jobDurationMs: (job) => (isFirst(job) ? 0 : 90_000) });
  expect((await bq.run(ids(1, 2, 3, 4, 5), "d.t", { schema, ...manyParts })).error).toMatch(/load_0_0_0 \(invalid\)/);
  await bq.expectOnly();
});

test("a bounded run fails once its other tables have settled, and a replay finishes it", async () => {
  let isBroken = true;
  const failJob = (job: Job) => (isBroken && writesTable(job) ? { reason: "invalid", message: "No good." } : undefined);
  const bq = project(
    {},
    {
      failJob: (job) => (job.jobReference.jobId.startsWith("given") ? undefined : failJob(job)),
      jobDurationMs: (job) => (writesTable(job) ? 0 : 90_000),
    },
  );
  await bq.given("d.t", { schema, rows: ids(9) });
  const run = bq.deploy(writing(ids(1, 2), (row) => (Number(row.id) === 1 ? "d.t" : "d.u"), { schema }));
  expect((await run.run()).error).toMatch(/local:d\.t\. BigQuery failed the job weirflow_\w+ \(invalid\): No good/);
  expect([await bq.ids("d.t"), await bq.ids("d.u")]).toEqual([[9], [2]]);
  isBroken = false;
  await bq.replay(run);
  expect([await bq.ids("d.t"), await bq.ids("d.u")]).toEqual([[1, 9], [2]]);
  await bq.expectOnly("t", "u");
});

test("temporary tables expire by themselves, and one that has is loaded again", async () => {
  const bq = project();
  bq.hooks.before = async ({ configuration: { copy } }) => {
    if (!copy) return;
    bq.hooks.before = undefined;
    expect(Number((await bq.real.getTable(copy.sourceTables[1]))!.expirationTime)).toBeGreaterThan(bq.clock.now());
    await bq.real.deleteTable(copy.sourceTables[1]);
  };
  expect((await bq.run(ids(1, 2, 3), "d.t", { schema, ...manyParts })).error).toBeUndefined();
  expect(bq.jobs.filter(writesTable)).toHaveLength(2);
  expect(await bq.ids("d.t")).toEqual([1, 2, 3]);
  await bq.expectOnly("t");
});

test("a reader polling during a slow truncation of many parts sees only the old rows or all the new", async () => {
  const bq = project(
    { paced: true },
    { jobDurationMs: ({ jobReference }) => (jobReference.jobId.startsWith("given") ? 0 : 70_000) },
  );
  await bq.given("d.t", { schema, rows: ids(0) });
  for (const id of [1, 3, 5]) bq.objects.put(`gs://in/${id}`, lines(ids(id, id + 1)));
  const seen = new Set<string>();
  const sleep = bq.clock.sleep.bind(bq.clock);
  bq.clock.sleep = async (durationMs) => {
    seen.add((await bq.ids("d.t")).join());
    await sleep(durationMs);
  };
  const truncating = pipeline("test", (p) => {
    p.read(fromFiles("gs://in/*", jsonl())).write(
      toBigQuery("d.t", { schema, ...manyParts, writeDisposition: "WRITE_TRUNCATE" }),
    );
  });
  expect((await bq.deploy(truncating).run()).counts).toMatchObject({ loadJobs: 3, copyJobs: 1 });
  expect([...seen.add((await bq.ids("d.t")).join())]).toEqual(["0", "1,2,3,4,5,6"]);
  await bq.expectOnly("t");
});

test("a table first seen in a later batch is created, and each file gets a receipt", async () => {
  const bq = project();
  const live = bq.deploy(watching((row) => `d.t${row.id}`, { schema, withAutoSharding: true }));
  await live.land("gs://in/a", lines(ids(1)));
  await live.land("gs://in/empty", "");
  await live.land("gs://in/b", lines(ids(2, 2)));
  expect(bq.jobs).toHaveLength(2);
  expect(await readReceipts(bq.documents, "gs://in/b")).toContainEqual(
    expect.objectContaining({
      destination: "local:d.t2",
      destinationCreated: (await bq.table("d.t2")).creationTime,
      rows: 2,
      jobIds: jobIds(bq.jobs).slice(1),
    }),
  );
  await bq.expectOnly("t1", "t2");
});

test("a redeploy that changes the schema never mixes two in one batch", async () => {
  const bq = project({ paced: true });
  const options = { triggeringFrequency: "10m", schemaUpdateOptions: ["ALLOW_FIELD_ADDITION"] } as const;
  await bq.deploy(watching("d.t", { ...options, schema })).land("gs://in/a", lines(ids(1)));
  const next = bq.deploy(watching("d.t", { ...options, schema: `${schema},more:BOOL` }));
  await next.land("gs://in/b", lines([{ id: 2, more: true }]));
  for (let minute = 0; minute < 12; minute++) await next.pass(60_000);
  expect(bq.jobs.map(({ configuration }) => configuration.load!.schema!.fields.length)).toEqual([2, 3]);
  expect(await bq.ids("d.t")).toEqual([1, 2]);
});

test("what `row` changes in its element is not in the dead letter, so a replay changes it once", async () => {
  const bq = project();
  const row = (element: unknown) => {
    (element as { id: number }).id *= 10;
    return element;
  };
  await bq.deploy(watching("d.t", { schema, row })).land("gs://in/a", lines([{ id: 1, more: true }]));
  await bq.replay(bq.deploy(watching("d.t", { schema, row, unknownFields: "add" })));
  expect(await bq.ids("d.t")).toEqual([10]);
});
