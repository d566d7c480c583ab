import { expect, test } from "vitest";
import { type BigQueryOptions, deadLetterSchema, jsonl, pipeline, toBigQuery, watchFiles } from "weirflow";
import { replay } from "../../../core/operations/replay/index.ts";
import { ingestObjects } from "../../../functions/ingest/index.ts";
import { ids, lines, project, schema } from "./project.ts";

const rejects = () => toBigQuery("d.rejects", { schema: deadLetterSchema });
const watching = (options: BigQueryOptions = {}, watch = {}) =>
  pipeline("feed", (p) => {
    p.read(watchFiles("gs://in/**", jsonl(), watch)).write(toBigQuery("d.t", { schema, ...options } as object));
    p.deadLetters().write(rejects());
  });

function refusing() {
  const state = { isBroken: true };
  const failure = { reason: "invalid", message: "No good." };
  const bq = project(
    {},
    {
      failJob: (job) =>
        state.isBroken && job.configuration.load?.destinationTable.tableId === "t" ? failure : undefined,
    },
  );
  return Object.assign(bq, { state });
}

test("a held file is one row, however often its event comes", async () => {
  const bq = project();
  const live = bq.deploy(watching());
  await live.land("gs://in/a", lines(ids(1)));
  const changed = bq.objects.put("gs://in/a", lines(ids(2)));
  await Promise.all([1, 2, 3].map(() => ingestObjects(live.runtime, [changed])));
  await live.run();
  await live.run();
  expect(await bq.rows("d.rejects")).toMatchObject([{ file: "gs://in/a", reason: expect.stringContaining("held") }]);
});

test("a held folder is one row, and a replay says how to mend it", async () => {
  const bq = project();
  const live = bq.deploy(watching({}, { waitFor: "_SUCCESS" }));
  for (let i = 0; i <= 2000; i++) bq.objects.put(`gs://in/a/${i}`, "{}\n");
  const marker = bq.objects.put("gs://in/a/_SUCCESS", "");
  await Promise.all([1, 2].map(() => ingestObjects(live.runtime, [marker])));
  await live.run();
  expect(await bq.rows("d.rejects")).toMatchObject([{ file: "gs://in/a/" }]);
  expect(Object.keys((await replay(live.runtime)).staying)).toEqual([expect.stringContaining("marker again")]);
});

test("a file whose every row the sink refuses is one row", async () => {
  const bq = project();
  await bq.deploy(watching()).land("gs://in/a", '{"id":"x"}\n'.repeat(500));
  expect(await bq.rows("d.rejects")).toMatchObject([{ file: "gs://in/a", rows: "500" }]);
  expect(await bq.deadLetters()).toMatchObject([{ rows: 500 }]);
});

test("a refused batch is a row for each file, and can still be replayed", async () => {
  const bq = refusing();
  const live = bq.deploy(watching());
  await live.land("gs://in/a", lines(ids(1, 2, 3)));
  bq.state.isBroken = false;
  await bq.replay(live);
  await live.run();
  expect(await bq.ids("d.t")).toEqual([1, 2, 3]);
  expect(await bq.rows("d.rejects")).toMatchObject([
    { file: "gs://in/a", rows: "3", reason: expect.stringContaining("No good.") },
  ]);
});

test("a bounded run reports its refused batch too, and the run that replaces the table drops the letter", async () => {
  const bq = refusing();
  const nightly = pipeline("nightly", (p) => {
    p.create(ids(1, 2)).write(toBigQuery("d.t", { schema, writeDisposition: "WRITE_TRUNCATE" }));
    p.deadLetters().write(rejects());
  });
  expect((await bq.deploy(nightly).run()).error).toMatch(/No good/);
  expect(await bq.deadLetters()).toMatchObject([{ rows: 2 }]);
  bq.state.isBroken = false;
  expect((await bq.deploy(nightly).run()).error).toBeUndefined();
  expect([await bq.ids("d.t"), await bq.rows("d.rejects")]).toMatchObject([[1, 2], [{ rows: "2" }]]);
  await bq.expectOnly("rejects", "t");
});

test.for(["STREAMING_INSERTS", "STORAGE_WRITE_API"] as const)("a row that %s refuses is one row", async (method) => {
  const bq = project();
  await bq.given("d.t", { schema: "id:INT64,name:STRING:REQUIRED" });
  const live = bq.deploy(watching({ method }));
  await live.land("gs://in/a", lines([{ id: 1, name: "a" }, { id: 2 }]));
  await live.run();
  expect(await bq.rows("d.rejects")).toMatchObject([
    { file: "gs://in/a", line: "2", row: expect.stringContaining("2") },
  ]);
});
