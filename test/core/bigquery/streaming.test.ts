import { describe, expect, test } from "vitest";
import { jsonl, pipeline, type Root, toBigQuery, toFiles, watchFiles } from "weirflow";
import { ServiceError } from "../../../core/ports/service-error.ts";
import { defaultStream } from "../../../core/ports/streams.ts";
import { ADAPTERS, numbered, projectOn } from "./project.ts";

const METHODS = ["STREAMING_INSERTS", "STORAGE_WRITE_API", "STORAGE_API_AT_LEAST_ONCE"] as const;
const schema = "id:INT64";
const lost = () => new ServiceError("transient", "The reply was lost.");
const watched = (p: Root) => p.read(watchFiles("gs://in/*", jsonl()));
const orders = { projectId: "local", datasetId: "shop", tableId: "orders" };

describe.each(ADAPTERS)("on %s", (adapter) => {
  test.each(METHODS)("%s creates each destination with its partitioning and clustering", async (method) => {
    const { project, run, ids } = await projectOn(adapter);
    const layout = { timePartitioning: { type: "DAY", field: "day" }, clustering: { fields: ["id"] } } as const;
    const counts = await run((p) => {
      p.create(numbered(4).map(({ id }) => ({ id, day: "2026-12-31" }))).write(
        toBigQuery(({ id }) => `shop.t${id % 2}`, { method, schema: "id:INT64,day:DATE", ...layout }),
      );
      p.create<{ id: number }>([]).write(toBigQuery("shop.unused", { method, schema }));
    });
    expect([await ids("shop.t0"), await ids("shop.t1"), counts.rowsWritten]).toEqual([[0, 2], [1, 3], 4]);
    expect(await project.tables()).toMatchObject([layout, layout, { numRows: "0" }]);
    expect(await project.files("gs://")).toEqual({});
  });

  test.each(METHODS)(
    "%s sends rows that it or BigQuery refuses to failedRows, and writes the others",
    async (method) => {
      const { project, deploy, ids } = await projectOn(adapter);
      await project.createTable("shop.orders", { schema: "id:INT64,note:STRING:REQUIRED" });
      const deployed = deploy((p) =>
        watched(p)
          .write(toBigQuery("shop.orders", { method, schema: "id:INT64,note:STRING" }))
          .failedRows.write(toFiles("gs://failed/", jsonl())),
      );
      await deployed.land("gs://in/a", '{"id":1,"note":"a"}\n{"id":2}\n{"id":"x"}\n{"id":4,"note":"d"}\n');
      expect(await ids("shop.orders")).toEqual([1, 4]);
      const failed = (await project.jsonLines<{ line: number }>("gs://failed/")).sort((a, b) => a.line - b.line);
      expect(failed).toMatchObject([
        {
          row: { id: 2 },
          file: "gs://in/a",
          line: 2,
          reason: expect.stringMatching(/BigQuery refused.*invalid.*note/),
        },
        { row: { id: "x" }, line: 3, column: "id" },
      ]);
    },
  );

  test("a write stream holds to its offsets, and shows pending rows only when committed", async () => {
    const { project, real, ids } = await projectOn(adapter);
    await project.createTable("shop.orders", { schema });
    const stream = await real.createWriteStream(orders, "PENDING");
    const append = (offset: number | undefined, name = stream) =>
      real.appendRows({
        stream: name,
        offset,
        schema: { fields: [{ name: "id", type: "INT64" }] },
        rows: ['{"id":0}\n', '{"id":1}\n'],
      });
    expect(await append(0)).toEqual([]);
    await expect(append(0)).rejects.toMatchObject({ kind: "conflict" });
    await expect(append(3)).rejects.toMatchObject({ kind: "rejected", reason: "OUT_OF_RANGE" });
    await expect(append(0, defaultStream(orders))).rejects.toMatchObject({ kind: "rejected" });
    await expect(append(0, `${stream}x`)).rejects.toMatchObject({ kind: "not-found" });
    await expect(real.commitWriteStream(stream)).rejects.toMatchObject({ reason: "INVALID_STREAM_STATE" });
    expect([
      await real.finalizeWriteStream(stream),
      await real.finalizeWriteStream(stream),
      await ids("shop.orders"),
    ]).toEqual([2, 2, []]);
    await expect(append(2)).rejects.toMatchObject({ kind: "rejected" });
    await real.commitWriteStream(stream);
    await real.commitWriteStream(stream);
    expect(await ids("shop.orders")).toEqual([0, 1]);
  });
});

describe("streaming inserts", () => {
  const method = "STREAMING_INSERTS";

  test("requests are batched, and a retry sends the same insert IDs", async () => {
    const { real, overrides, write, ids } = await projectOn(ADAPTERS[0]);
    const sent: string[][] = [];
    overrides.insertAll = async (table, fields, rows) => {
      const errors = await real.insertAll(table, fields, rows);
      if (sent.push(rows.map(({ insertId }) => insertId)) === 2) throw lost();
      return errors;
    };
    await write("shop.orders", numbered(1200), { method, schema });
    expect(sent.map((each) => each.length)).toEqual([500, 500, 200, 500, 500, 200]);
    expect(sent.slice(3)).toEqual(sent.slice(0, 3));
    expect(await ids("shop.orders")).toEqual(numbered(1200).map(({ id }) => id));
  });

  test("a refused row holds back no other, whichever of the calls it was in", async () => {
    const { project, deploy, ids } = await projectOn(ADAPTERS[0]);
    await project.createTable("shop.orders", { schema: "id:INT64:REQUIRED" });
    const rows = numbered(1200).map(({ id }) => ({ id: id === 700 ? null : id }));
    await deploy((p) => watched(p).write(toBigQuery("shop.orders", { method, schema }))).land(
      "gs://in/a",
      rows.map((row) => `${JSON.stringify(row)}\n`).join(""),
    );
    expect(await ids("shop.orders")).toEqual(rows.flatMap(({ id }) => id ?? []));
    expect(await project.deadLetters()).toMatchObject([{ line: 701 }]);
  });

  test("large rows stay within a request's size, and one beyond it is a bad row", async () => {
    const { write, ids } = await projectOn(ADAPTERS[0]);
    const options = { method, schema: "id:INT64,text:STRING" };
    await write(
      "shop.orders",
      numbered(6).map(({ id }) => ({ id, text: "é".repeat(1_000_000) })),
      options,
    );
    expect(await ids("shop.orders")).toHaveLength(6);
    await expect(write("shop.orders", [{ id: 7, text: "é".repeat(5_000_000) }], options)).rejects.toThrow(
      "larger than 9 MB",
    );
  });

  test.each([
    ["RETRY_ON_TRANSIENT_ERROR", "backendError", [1, 2]],
    ["RETRY_ON_TRANSIENT_ERROR", "invalid", [2]],
    ["RETRY_ALWAYS", "invalid", [1, 2]],
    ["RETRY_NEVER", "backendError", [2]],
  ] as const)(
    "under %s, a row that met %s once leaves %o in the table",
    async (insertRetryStrategy, reason, expected) => {
      const { project, overrides, deploy, ids } = await projectOn(ADAPTERS[0]);
      overrides.insertAll = async () => {
        delete overrides.insertAll;
        return [
          { index: 0, reason, message: "no" },
          { index: 1, reason: "stopped", message: "" },
        ];
      };
      await deploy((p) => watched(p).write(toBigQuery("shop.orders", { method, schema, insertRetryStrategy }))).land(
        "gs://in/a",
        '{"id":1}\n{"id":2}\n',
      );
      expect(await ids("shop.orders")).toEqual(expected);
      expect(await project.deadLetters()).toMatchObject(
        expected.length === 2 ? [] : [{ file: "gs://in/a", line: 1, row: '{"id":1}' }],
      );
    },
  );
});

describe("the Storage Write API", () => {
  const method = "STORAGE_WRITE_API";

  test("a bounded run shows no row before all of them, though replies are lost", async () => {
    const { real, overrides, write, ids } = await projectOn(ADAPTERS[0]);
    const seen: number[] = [];
    overrides.appendRows = async (request) => {
      const errors = await real.appendRows(request);
      if (seen.push((await ids("shop.orders")).length) === 2) throw lost();
      return errors;
    };
    overrides.commitWriteStream = async (stream) => {
      delete overrides.commitWriteStream;
      await real.commitWriteStream(stream);
      throw lost();
    };
    await write("shop.orders", numbered(50_000), { method, schema });
    expect(seen).toEqual([0, 0, 0]);
    expect(await ids("shop.orders")).toEqual(numbered(50_000).map(({ id }) => id));
  });

  test("a row that BigQuery refuses fails a bounded run, and the table is as it was", async () => {
    const { project, write, ids } = await projectOn(ADAPTERS[0]);
    await project.createTable("shop.orders", { schema: "id:INT64:REQUIRED" });
    await expect(write("shop.orders", [{ id: 1 }, { id: null }], { method, schema })).rejects.toThrow(
      "BigQuery refused the row",
    );
    expect(await ids("shop.orders")).toEqual([]);
  });

  test("files that land share one stream, until their table is made anew", async () => {
    const { project, real, overrides, deploy, ids } = await projectOn(ADAPTERS[0]);
    let created = 0;
    overrides.createWriteStream = (table, type) => (created++, real.createWriteStream(table, type));
    const deployed = deploy((p) => watched(p).write(toBigQuery("shop.orders", { method, schema })));
    for (const id of [1, 2, 3]) await deployed.land(`gs://in/${id}`, `{"id":${id}}\n`);
    expect([created, await ids("shop.orders")]).toEqual([1, [1, 2, 3]]);
    await real.deleteTable(orders);
    project.clock.advance(1000);
    await deployed.land("gs://in/4", '{"id":4}\n');
    expect([created, await ids("shop.orders")]).toEqual([2, [4]]);
  });
});

test.each([
  ["shop.t", { method: "STREAMING_INSERTS", writeDisposition: "WRITE_TRUNCATE" }, "can only add rows"],
  ["shop.t", { method: "STORAGE_WRITE_API", unknownFields: "add" }, "can only add rows"],
  ["shop.t", { method: "STORAGE_WRITE_API", mergeOn: ["id"] }, "mergeOn is for load jobs"],
  ["shop.t", { method: "STORAGE_WRITE_API", insertRetryStrategy: "RETRY_NEVER" }, "is for STREAMING_INSERTS"],
  ["shop.t$202601", { method: "STREAMING_INSERTS" }, "cannot write to the partition"],
  ["shop.t$20260101", { method: "STORAGE_WRITE_API" }, "cannot write to the partition"],
])("%s with %o is refused when the pipeline is built", (table, options, message) => {
  expect(() =>
    pipeline("test", (p) => p.create(numbered(1)).write(toBigQuery(table, { schema, ...(options as object) }))).plan(),
  ).toThrow(message);
});
