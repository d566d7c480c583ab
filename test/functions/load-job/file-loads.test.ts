import { describe, expect, test } from "vitest";
import { pipeline, toBigQuery } from "weirflow";
import { partitionFiles } from "../../../functions/load-job/file-loads/partition-files.ts";
import { edgeRows, everyType } from "../../core/bigquery/every-type.ts";
import { ids, manyParts, paths, project, reference, schema, writing } from "./project.ts";

/** Eleven rows for three tables, in the order and with the sizes in bytes of those in Beam's tests. */
const elements = [32, 34, 32, 35, 36, 36, 33, 36, 38, 39, 39].map((bytes, i) => ({
  table: `d.t${"11111311222"[i]}`,
  name: "x".repeat(bytes - '{"name":""}\n'.length),
}));
const byTable = { schema: "name:STRING", row: ({ name }: never) => ({ name }) };

describe("Beam's numbers", () => {
  const filesByTable = async (options: object) => {
    const bq = project();
    await bq.run(elements, (row) => row.table, { ...byTable, ...options });
    expect(await Promise.all(["d.t1", "d.t2", "d.t3"].map(async (table) => (await bq.rows(table)).length))).toEqual([
      7, 3, 1,
    ]);
    await bq.expectOnly("t1", "t2", "t3");
    const loads = bq.jobs.map(({ configuration: { load } }) => [
      load!.destinationTable.tableId,
      load!.sourceUris.length,
    ]);
    return Object.fromEntries(loads);
  };

  test.each([20, 2, 0, -1])("files for each table, with maxFilesPerBundle %i", async (maxFilesPerBundle) => {
    expect(await filesByTable({ maxFilesPerBundle })).toEqual({ t1: 1, t2: 1, t3: 1 });
    expect(await filesByTable({ maxFilesPerBundle, maxFileSize: 50 })).toEqual({ t1: 4, t2: 2, t3: 1 });
  });

  test.each([
    [[50, 50, 50, 50], 1000, 2, [2, 2]],
    [[50, 50, 50, 50], 150, 10, [3, 1]],
    [[50, 50], 150, 10, [2]],
    [[1000, 0], 1000, 1, [1, 1]],
    [[2000, 50], 1000, 10, [1, 1]],
    [[], 1000, 1, []],
  ])(
    "files of %j bytes, at most %i bytes and %i files, make partitions of %j",
    (sizes, maxPartitionSize, maxFilesPerPartition, lengths) => {
      const files = sizes.map((sizeBytes) => ({ staged: "f.json", sizeBytes, rows: 1 }));
      expect(partitionFiles(files, { maxPartitionSize, maxFilesPerPartition }).map((files) => files.length)).toEqual(
        lengths,
      );
    },
  );

  test("one partition is loaded directly, and six through six temporary tables and one copy", async () => {
    const bq = project();
    expect((await bq.run(elements, "d.one", byTable)).counts).toMatchObject({ loadJobs: 1, rowsWritten: 11 });
    const limits = { maxFileSize: 45, maxPartitionSize: 80, maxFilesPerPartition: 2 };
    expect((await bq.run(elements, "d.six", { ...byTable, ...limits })).counts).toMatchObject({
      loadJobs: 6,
      copyJobs: 1,
      rowsWritten: 11,
    });
    expect(await bq.rows("d.six")).toHaveLength(11);
    await bq.expectOnly("one", "six");
  });
});

describe.each(paths)("%s", (_, path) => {
  const options = { schema, ...path };

  test("appends, truncates, and writes only to an empty table", async () => {
    const bq = project();
    await bq.run(ids(1, 2, 3), "d.t", { ...options, writeDisposition: "WRITE_EMPTY" });
    await bq.run(ids(4, 5, 6), "d.t", options);
    const { error } = await bq.run(ids(7, 8, 9), "d.t", { ...options, writeDisposition: "WRITE_EMPTY" });
    expect(error).toMatch(/job weirflow_\w+ \(duplicate\)/);
    expect(await bq.ids("d.t")).toEqual([1, 2, 3, 4, 5, 6]);
    await bq.run(ids(7, 8, 9), "d.t", { ...path, schema: "id:INT64", writeDisposition: "WRITE_TRUNCATE_DATA" });
    expect(await bq.rows("d.t")).toEqual(["7", "8", "9"].map((id) => ({ id, name: null })));
    await bq.run(ids(1, 2, 3, 4, 5), "d.t", { ...path, schema: "id:INT64", writeDisposition: "WRITE_TRUNCATE" });
    expect(await bq.rows("d.t")).toEqual(["1", "2", "3", "4", "5"].map((id) => ({ id })));
    await bq.expectOnly("t");
  });

  test("CREATE_NEVER needs the table, whose schema is used if none is given", async () => {
    const bq = project();
    expect((await bq.run(ids(1, 2, 3), "d.t", { ...options, createDisposition: "CREATE_NEVER" })).error).toMatch(
      /notFound/,
    );
    expect((await bq.run(ids(1, 2, 3), "d.t", path)).error).toMatch(
      /local:d\.t does not exist\. Give toBigQuery a schema/,
    );
    await bq.expectOnly();
    await bq.given("d.t", { schema });
    await bq.run(ids(1, 2, 3), "d.t", { ...path, createDisposition: "CREATE_NEVER" });
    expect(await bq.ids("d.t")).toEqual([1, 2, 3]);
    expect((await bq.run([{ id: "x" }], "d.t", path)).error).toMatch(/column "id"/);
  });

  test("adds and relaxes columns, nested ones too, only when allowed", async () => {
    const bq = project();
    const shaped = (mode: string, ...more: object[]) =>
      [
        { name: "id", type: "INT64", mode },
        { name: "r", type: "RECORD", fields: [{ name: "a", type: "INT64", mode }, ...more] },
      ] as never;
    await bq.given("d.t", { schema: shaped("REQUIRED"), rows: [{ id: 1, r: { a: 1 } }] });
    const wider = { ...path, schema: shaped("NULLABLE", { name: "b", type: "STRING" }) };
    const rows = [{ id: 2, r: { b: "x" } }, {}, { id: 3 }];
    expect((await bq.run(rows, "d.t", wider)).error).toMatch(/BigQuery failed the job/);
    await bq.run(rows, "d.t", { ...wider, schemaUpdateOptions: ["ALLOW_FIELD_ADDITION", "ALLOW_FIELD_RELAXATION"] });
    expect(await bq.rows("d.t")).toEqual([
      { id: "1", r: { a: "1", b: null } },
      { id: "2", r: { a: null, b: "x" } },
      { id: null, r: null },
      { id: "3", r: null },
    ]);
    await bq.expectOnly("t");
  });

  test.each([
    ["a column", { field: "day" }],
    ["the time of loading", {}],
  ])("truncating one partition by %s leaves the others alone", async (_, timePartitioning) => {
    const bq = project();
    const rows = (day: string, ...numbers: number[]) => numbers.map((id) => ({ id, day }));
    const layout = { schema: "id:INT64,day:DATE", timePartitioning, clustering: { fields: ["id"] }, ...path };
    const byDay = (row: Record<string, string>) => `d.t$${row.day.replaceAll("-", "")}`;
    await bq.run([...rows("2026-01-01", 1, 2, 3), ...rows("2026-01-02", 4, 5, 6)], byDay, layout);
    await bq.run(rows("2026-01-02", 7, 8, 9), byDay, { ...layout, writeDisposition: "WRITE_TRUNCATE" });
    expect(await bq.ids("d.t")).toEqual([1, 2, 3, 7, 8, 9]);
    expect(await bq.table("d.t")).toMatchObject({ timePartitioning: { type: "DAY" }, clustering: { fields: ["id"] } });
    expect((await bq.table("d.t")).expirationTime).toBeUndefined();
    await bq.expectOnly("t");
  });

  test.each(["JSON", "AVRO"] as const)("every type's edge values arrive unchanged in %s", async (tempFileFormat) => {
    const bq = project();
    const { error } = await bq.run(edgeRows, "d.t", { ...path, schema: everyType, tempFileFormat });
    expect(error).toBeUndefined();
    const printed = (value: unknown, name = ""): unknown => {
      if (value === null || typeof value === "boolean") return value;
      if (name === "a_json") return JSON.stringify(value);
      if (value instanceof Uint8Array) return Buffer.from(value).toString("base64");
      if (Array.isArray(value)) return value.map((item) => printed(item));
      if (typeof value === "object")
        return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, printed(item, key)]));
      return name === "a_float64" && Number.isFinite(value) ? value : `${value as string}`;
    };
    expect(await bq.rows("d.t")).toEqual(printed(edgeRows));
  });
});

test("empty input creates a fixed table with no job, and truncates one", async () => {
  const bq = project();
  await bq.run([], "d.t", { schema });
  await bq.run([], () => "d.other", { schema });
  expect([await bq.rows("d.t"), bq.jobs]).toEqual([[], []]);
  await bq.run(ids(1), "d.t", { schema });
  await bq.run([], "d.t", { writeDisposition: "WRITE_TRUNCATE" });
  expect(await bq.rows("d.t")).toEqual([]);
  await bq.expectOnly("t");
});

test("tables, their schemas and their options come from functions of side inputs", async () => {
  const bq = project();
  const routed = pipeline("test", (p) => {
    const sides = { names: p.create([[0, "even"] as const, [1, "odd"] as const]).asMap() };
    p.create(ids(1, 2, 3)).write(
      toBigQuery((row, { sides }) => `d.${sides.names.get((row.id % 2) as 0 | 1)}`, {
        sides,
        schema: (table, { sides }) => (table === `d.${sides.names.get(1)}` ? schema : "id:INT64"),
        rangePartitioning: (table) =>
          table === "d.odd" ? { field: "id", range: { start: 0, end: 10, interval: 2 } } : undefined,
        additionalParameters: (table) => ({ destinationTableProperties: { description: table } }),
      }),
    );
  });
  await bq.deploy(routed).run();
  expect(await bq.rows("d.even")).toEqual([{ id: "2" }]);
  expect(await bq.rows("d.odd")).toEqual(["1", "3"].map((id) => ({ id, name: null })));
  expect(await bq.table("d.odd")).toMatchObject({
    description: "d.odd",
    rangePartitioning: { range: { interval: "2" } },
  });
});

test("later steps read the files, the jobs and the failed rows", async () => {
  const bq = project();
  const audited = pipeline("test", (p) => {
    const written = p
      .create<Record<string, unknown>>([...ids(1, 2, 3), { id: "x" }])
      .write(toBigQuery("d.t", { schema, ...manyParts }));
    const log =
      (kind: string) =>
      async ([table]: [string, unknown]) => ({ kind, table });
    p.flatten(
      written.files.map(log("file")),
      written.loadJobs.map(log("load")),
      written.copyJobs.map(log("copy")),
      written.failedRows.map(async ({ destination, column }) => ({ kind: `bad ${column}`, table: destination! })),
    ).write(toBigQuery("d.log", { schema: "kind:STRING,table:STRING" }));
  });
  expect((await bq.deploy(audited).run()).error).toBeUndefined();
  const logged = (await bq.rows("d.log")).map(({ kind, table }) => [kind, table].join(" ")).sort();
  expect(logged).toEqual(["bad id", "copy", "file", "file", "file", "load", "load"].map((kind) => `${kind} local:d.t`));
  await bq.expectOnly("log", "t");
});

test("a row outside the named partition is a bad row, and too many partitions are refused with no job", async () => {
  const bq = project();
  const options = { schema, rangePartitioning: { field: "id", range: { start: 0, end: 5000, interval: 1 } } };
  expect((await bq.run(ids(1, 2), "d.t$1", options)).error).toMatch(/column "id": 2 is in the partition 2/);
  expect((await bq.run(ids(...Array(4001).keys()), "d.t", options)).error).toMatch(/over 4,000 partitions/);
  expect(bq.jobs).toEqual([]);
});

test("files are staged under tempLocation, and temporary tables in the temporary dataset", async () => {
  const bq = project(
    { tempDataset: "scratch" },
    { datasetLocation: ({ datasetId }) => (datasetId === "gone" ? undefined : "europe-west4") },
  );
  await bq.run(ids(1, 2, 3), "d.t", { schema, ...manyParts, tempLocation: "gs://elsewhere/tmp" });
  expect(bq.jobs[0]).toMatchObject({
    jobReference: { location: "europe-west4" },
    configuration: { load: { destinationTable: { datasetId: "scratch" } } },
  });
  expect(bq.jobs[0].configuration.load!.sourceUris[0]).toMatch(/^gs:\/\/elsewhere\/tmp\/test\//);
  expect(await bq.files("gs://elsewhere/")).toEqual({});
  expect((await bq.run(ids(1), "gone.t", { schema })).error).toMatch(/dataset local:gone does not exist/);
});

test("rows of tables with no open file are spilled, and all arrive", async () => {
  const bq = project();
  const large = pipeline("test", (p) => {
    p.create([...Array(30).keys()])
      .map(async (id) => ({ id, name: String(id % 10).repeat(2 ** 20) }), { concurrency: 2 })
      .write(toBigQuery((row) => `d.t${row.id % 3}`, { schema, maxFilesPerBundle: -1 }));
  });
  const created: string[] = [];
  const create = bq.objects.create.bind(bq.objects);
  bq.objects.create = (uri) => (created.push(uri), create(uri));
  await bq.deploy(large).run();
  expect(created.filter((uri) => uri.endsWith(".spill"))).toHaveLength(1);
  const { rows } = await bq.real.query(
    "local",
    "SELECT count(*) AS n FROM d.t1 WHERE name = repeat((id % 10)::VARCHAR, 1048576)",
  );
  expect(rows).toEqual([{ n: "10" }]);
  await bq.expectOnly("t0", "t1", "t2");
});

describe("unknown fields", () => {
  const rows = [
    { id: 1, price: 2, code: "007", empty: null },
    { id: 2, price: 2.5, mixed: 1, place: { city: "Oslo" }, tags: ["a"] },
    { id: 3, mixed: "one", place: { zip: 150 }, odd: [[1]] },
  ];

  test("are set aside under their name by default", async () => {
    expect((await project().run(rows, "d.t", { schema })).error).toMatch(/column "price".*unknownFields/);
  });

  test.each(paths)("widen the table %s", async (_, path) => {
    const bq = project();
    await bq.given("d.t", { schema });
    await bq.run(rows, "d.t", { schema, unknownFields: "add", ...path });
    await bq.run([{ id: 4, price: 3, mixed: true }], "d.t", { schema, unknownFields: "add" });
    const none = { name: null, price: null, code: null, mixed: null, place: null, tags: [], odd: null };
    expect(await bq.rows("d.t")).toEqual([
      { ...none, id: "1", price: 2, code: "007" },
      { ...none, id: "2", price: 2.5, mixed: "1", place: { city: "Oslo", zip: null }, tags: ["a"] },
      { ...none, id: "3", mixed: "one", place: { city: null, zip: "150" }, odd: "[[1]]" },
      { ...none, id: "4", price: 3, mixed: "true" },
    ]);
  });

  test("are kept in a JSON column", async () => {
    const bq = project();
    await bq.run([...rows, { id: 4 }], "d.t", { schema, unknownFields: { into: "rest" } });
    expect((await bq.rows("d.t")).map(({ rest }) => rest)).toEqual([
      ...rows.map(({ id, ...rest }) => JSON.stringify(rest)),
      null,
    ]);
  });
});

test.each([
  [{ tempLocation: "/tmp/x" }, /gs:\/\/bucket/],
  [{ tempFileFormat: "CSV" }, /tempFileFormat is "CSV"/],
  [{ writeDisposition: "TRUNCATE" }, /Use one of WRITE_APPEND/],
  [{ triggeringFrequency: "5m" }, /for unbounded input/],
  [{ withAutoSharding: true }, /for unbounded input/],
  [{ writeDispositon: "WRITE_TRUNCATE" }, /has no option "writeDispositon"/],
  [{ method: "STREAMING_INSERTS", mergOn: ["id"] }, /has no option "mergOn"/],
  [{ timePartitioning: { feild: "day" } }, /has no option "feild"/],
  [{ validate: "false" }, /must be true or false/],
  [{ maxFileSize: -5 }, /maxFileSize/],
  [{ timePartitioning: { field: "name" } }, /"name" is not a TIMESTAMP/],
  [{ clustering: { fields: ["nope"] } }, /"nope" is not a column/],
  [{ additionalParameters: { maxBadRecords: 5 } }, /cannot set maxBadRecords/],
  [{ unknownFields: { into: "name" } }, /JSON column/],
  [{ mergeOn: ["nope"] }, /no column "nope"/],
  [{ replace: "perFile" }, /needs rows from files/],
])("%j is refused when a bounded pipeline is built", (options, message) => {
  expect(() => writing([], "d.t", { schema, ...(options as object) }).plan({})).toThrow(message);
});

test("validate: false lets a frequency pass on bounded input", async () => {
  const bq = project({ paced: true });
  await bq.run(ids(1), "d.t", { schema, triggeringFrequency: "1h", validate: false });
  expect(await bq.real.getTable(reference("d.t"))).toMatchObject({ numRows: "1" });
});

test("two steps may not both write a table that one of them truncates", () => {
  const twice = pipeline("test", (p) => {
    p.create(ids(1)).write(toBigQuery("d.t", { schema }));
    p.create(ids(2)).write(toBigQuery("d.t", { schema, writeDisposition: "WRITE_TRUNCATE" }));
  });
  expect(() => twice.plan({})).toThrow(/one would undo the other/);
});
