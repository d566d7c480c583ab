import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { Quotas } from "../../core/ports/local/warehouse/index.ts";
import { PROJECT } from "./scratch.ts";
import { fails, field, onEachAdapter, ref, refused, schemaOf, succeeds } from "./warehouse-kit.ts";

const byDay = { schema: schemaOf("id:INT64", "day:DATE"), timePartitioning: { type: "DAY", field: "day" } };
const on = (id: number, day: number) => ({ id, day: `2026-01-0${day}` });
const range = (length: number) => Array.from({ length }, (_, id) => ({ id }));

onEachAdapter((open) => {
  test("a job ID can be used once, even if its job failed", async () => {
    const { warehouse, load, ids } = await open();
    const job = await succeeds(load("t", [{ id: 1 }], {}, { jobId: "good" }));
    expect(job.statistics?.load).toEqual({ outputRows: "1" });
    expect(await warehouse.getJob({ projectId: PROJECT, jobId: "good" })).toEqual(job);
    await fails(load("t", [{ id: "x" }], {}, { jobId: "bad" }), "invalid");
    for (const jobId of ["good", "bad"]) await refused(load("t", [{ id: 2 }], {}, { jobId }), "conflict", "duplicate");
    await refused(load("t", [], {}, { jobId: "a b" }), "rejected", "invalid");
    expect(await warehouse.getJob({ projectId: PROJECT, jobId: "never" })).toBeUndefined();
    expect(await warehouse.getJob({ projectId: "another", jobId: "good" })).toBeUndefined();
    expect(await ids("t")).toEqual([1]);
  });

  test("a job is found only in its location, which is its datasets'", async () => {
    const locations: Record<string, string> = { shop: "us-central1", abroad: "EU" };
    const { warehouse, load, copy } = await open({ datasetLocation: ({ datasetId }) => locations[datasetId] });
    const { jobReference } = await succeeds(load("t", [{ id: 1 }]));
    expect(jobReference.location).toBe("us-central1");
    expect(await warehouse.getJob(jobReference)).toBeDefined();
    for (const location of [undefined, "US"])
      expect(await warehouse.getJob({ ...jobReference, location })).toBeUndefined();
    await refused(load("t", [], {}, { location: "EU" }), "not-found", "notFound");
    await refused(copy(["t"], "u", { destinationTable: ref("u", "abroad") }), "not-found", "notFound");
    expect(await warehouse.getDataset(ref("t", "abroad"))).toMatchObject({ location: "EU" });
    expect(await warehouse.getDataset(ref("t", "absent"))).toBeUndefined();
    await refused(warehouse.insertTable({ tableReference: ref("t", "absent") }), "not-found", "notFound");
  });

  test("a slow job is pending, then running, and reads its sources and takes effect at its end", async () => {
    const { warehouse, clock, objects, load, ids } = await open({ jobDurationMs: 10_000 });
    const { jobReference, status } = await load("t", [{ id: 1 }]);
    const robbed = await load("t", [{ id: 2 }]);
    expect(status).toEqual({ state: "PENDING" });
    await refused(load("t", [], {}, jobReference), "conflict", "duplicate");
    clock.advance(9999);
    expect((await warehouse.getJob(jobReference))?.status).toEqual({ state: "RUNNING" });
    expect(await warehouse.getTable(ref("t"))).toBeUndefined();
    await objects.delete(robbed.configuration.load!.sourceUris[0]);
    clock.advance(1);
    expect(await ids("t")).toEqual([1]);
    expect((await warehouse.getJob(jobReference))?.status).toEqual({ state: "DONE" });
    expect((await warehouse.getJob(robbed.jobReference))?.status?.errorResult?.reason).toBe("notFound");
  });

  test("create and write dispositions", async () => {
    const { load, ids, fields, rows } = await open();
    await fails(load("t", [{ id: 1 }], { createDisposition: "CREATE_NEVER" }), "notFound");
    await fails(load("t", [{ id: 1 }], { schema: undefined }), "invalid", "No schema");
    await succeeds(load("t", [], { schema: schemaOf("id:INTEGER", "note:STRING") }));
    await succeeds(load("t", [{ id: 1 }], { writeDisposition: "WRITE_EMPTY" }));
    await fails(load("t", [{ id: 9 }], { writeDisposition: "WRITE_EMPTY" }), "duplicate");
    await succeeds(load("t", [{ id: 2 }], { schema: undefined }));
    expect(await ids("t")).toEqual([1, 2]);
    await succeeds(load("t", [{ id: 3 }], { writeDisposition: "WRITE_TRUNCATE_DATA" }));
    expect(await rows("t")).toEqual([{ id: "3", note: null }]);
    await succeeds(load("t", [{ to: "x" }], { writeDisposition: "WRITE_TRUNCATE", schema: schemaOf("to:STRING") }));
    expect(await fields("t")).toEqual([field("to", "STRING")]);
    expect(await rows("t")).toEqual([{ to: "x" }]);
  });

  test("a failed job changes nothing", async () => {
    const { warehouse, load, ids } = await open();
    await succeeds(load("t", [{ id: 1 }]));
    const before = await warehouse.getTable(ref("t"));
    for (const bad of [{ day: "2026-02-30" }, { day: 7 }]) {
      const options = { writeDisposition: "WRITE_TRUNCATE", schema: schemaOf("day:DATE") };
      for (const table of ["t", "new"]) await fails(load(table, [{ day: "2026-01-01" }, bad], options), "invalid");
    }
    expect(await warehouse.listTables(PROJECT)).toEqual([before]);
    expect(await ids("t")).toEqual([1]);
  });

  test("sources: wildcards, gzip, and their limits", async () => {
    const { load, stage, ids } = await open();
    const [first] = [await stage([{ id: 1 }]), await stage('{"id":2}')];
    await succeeds(load("t", "", { sourceUris: ["gs://staging/*"] }));
    await succeeds(load("t", gzipSync('{"id":3}\r\n\r\n')));
    expect(await ids("t")).toEqual([1, 2, 3]);
    await fails(load("t", "", { sourceUris: [first, await stage(gzipSync("{}"))] }), "invalid", "cannot share");
    await fails(load("t", gzipSync('{"id":4}').subarray(0, 14)), "invalid");
    await fails(load("t", "", { sourceUris: [first, "gs://staging/none*"] }), "notFound");
    await fails(load("t", "", { sourceUris: ["gs://staging/*/*"] }), "invalid", "one wildcard");
    await succeeds(load("many", "", { sourceUris: Array(10_000).fill(first) }));
    await refused(load("many", "", { sourceUris: Array(10_001).fill(first) }), "rejected", "invalid");
  });

  test("an append changes the schema only as its options allow, at any depth", async () => {
    const { load, rows, fields } = await open();
    const withItems = (...members: string[]) =>
      schemaOf("id:INT64", field("items", schemaOf(...members).fields, "REPEATED"));
    await succeeds(load("t", [{ id: 1, items: [{ sku: "a" }] }], { schema: withItems("sku:STRING:REQUIRED") }));
    const append = (schema: object, ...schemaUpdateOptions: string[]) => load("t", [], { schema, schemaUpdateOptions });
    const both = ["ALLOW_FIELD_ADDITION", "ALLOW_FIELD_RELAXATION"];
    await fails(append(withItems("sku:STRING:REQUIRED", "n:INT64"), both[1]), "invalid", "Cannot add fields.*items.n");
    await fails(append(withItems("sku:STRING"), both[0]), "invalid", "items.sku has changed mode");
    await fails(append(withItems("sku:STRING", "n:INT64:REQUIRED"), ...both), "invalid", "required");
    await fails(append(withItems("sku:INT64"), ...both), "invalid", "changed type");
    const schema = withItems("tags:STRING:REPEATED", "SKU:STRING");
    await succeeds(load("t", [{ items: [{ tags: ["x"] }] }], { schema, schemaUpdateOptions: both }));
    expect(await fields("t")).toEqual(withItems("sku:STRING", "tags:STRING:REPEATED").fields);
    expect(await rows("t")).toEqual([
      { id: "1", items: [{ sku: "a", tags: [] }] },
      { id: null, items: [{ sku: null, tags: ["x"] }] },
    ]);
    for (const writeDisposition of ["WRITE_TRUNCATE", "WRITE_EMPTY"]) {
      await refused(load("t", [], { writeDisposition, schemaUpdateOptions: both }), "rejected", "invalid");
    }
  });

  test("a decorator confines a job to one partition", async () => {
    const { warehouse, load, ids } = await open();
    await succeeds(load("t", [on(1, 1), on(2, 2), { id: 3 }], byDay));
    await succeeds(load("t$20260102", [on(4, 2)], { ...byDay, writeDisposition: "WRITE_TRUNCATE" }));
    await succeeds(load("t$20260103", [on(5, 3)], { ...byDay, writeDisposition: "WRITE_EMPTY" }));
    await fails(load("t$20260102", [on(9, 1)], byDay), "invalid", "different partitions");
    for (const bad of ["202601", "20260230", "x'"]) await fails(load(`t$${bad}`, [], byDay), "invalid", "decorator");
    await fails(load("plain$20260101", []), "invalid", "not partitioned");
    await fails(
      load("t", [], { ...byDay, timePartitioning: { type: "MONTH", field: "day" } }),
      "invalid",
      "Incompatible",
    );
    expect(await ids("t$__NULL__")).toEqual([3]);
    await warehouse.deleteTable(ref("t$20260103"));
    expect(await ids("t")).toEqual([1, 3, 4]);
  });

  test("partitions by ingestion time and by range", async () => {
    const { load, copy, rows, ids } = await open();
    const hourly = { timePartitioning: { type: "HOUR" } };
    await succeeds(load("t$2026010203", [{ id: 1 }], hourly));
    await succeeds(load("t", [{ id: 2 }]));
    await succeeds(copy(["t"], "copied"));
    expect(await rows("copied$2026010203")).toEqual([{ id: "1" }]);
    expect(await ids("copied$2027010100")).toEqual([2]);
    const rangePartitioning = { field: "id", range: { start: "-10", end: "20", interval: "10" } };
    await succeeds(load("r", [{ id: -1 }, { id: 0 }, { id: 9 }, { id: 20 }], { rangePartitioning }));
    expect([await ids("r$-10"), await ids("r$0"), await ids("r$__UNPARTITIONED__")]).toEqual([[-1], [0, 9], [20]]);
    await fails(load("r$5", []), "invalid", "decorator");
  });

  test("a job may touch 4,000 partitions, and a table may have 10,000", async () => {
    const { load } = await open();
    const rangePartitioning = { field: "id", range: { start: "0", end: "99999", interval: "1" } };
    const part = (start: number, end: number) => load("t", range(end).slice(start), { rangePartitioning });
    await fails(part(0, 4001), "resourcesExceeded", "4000");
    for (const start of [0, 4000, 6000]) await succeeds(part(start, start + 4000));
    await fails(part(10_000, 10_001), "resourcesExceeded", "10000");
  });

  test("a copy takes identical sources into a destination that matches them", async () => {
    const { warehouse, load, copy, ids } = await open();
    await succeeds(load("a", [on(1, 1)], byDay));
    await succeeds(load("b", [on(2, 2)], byDay));
    await succeeds(load("flat", [on(3, 1)], { schema: byDay.schema }));
    await succeeds(load("narrow", [{ id: 4 }]));
    await succeeds(copy(["a", "b"], "t"));
    expect(await warehouse.getTable(ref("t"))).toMatchObject({ ...byDay, numRows: "2" });
    await fails(copy(["a"], "t"), "duplicate");
    const append = { writeDisposition: "WRITE_APPEND" };
    await fails(copy(["flat"], "t", append), "invalid", "Incompatible");
    await fails(copy(["a"], "flat", append), "invalid", "Incompatible");
    await fails(copy(["narrow"], "flat", append), "invalid", "does not match");
    for (const other of ["narrow", "a"]) await fails(copy(["flat", other], "u"), "invalid", "identical");
    await fails(copy(["a", "absent"], "t", append), "notFound");
    await refused(copy(["a"], "t", { writeDisposition: "WRITE_TRUNCATE_DATA" }), "rejected", "invalid");
    await fails(copy(["b"], "t$20260101", append), "invalid", "different partitions");
    await succeeds(copy(["a", "a"], "t$20260101", { writeDisposition: "WRITE_TRUNCATE" }));
    expect(await ids("t")).toEqual([2, 1, 1]);
    await succeeds(copy(["t$20260102"], "t", { writeDisposition: "WRITE_TRUNCATE" }));
    expect(await ids("t")).toEqual([2]);
  });

  test("a copy takes up to 1,200 sources, in order", async () => {
    const { load, copy, ids } = await open();
    for (const id of [0, 1, 2]) await succeeds(load(`s${id}`, [{ id }]));
    const sources = range(1201).map(({ id }) => `s${id % 3}`);
    await refused(copy(sources, "t"), "rejected", "invalid");
    await succeeds(copy(sources.slice(0, 1200), "t"));
    expect(await ids("t")).toEqual(range(1200).map(({ id }) => id % 3));
  });

  test("a table takes five updates in ten seconds, however they come", async () => {
    const quotas = new Quotas();
    const { warehouse, clock, load, ids } = await open({ quotas });
    await warehouse.insertTable({ tableReference: ref("t"), schema: schemaOf("id:INT64") });
    await fails(load("t", [{ id: "bad" }]), "invalid");
    for (const id of [1, 2, 3]) await succeeds(load("t", [{ id }]));
    await fails(load("t", [{ id: 9 }]), "rateLimitExceeded");
    await refused(warehouse.patchTable({ tableReference: ref("t") }), "transient", "rateLimitExceeded");
    for (let i = 0; i < 6; i++) await succeeds(load("partitioned", [], byDay));
    clock.advance(10_000);
    await succeeds(load("t", [{ id: 4 }]));
    expect(await ids("t")).toEqual([1, 2, 3, 4]);
    expect(quotas.refusals).toHaveLength(2);
  });

  test("daily quotas count failed jobs and partitions, go by name, spare DML, and refill", async () => {
    const quotas = new Quotas({ tableWritesPerDay: 4, columnPartitionWritesPerDay: 6, projectJobsPerDay: 14 });
    const { warehouse, clock, load, script } = await open({ quotas });
    await fails(load("t", [{ id: "bad" }]), "invalid");
    await succeeds(load("t", []));
    await succeeds(script("INSERT INTO shop.t VALUES (1)"));
    await warehouse.deleteTable(ref("t"));
    await fails(load("t", []), "quotaExceeded");
    await succeeds(load("p", [on(1, 1), on(2, 2), on(3, 3)], byDay));
    await fails(load("p", [on(4, 1)], byDay), "quotaExceeded");
    for (const table of ["u", "v"]) await succeeds(load(table, []));
    await refused(load("w", []), "transient", "quotaExceeded");
    clock.advance(6 * 3_600_000);
    await succeeds(load("t", []));
    await fails(load("t", []), "quotaExceeded");
  });

  test("a job can be made to fail", async () => {
    const { warehouse, load } = await open({ failJob: () => ({ reason: "backendError", message: "Try again." }) });
    await fails(load("t", [{ id: 1 }]), "backendError", "Try again.");
    expect(await warehouse.listTables(PROJECT)).toEqual([]);
  });
});
