import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { combiners, fixedWindows, jsonl, pipeline, toBigQuery, watchFiles } from "weirflow";
import type { Job } from "../../../core/ports/warehouse.ts";
import { ids, lines, paths, project, schema, watching } from "./project.ts";

/** A project in which jobs can be made to fail, so that a batch is parked and arrives again after later ones. */
function breakable() {
  const state = { isBroken: false };
  const bq = project({}, { failJob: () => (state.isBroken ? { reason: "invalid", message: "No good." } : undefined) });
  const whileBroken = async (action: () => Promise<void>) => {
    state.isBroken = true;
    await action();
    state.isBroken = false;
  };
  return Object.assign(bq, { whileBroken });
}

describe('onChange: "replace"', () => {
  const replace = { onChange: "replace" };

  test.each(paths)("a changed file's rows take the place of its earlier ones, %s", async (_, path) => {
    const bq = project();
    await bq.given("d.t", { schema, rows: ids(0) });
    const live = bq.deploy(watching("d.t", { schema, ...path }, replace));
    await live.land("gs://in/it's a", lines(ids(1, 2, 3)));
    await live.land("gs://in/b", lines(ids(4)));
    await live.land("gs://in/it's a", lines(ids(5, 6, 7)));
    expect(await bq.ids("d.t")).toEqual([0, 4, 5, 6, 7]);
    await live.land("gs://in/it's a", "");
    expect(await bq.rows("d.t")).toEqual([
      { id: "0", name: null, _source_file: null },
      { id: "4", name: null, _source_file: "gs://in/b" },
    ]);
    await bq.expectOnly("t");
  });

  test("rows leave a table that the new version has none for", async () => {
    const bq = project();
    const live = bq.deploy(watching((row) => `d.t${Number(row.id) % 2}`, { schema }, replace));
    await live.land("gs://in/a", lines(ids(1, 2)));
    await live.land("gs://in/a", lines(ids(3)));
    expect([await bq.ids("d.t0"), await bq.ids("d.t1")]).toEqual([[], [3]]);
    await bq.expectOnly("t0", "t1");
  });

  test("an older version that arrives later is dropped, and a mended row joins its own", async () => {
    const bq = breakable();
    const live = bq.deploy(watching("d.t", { schema }, replace));
    await bq.whileBroken(() => live.land("gs://in/a", lines(ids(1))));
    await live.land("gs://in/a", lines([{ id: 2 }, { id: 3, more: true }]));
    await bq.replay(bq.deploy(watching("d.t", { schema, unknownFields: "add" }, replace)));
    expect(await bq.ids("d.t")).toEqual([2, 3]);
    await bq.expectOnly("t");
  });

  test("a file whose earlier rows went in without its name is set aside rather than doubled", async () => {
    const bq = project();
    await bq.deploy(watching("d.t", { schema })).land("gs://in/a", lines(ids(1)));
    const live = bq.deploy(watching("d.t", { schema }, replace));
    await live.land("gs://in/a", lines(ids(2)));
    expect(await bq.deadLetters()).toMatchObject([{ reason: expect.stringMatching(/loaded without its name/) }]);
    await bq.real.query("local", "DELETE FROM d.t");
    await bq.replay(live);
    expect(await bq.ids("d.t")).toEqual([2]);
  });

  test("is refused past a shuffle", () => {
    const shuffled = pipeline("test", (p) => {
      p.read(watchFiles("gs://in/*", jsonl(), { onChange: "replace" }))
        .reshuffle()
        .write(toBigQuery("d.t", { schema }));
    });
    expect(() => shuffled.plan({})).toThrow(/lost at the shuffle "reshuffle"/);
  });
});

describe('replace: "perFile"', () => {
  const options = { schema, replace: "perFile" } as const;

  test("is what a truncating feed is pointed to", () => {
    expect(() => watching("d.t", { schema, writeDisposition: "WRITE_TRUNCATE" }).plan({})).toThrow(
      /replace: "perFile"/,
    );
  });

  test.each(paths)("the newest whole file is the table, %s", async (_, path) => {
    const bq = breakable();
    const live = bq.deploy(watching("d.t", { ...options, ...path }));
    const land = (name: string, text: string) => live.pass(1000).then(() => live.land(`gs://in/${name}`, text));
    await land("c", lines(ids(1, 2, 3)));
    await bq.whileBroken(() => land("b", lines(ids(4))));
    await land("a", lines(ids(5, 6, 7)));
    await bq.replay(live);
    expect(await bq.ids("d.t")).toEqual([5, 6, 7]);
    await land("c", lines(ids(8)));
    await land("empty", "");
    await land("bad", lines([{ id: 9 }, { id: "x" }]));
    expect(await bq.ids("d.t")).toEqual([8]);
    expect(new Set((await bq.deadLetters()).map(({ file }) => file))).toEqual(
      new Set(["gs://in/empty", "gs://in/bad"]),
    );
  });

  test("each file replaces its own partition, and names can say which is newest", async () => {
    const bq = project();
    const rangePartitioning = { field: "id", range: { start: 0, end: 100, interval: 10 } };
    const table = (row: Record<string, string>) => `d.t$${Number(row.id) - (Number(row.id) % 10)}`;
    const live = bq.deploy(watching(table, { ...options, rangePartitioning, fileOrder: "name" }));
    for (const [name, id] of Object.entries({ b: 1, c: 11, d: 12, a: 2 })) {
      await live.pass(1000);
      await live.land(`gs://in/${name}`, lines(ids(id)));
    }
    expect(await bq.ids("d.t")).toEqual([1, 12]);
  });
});

describe("mergeOn", () => {
  test.each(paths)("the last row of each key wins, %s", async (_, path) => {
    const bq = project();
    const live = bq.deploy(watching("d.t", { schema, mergeOn: ["id"], ...path }, { onChange: "append" }));
    const named = (...names: string[]) => lines(names.map((name) => ({ id: Number(name[0]), name })));
    await live.land("gs://in/a", named("1z", "2b", "1a"));
    await live.land("gs://in/b", named("2y", "3c", "2a"));
    expect((await bq.rows("d.t")).map(({ name }) => name).sort()).toEqual(["1a", "2a", "3c"]);
    await bq.expectOnly("t");
  });

  test("a change log gives the same table in any order and any batches", async () => {
    const bq = project();
    const options = {
      schema: "id:INT64,version:INT64,gone:BOOL",
      mergeOn: ["id"],
      newestBy: "version",
      deleteWhen: "gone",
    };
    const change = fc.record({ id: fc.nat(3), version: fc.nat(50), gone: fc.boolean(), file: fc.nat(3) });
    let runs = 0;
    const property = fc.asyncProperty(
      fc.uniqueArray(change, { minLength: 6, selector: ({ version }) => version }),
      async (changes) => {
        const table = `d.t${runs++}`;
        for (const file of [0, 1, 2, 3])
          await bq.run(
            changes.flatMap(({ file: own, ...row }) => (own === file ? [row] : [])),
            table,
            options,
          );
        const newest = new Map(changes.toSorted((a, b) => a.version - b.version).map((row) => [row.id, row]));
        const expected = [...newest.values()].filter(({ gone }) => !gone).map(({ id, version }) => `${id}@${version}`);
        expect((await bq.rows(table)).map(({ id, version }) => [id, version].join("@")).sort()).toEqual(
          expected.sort(),
        );
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 8 });
  });

  test("a row with no key is a bad row", async () => {
    expect(
      (await project().run([{ name: "a" }], "d.t", { schema: "id:INT64,name:STRING", mergeOn: ["id"] })).error,
    ).toMatch(/"id".*is REQUIRED/);
  });

  test("accumulating panes leave one corrected row for each key and window", async () => {
    const bq = project();
    const hourly = pipeline("test", (p) => {
      p.read(watchFiles("gs://in/*", jsonl({ schema: "id:INT64:REQUIRED" })))
        .withTimestamps(() => "2027-01-01T00:00:00Z")
        .windowInto(fixedWindows("1h"), { allowedLateness: "1d", accumulation: "accumulating" })
        .keyBy((row) => row.id)
        .combinePerKey(combiners.count)
        .map(([id, n], { window }) => ({ id, hour: window.start, n }))
        .write(toBigQuery("d.t", { schema: "id:INT64,hour:TIMESTAMP,n:INT64", mergeOn: ["id", "hour"] }));
    });
    const live = bq.deploy(hourly);
    await live.land("gs://in/a", lines(ids(1, 1)));
    for (let hour = 0; hour < 3; hour++) await live.pass(3600_000);
    expect(await bq.rows("d.t")).toMatchObject([{ n: "2" }]);
    await live.land("gs://in/late", lines(ids(1)));
    await live.pass(60_000);
    expect(await bq.rows("d.t")).toEqual([{ id: "1", hour: "2027-01-01T00:00:00.000000Z", n: "3" }]);
  });
});

describe("afterLoad", () => {
  const afterLoad = "INSERT INTO d.log SELECT (SELECT count(*) FROM {{batch}}), (SELECT count(*) FROM {{table}})";
  const log = { schema: "added:INT64,total:INT64" };
  const isQuery = (job: Job) => job.configuration.query !== undefined;

  test.each([...paths, ["after a merge", { mergeOn: ["id"] }] as const])(
    "runs once after each batch, %s",
    async (_, path) => {
      const bq = project();
      await bq.given("d.log", log);
      const live = bq.deploy(watching("d.t", { schema, afterLoad, ...path }));
      await live.land("gs://in/a", lines(ids(1, 2, 3)));
      await live.land("gs://in/b", lines(ids(4)));
      expect(await bq.rows("d.log")).toEqual([
        { added: "3", total: "3" },
        { added: "1", total: "4" },
      ]);
      await bq.expectOnly("log", "t");
    },
  );

  test.each(["SELECT nope FROM {{batch}}", "SELECT nope"])(
    "%s is reported, and a replay runs the mended SQL without loading again",
    async (broken) => {
      const bq = project();
      await bq.given("d.log", log);
      await bq.deploy(watching("d.t", { schema, afterLoad: broken })).land("gs://in/a", lines(ids(1, 2)));
      expect(await bq.deadLetters()).toMatchObject([
        { rows: 0, reason: expect.stringMatching(/The rows are in .* afterLoad failed.*nope/s) },
      ]);
      await bq.replay(bq.deploy(watching("d.t", { schema, afterLoad })));
      expect(await bq.rows("d.log")).toEqual([{ added: "2", total: "2" }]);
      expect(bq.jobs.filter(isQuery)).toHaveLength(2);
      await bq.expectOnly("log", "t");
    },
  );
});
