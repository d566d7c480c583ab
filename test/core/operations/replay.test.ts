import { describe, expect, test } from "vitest";
import {
  combiners,
  csv,
  deadLetterSchema,
  fixedWindows,
  fromFiles,
  jsonl,
  pipeline,
  toBigQuery,
  toFiles,
  watchFiles,
} from "weirflow";
import { replay } from "../../../core/operations/replay/index.ts";
import { readStatus } from "../../../core/operations/status/index.ts";
import { settle } from "../../../functions/host/drive.ts";
import { world } from "../../support/world.ts";

const HOUR_MS = 3_600_000;

async function replayed(host) {
  const report = await replay(host.runtime);
  await settle(host, 30_000);
  return report;
}

const ids = (rows) => rows.map((row) => String(row.id)).sort();

/** Throws on the IDs in `broken`. */
const orders = (read, broken: number[], sink = toFiles("gs://out/orders", jsonl())) =>
  pipeline("orders", (p) =>
    p
      .read(read("gs://landing/*.csv", csv({ schema: "id:INT64" })))
      .map((row: { id: number }, { file, line }) => {
        if (broken.includes(row.id)) throw new Error("broken");
        return { id: row.id, from: `${file.name}:${line}` };
      })
      .write(sink),
  );

describe("an event-driven pipeline", () => {
  test("sends a row through the step that threw once, however often and however many replay at once", async () => {
    const w = world();
    await w.deploy(orders(watchFiles, [2, 3])).land("gs://landing/a.csv", "id\n1\n2\n3\n");
    expect(await w.deadLetters()).toMatchObject([
      { line: 3, thrownAt: expect.stringMatching(/replay\.test\.ts:\d+$/) },
      { line: 4 },
    ]);

    const half = w.deploy(orders(watchFiles, [3]));
    await Promise.all([replayed(half), replayed(half), replayed(half)]);
    expect(ids(await w.jsonLines("gs://out/"))).toEqual(["1", "2"]);
    expect(await w.deadLetters()).toMatchObject([{ file: "gs://landing/a.csv", line: 4, reason: "broken" }]);

    const mended = w.deploy(orders(watchFiles, []));
    expect(await replayed(mended)).toMatchObject({ rows: 1 });
    expect(await replayed(mended)).toMatchObject({ rows: 0 });
    expect(await w.jsonLines("gs://out/")).toContainEqual({ id: 3, from: "a.csv:4" });
    expect(ids(await w.jsonLines("gs://out/"))).toEqual(["1", "2", "3"]);
    expect(await w.deadLetters()).toEqual([]);
  });

  test("reads a row that did not parse with the mended format", async () => {
    const w = world();
    const typed = (schema: string) =>
      w.deploy(
        pipeline("orders", (p) =>
          p.read(watchFiles("gs://landing/*.csv", csv({ schema }))).write(toFiles("gs://out/orders", jsonl())),
        ),
      );
    await typed("id:INT64,note:STRING").land("gs://landing/a.csv", 'note;id\nx;1\n"y\nz";A2\n');
    await replayed(typed("id:INT64,note:STRING"));
    expect(await w.deadLetters()).toMatchObject([{ line: 3, column: "id", value: "A2" }]);
    await replayed(typed("id:STRING,note:STRING"));
    expect(await w.jsonLines("gs://out/")).toContainEqual({ id: "A2", note: "y\nz" });
    expect(await w.deadLetters()).toEqual([]);
  });

  test("reads a file that was set aside whole again", async () => {
    const w = world();
    const decoding = (encoding?: string) =>
      w.deploy(
        pipeline("orders", (p) =>
          p.read(watchFiles("gs://landing/*.csv", csv({ encoding }))).write(toFiles("gs://out/orders", jsonl())),
        ),
      );
    await decoding().land("gs://landing/a.csv", Buffer.from("name\nZoë\n", "latin1"));
    expect(await w.deadLetters()).toHaveLength(1);
    expect(await replayed(decoding("latin1"))).toMatchObject({ files: 1 });
    await replayed(decoding("latin1"));
    expect(await w.jsonLines("gs://out/")).toEqual([{ name: "Zoë" }]);
    expect(await w.deadLetters()).toEqual([]);
  });

  test("goes on where it was when time runs short, and leaves nothing staged", async () => {
    const w = world();
    const all = Array.from({ length: 1500 }, (_, i) => i);
    await w.deploy(orders(watchFiles, all)).land("gs://landing/a.csv", `id\n${all.join("\n")}\n`);
    const slow = pipeline("orders", (p) =>
      p
        .read(watchFiles("gs://landing/*.csv", csv({ schema: "id:INT64" })))
        .map((row) => (w.clock.advance(1000), row))
        .write(toFiles("gs://out/orders", jsonl())),
    );
    await replayed(w.deploy(slow));
    expect((await w.texts("gs://out/")).length).toBeGreaterThan(0);
    expect(ids(await w.jsonLines("gs://out/"))).toEqual(all.map(String).sort());
    expect(await w.texts("gs://weirflow-staging/")).toEqual([]);
  });

  test("keeps what it cannot replay, and says why", async () => {
    const w = world();
    const first = w.deploy(orders(watchFiles, [2]));
    await first.land("gs://landing/a.csv", "id\n1\n2\n");
    await first.land("gs://landing/a.csv", "id\n1\n2\n3\n");
    const bare = pipeline("orders", (p) =>
      p.read(watchFiles("gs://landing/*.csv", csv())).write(toFiles("gs://out/orders", jsonl())),
    );
    const { staying } = await replayed(w.deploy(bare));
    expect(Object.keys(staying)).toEqual([
      expect.stringContaining('no step "map"'),
      expect.stringContaining("weirflow release"),
    ]);
    expect(await w.deadLetters()).toHaveLength(2);
  });

  test("leaves a late row a dead letter while its window is expired", async () => {
    const w = world();
    const host = w.deploy(
      pipeline("hours", (p) =>
        p
          .read(watchFiles("gs://landing/*.csv", csv({ schema: "at:INT64" })))
          .withTimestamps((row) => row.at!)
          .windowInto(fixedWindows("1h"))
          .map(() => ["all", 1])
          .combinePerKey(combiners.sum)
          .write(toFiles("gs://out/hours", jsonl())),
      ),
    );
    await host.land("gs://landing/a.csv", "at\n1000\n");
    await host.pass(5 * HOUR_MS);
    await host.land("gs://landing/b.csv", "at\n2000\n");
    expect(await w.deadLetters()).toHaveLength(1);
    await replayed(host);
    await host.pass(5 * HOUR_MS);
    expect(await w.deadLetters()).toHaveLength(1);
    expect(await w.jsonLines("gs://out/")).toEqual([["all", 1]]);
  });

  test("also writes its dead letters to a table, whole files too", async () => {
    const w = world();
    const host = w.deploy(
      pipeline("orders", (p) => {
        p.read(watchFiles("gs://landing/*.csv", csv({ schema: "id:INT64" }))).write(
          toFiles("gs://out/orders", jsonl()),
        );
        p.deadLetters().write(toBigQuery("shop.rejects", { schema: deadLetterSchema }));
      }),
    );
    await host.land("gs://landing/a.csv", "id\n1\nx\n");
    await host.land("gs://landing/b.csv", Buffer.from("id\në\n", "latin1"));
    expect(await w.rows("shop.rejects")).toMatchObject([
      { file: "gs://landing/a.csv", line: "3", column: "id", value: "x", row: "x", rows: "1" },
      { file: "gs://landing/b.csv", reason: expect.stringContaining("encoding") },
    ]);
  });
});

describe("a bounded run that tolerated bad rows", () => {
  const table = (writeDisposition) =>
    toBigQuery("shop.orders", { schema: "id:INT64,from:STRING", writeDisposition }) as never;
  const tolerant = { maxBadRows: 5 };

  test.each(["WRITE_APPEND", "WRITE_TRUNCATE", "WRITE_EMPTY"])(
    "has them added, once, under %s",
    async (disposition) => {
      const w = world();
      w.objects.put("gs://landing/a.csv", "id\n1\n2\n3\n");
      await w.deploy(orders(fromFiles, [2, 3], table(disposition))).run(tolerant);
      await replayed(w.deploy(orders(fromFiles, [3], table(disposition))));
      expect(ids(await w.rows("shop.orders"))).toEqual(["1", "2"]);
      for (let time = 0; time < 2; time++) await replayed(w.deploy(orders(fromFiles, [], table(disposition))));
      expect(ids(await w.rows("shop.orders"))).toEqual(["1", "2", "3"]);
      expect(await w.deadLetters()).toEqual([]);
    },
  );

  test("has them added to its files", async () => {
    const w = world();
    w.objects.put("gs://landing/a.csv", "id\n1\n2\n");
    await w.deploy(orders(fromFiles, [2])).run(tolerant);
    await replayed(w.deploy(orders(fromFiles, [])));
    expect(ids(await w.jsonLines("gs://out/"))).toEqual(["1", "2"]);
  });

  test("does not double them after a later run has replaced the table", async () => {
    const w = world();
    w.objects.put("gs://landing/a.csv", "id\n1\n2\n");
    await w.deploy(orders(fromFiles, [2], table("WRITE_TRUNCATE"))).run(tolerant);
    const mended = w.deploy(orders(fromFiles, [], table("WRITE_TRUNCATE")));
    await mended.run();
    await replayed(mended);
    expect(ids(await w.rows("shop.orders"))).toEqual(["1", "2"]);
  });

  test("keeps them when the replay is abandoned", async () => {
    const w = world();
    w.objects.put("gs://landing/a.csv", "id\n1\n2\n");
    await w.deploy(orders(fromFiles, [2])).run(tolerant);
    const stopped = w.deploy(orders(fromFiles, []));
    await replay({ ...stopped.runtime, messages: { publish: async () => {} } });
    await w.run(pipeline("orders", (p) => p.create([1]).write(toFiles("gs://other/x", jsonl()))));
    expect(await w.deadLetters()).toMatchObject([{ line: 3 }]);
  });

  test("reads their side inputs again", async () => {
    const w = world();
    w.objects.put("gs://landing/a.csv", "id\n1\n2\n");
    const named = (isMended: boolean) =>
      pipeline("orders", (p) => {
        const names = p.create(isMended ? ["zero", "one", "two"] : ["zero", "one"]).asArray();
        p.read(fromFiles("gs://landing/*.csv", csv({ schema: "id:INT64" })))
          .map(({ id }, { sides }) => sides.names[id!].toUpperCase(), { sides: { names } })
          .write(toFiles("gs://out/names", jsonl()));
      });
    await w.deploy(named(false)).run(tolerant);
    await replayed(w.deploy(named(true)));
    expect((await w.jsonLines("gs://out/")).sort()).toEqual(["ONE", "TWO"]);
  });

  test("gives no second, partial total", async () => {
    const w = world();
    w.objects.put("gs://landing/a.csv", "id\n1\nx\n");
    const counting = (schema: string) =>
      w.deploy(
        pipeline("count", (p) =>
          p
            .read(fromFiles("gs://landing/*.csv", csv({ schema })))
            .map(() => ["all", 1])
            .combinePerKey(combiners.sum)
            .write(toFiles("gs://out/n", jsonl())),
        ),
      );
    await counting("id:INT64").run(tolerant);
    expect(Object.keys((await replayed(counting("id:STRING"))).staying)).toEqual([
      expect.stringContaining("Run the pipeline again"),
    ]);
    expect(await w.jsonLines("gs://out/")).toEqual([["all", 1]]);
  });
});

describe.each([
  ["event-driven", watchFiles],
  ["bounded", fromFiles],
])("a batch that BigQuery refused (%s)", (_, read) => {
  test("is loaded once when the table is mended, and kept until then", async () => {
    const w = world();
    const tableReference = { projectId: "local", datasetId: "shop", tableId: "even" };
    await w.warehouse.insertTable({ tableReference, schema: { fields: [{ name: "id", type: "DATE" }] } });
    w.objects.put("gs://landing/a.csv", "id\n1\n2\n");
    const schema = "id:INT64";
    const host = w.deploy(
      pipeline("orders", (p) =>
        p
          .read(read("gs://landing/*.csv", csv({ schema })))
          .write(toBigQuery(({ id }) => (id! % 2 ? "shop.odd" : "shop.even"), { schema })),
      ),
    );
    await host.run();
    await replayed(host);
    expect(await w.deadLetters()).toMatchObject([{ file: "gs://landing/a.csv", rows: 1 }]);
    expect((await readStatus({ ...w, name: "orders" })).files).toMatchObject([
      { state: "parked", setAside: 1, rowsWritten: 1 },
    ]);

    await w.warehouse.deleteTable(tableReference);
    for (let time = 0; time < 2; time++) await replayed(host);
    expect([ids(await w.rows("shop.odd")), ids(await w.rows("shop.even"))]).toEqual([["1"], ["2"]]);
    expect(await w.deadLetters()).toEqual([]);
  });
});

test("a replayed row joins the rest of a file whose corrections replace it", async () => {
  const w = world();
  const correctable = (glob, format) => watchFiles(glob, format, { onChange: "replace" });
  const sink = () => toBigQuery("shop.orders", { schema: "id:INT64,from:STRING" }) as never;
  await w.deploy(orders(correctable, [2], sink())).land("gs://landing/a.csv", "id\n1\n2\n");
  const mended = w.deploy(orders(correctable, [], sink()));
  await replayed(mended);
  expect(ids(await w.rows("shop.orders"))).toEqual(["1", "2"]);
  await mended.land("gs://landing/a.csv", "id\n3\n");
  expect(ids(await w.rows("shop.orders"))).toEqual(["3"]);
});
