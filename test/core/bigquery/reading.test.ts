import { describe, expect, test } from "vitest";
import { fromBigQuery, jsonl, lines, toFiles, watchFiles } from "weirflow";
import { edgeRows, everyType } from "./every-type.ts";
import { ADAPTERS, numbered, projectOn } from "./project.ts";

const WRITES = [
  { method: "FILE_LOADS" },
  { method: "FILE_LOADS", tempFileFormat: "AVRO" },
  { method: "STREAMING_INSERTS" },
  { method: "STORAGE_WRITE_API" },
  { method: "STORAGE_API_AT_LEAST_ONCE" },
];

async function reading(adapter: (typeof ADAPTERS)[number]) {
  const kit = await projectOn(adapter);
  const read = async (options: Parameters<typeof fromBigQuery>[0]) => {
    const rows: Record<string, unknown>[] = [];
    await kit.run((p) => p.read(fromBigQuery(options)).map((row) => rows.push(row)));
    return rows.sort((a, b) => Number(a.id) - Number(b.id));
  };
  return { ...kit, read };
}

describe.each(ADAPTERS)("on %s", (adapter) => {
  test.each(WRITES)("every type survives %o and every way of reading", async (options) => {
    const { project, write, read } = await reading(adapter);
    const rows = [...edgeRows, { ...edgeRows[2], id: 4, a_float64: -0, a_json: { big: 2n ** 62n + 1n } }];
    await write("shop.all", rows, { schema: everyType, ...options });
    for (const method of ["EXPORT", "DIRECT_READ"] as const) {
      expect(await read({ table: "shop.all", method }), method).toEqual(rows);
      expect(await read({ query: "SELECT * FROM shop.`all`", method }), `query by ${method}`).toEqual(rows);
    }
    expect((await project.tables()).map(({ tableReference }) => tableReference.tableId)).toEqual(["all"]);
    expect(await project.files("gs://")).toEqual({});
  });

  test.each(WRITES.slice(2))("column names that Avro and protobuf cannot spell survive %o", async (options) => {
    const { write, read } = await reading(adapter);
    const rows = [{ id: 1, "größe in cm": 2, constructor: "c" }];
    const schema = [
      { name: "id", type: "INT64" },
      { name: "größe in cm", type: "INT64" },
      { name: "constructor", type: "STRING" },
    ];
    await write("shop.sizes", rows, { schema, ...options });
    expect(await read({ table: "shop.sizes", method: "DIRECT_READ" })).toStrictEqual(rows);
  });

  test("the Read API selects fields and rows, over several streams", async () => {
    const { real, overrides, write, read } = await reading(adapter);
    const schema = [
      { name: "id", type: "INT64" },
      { name: "note", type: "STRING" },
      {
        name: "place",
        type: "RECORD",
        fields: [
          { name: "city", type: "STRING" },
          { name: "zip", type: "STRING" },
        ],
      },
    ];
    await write(
      "shop.orders",
      numbered(9000).map(({ id }) => ({ id, note: "n", place: { city: "Oslo", zip: "0150" } })),
      { schema },
    );
    const streams = new Set<string>();
    overrides.readRows = (stream, offset) => (streams.add(stream), real.readRows(stream, offset));
    const rows = await read({
      table: "shop.orders",
      selectedFields: ["place.zip", "ID"],
      rowRestriction: 'MOD(id, 2) = 0 AND note = "n"',
      maxStreams: 3,
    });
    expect(rows).toEqual(numbered(4500).map(({ id }) => ({ id: 2 * id, place: { zip: "0150" } })));
    expect(streams.size).toBe(3);
    expect(await read({ table: "shop.orders", rowRestriction: "id < 0" })).toEqual([]);
    await expect(read({ table: "shop.orders", selectedFields: ["place.street"] })).rejects.toThrow('"place.street"');
  });

  test("a query takes parameters, and its options reach the job", async () => {
    const { real, overrides, write, read } = await reading(adapter);
    await write("shop.orders", numbered(5), { schema: "id:INT64" });
    const jobs: unknown[] = [];
    overrides.insertJob = (job) => (jobs.push(job), real.insertJob(job));
    const rows = await read({
      query:
        "SELECT id, @note AS note FROM `local.shop.orders` WHERE id IN UNNEST(@ids) AND @since < TIMESTAMP '2027-01-01' AND @none IS NULL",
      parameters: { note: "it's; --", ids: [1, 3], since: new Date(0), none: { type: "DATE", value: null } },
      priority: "INTERACTIVE",
      billingProject: "payer",
      location: "US",
    });
    expect(rows).toEqual([1, 3].map((id) => ({ id, note: "it's; --" })));
    expect(jobs[0]).toMatchObject({
      jobReference: { projectId: "payer", location: "US" },
      configuration: { query: { priority: "INTERACTIVE", useLegacySql: false } },
    });
  });
});

test("localQuery stands in for what cannot be run locally, and a failed query leaves nothing", async () => {
  const { project, write, read } = await reading(ADAPTERS[0]);
  await write("shop.orders", numbered(2), { schema: "id:INT64" });
  const query = "SELECT id, RANK() OVER (ORDER BY id DESC) AS place FROM shop.orders WHERE id >= @least";
  await expect(read({ query, parameters: { least: 0 } })).rejects.toThrow(/WINDOW_FUNCTION.*localQuery/);
  await expect(read({ query: "SELECT id FROM [shop.orders]", useLegacySql: true })).rejects.toThrow("localQuery");
  expect(await read({ query, parameters: { least: 0 }, localQuery: query.replace("@", "$") })).toEqual([
    { id: 0, place: 2 },
    { id: 1, place: 1 },
  ]);
  await expect(read({ table: "shop.missing" })).rejects.toThrow("local:shop.missing does not exist");
  expect(await project.tables()).toHaveLength(1);
});

test("a slow export is waited for, and one that hit a rate limit gets a new ID", async () => {
  const { real, overrides, write, read } = await reading(ADAPTERS[0]);
  await write("shop.orders", numbered(3), { schema: "id:INT64" });
  const inserted: string[] = [];
  let polls = 0;
  overrides.insertJob = async (job) => (
    inserted.push(job.jobReference.jobId),
    { ...(await real.insertJob(job)), status: { state: "RUNNING" } }
  );
  overrides.getJob = async (reference) => {
    const job = await real.getJob(reference);
    if (!job || reference.jobId !== inserted[0]) return job;
    return {
      ...job,
      status:
        ++polls < 20
          ? { state: "RUNNING" }
          : { state: "DONE", errorResult: { reason: "rateLimitExceeded", message: "" } },
    };
  };
  expect(await read({ table: "shop.orders" })).toEqual(numbered(3));
  expect(new Set(inserted).size).toBe(2);
  expect(inserted).toHaveLength(2);
});

test("a table is a side input beside files that land, and is read again when it is stale", async () => {
  const { project, deploy } = await projectOn(ADAPTERS[0]);
  await project.createTable("shop.names", {
    schema: "code:STRING,name:STRING",
    rows: [{ code: "no", name: "Norway" }],
  });
  const deployed = deploy((p) => {
    const names = p
      .read(fromBigQuery<{ code: string; name: string }>({ table: "shop.names" }))
      .map((row) => [row.code, row.name])
      .asMap({ refresh: "10m" });
    p.read(watchFiles("gs://in/*", lines()))
      .map((code, { sides }) => sides.names.get(code) ?? null, { sides: { names } })
      .write(toFiles("gs://out/", jsonl()));
  });
  await deployed.land("gs://in/a", "no\n");
  await project.warehouse.query("local", "UPDATE shop.names SET name = 'Norge'");
  await deployed.pass(11 * 60_000);
  await deployed.land("gs://in/b", "no\n");
  expect(await project.jsonLines("gs://out/")).toEqual(["Norway", "Norge"]);
});

test.each([
  [{}, "either { table } or { query }"],
  [{ table: "a.b", query: "SELECT 1" }, "either { table } or { query }"],
  [{ table: "orders" }, "is not a table"],
  [{ table: "a.b", method: "EXPORT", selectedFields: ["id"] }, 'Set method to "DIRECT_READ"'],
  [{ query: "SELECT 1", rowRestriction: "true" }, "has no option rowRestriction"],
  [{ query: "SELECT @a", useLegacySql: true, parameters: { a: 1 } }, "Legacy SQL takes no parameters"],
  [{ query: "SELECT @a", parameters: { a: [] } }, "has no clear type"],
])("fromBigQuery(%o) is refused", (options, message) => {
  expect(() => fromBigQuery(options as never)).toThrow(message);
});
