import { expect, test, vi } from "vitest";
import { readDestinations } from "../../../core/bigquery/file-loads/status.ts";
import { Quotas } from "../../../core/ports/local/warehouse/index.ts";
import { readBytes } from "../../../core/ports/objects.ts";
import { handleLoadJob } from "../../../functions/load-job/index.ts";
import { handleTick } from "../../../functions/tick/index.ts";
import { ingestObjects } from "../../../functions/ingest/index.ts";
import { ids, lines, project, schema, watching } from "./project.ts";

const MINUTE_MS = 60_000;

/** Files land at a steady rate, and the tick comes once a minute. Gives how long each row waited for its job. */
async function storm(options: object, { minutes, everyMs }: { minutes: number; everyMs: number }) {
  const quotas = new Quotas();
  const bq = project({ paced: true }, { quotas, jobDurationMs: 4000 });
  const live = bq.deploy(watching("d.t", { schema, ...options }));
  const start = bq.clock.now();
  const files = (minutes * MINUTE_MS) / everyMs;
  const waits: number[] = [];
  bq.hooks.before = async ({ configuration }) => {
    for (const uri of configuration.load!.sourceUris) {
      const { id } = JSON.parse(String(await readBytes(bq.objects, uri)));
      waits[id] = bq.clock.now() - (start + id * everyMs);
    }
  };
  for (let id = 0, tickAt = start + MINUTE_MS; waits.length < files;) {
    const landsAt = id < files ? start + id * everyMs : Infinity;
    bq.clock.advance(Math.max(Math.min(landsAt, tickAt) - bq.clock.now(), 0));
    if (landsAt < tickAt) await ingestObjects(live.runtime, [bq.objects.put(`gs://in/${id}`, lines(ids(id++)))]);
    else await handleTick(live.runtime).then(() => (tickAt += MINUTE_MS));
    await live.idle();
  }
  await live.pass(MINUTE_MS);
  expect(await bq.ids("d.t")).toEqual([...Array(files).keys()]);
  expect(quotas.refusals).toEqual([]);
  expect(bq.logs.filter(({ severity }) => severity === "ERROR")).toEqual([]);
  return { bq, waits, start };
}

/** `WEIRFLOW_STORM_MINUTES=1440` makes it a whole day. */
const minutes = Number(process.env.WEIRFLOW_STORM_MINUTES ?? 20);

test(
  "at one file a second the first is loaded at once, and no row waits over 3 minutes",
  { timeout: minutes * 10_000 },
  async ({ annotate }) => {
    const { bq, waits } = await storm({}, { minutes, everyMs: 1000 });
    const longest = waits.reduce((a, b) => Math.max(a, b));
    await annotate(`${waits.length} files, ${bq.jobs.length} jobs, longest wait ${longest / 1000} s`);
    expect(waits[0]).toBe(0);
    expect(longest).toBeLessThanOrEqual(3 * MINUTE_MS);
    expect(bq.jobs.length).toBeLessThanOrEqual(11 + ((minutes + 3) * 900) / 1440);
  },
);

test("a few files in a row do not wait, and status has the quota left", async () => {
  const { bq, waits } = await storm({}, { minutes: 1, everyMs: 10_000 });
  expect(waits).toEqual([0, 0, 0, 0, 0, 0]);
  expect(await readDestinations(bq)).toMatchObject([
    { table: "local:d.t", jobsToday: 6, jobsLeftToday: 894, rowsWaiting: 0 },
  ]);
});

test("a triggeringFrequency is honoured", async () => {
  const { bq, start } = await storm({ triggeringFrequency: "30m" }, { minutes: 60, everyMs: 5 * MINUTE_MS });
  expect(bq.jobs.map(({ at }) => (at - start) / MINUTE_MS)).toEqual([30, 60]);
});

test.each([false, true])(
  "five rows and then six a minute later are two files and two loads, with auto-sharding %s",
  async (withAutoSharding) => {
    const bq = project({ paced: true });
    const live = bq.deploy(
      watching("d.t", { schema, timePartitioning: {}, triggeringFrequency: "20s", withAutoSharding }),
    );
    await live.land("gs://in/a", lines(ids(1, 2, 3, 4, 5)));
    await live.pass(MINUTE_MS);
    await live.land("gs://in/b", lines(ids(6, 7, 8, 9, 10, 11)));
    expect(bq.jobs.map(({ configuration }) => configuration.load!.sourceUris.length)).toEqual([1, 1]);
  },
);

test("a frequency that would break the quota is refused", () => {
  expect(() => watching("d.t", { schema, triggeringFrequency: "20s" }).plan({})).toThrow(
    /daily quota.*"60s" or longer/,
  );
});

test("jobs that touch many partitions are spaced by what they spend", async () => {
  const quotas = new Quotas();
  const bq = project({ paced: true }, { quotas });
  const live = bq.deploy(
    watching("d.t", { schema, rangePartitioning: { field: "id", range: { start: 0, end: 5000, interval: 1 } } }),
  );
  for (const name of "abcdef") await live.land(`gs://in/${name}`, lines(ids(...Array(3000).keys())));
  expect(bq.jobs).toHaveLength(2);
  await live.pass(2 * MINUTE_MS);
  const [{ waitingUntil, rowsWaiting }] = await readDestinations(bq);
  expect(rowsWaiting).toBe(12_000);
  await live.pass(waitingUntil! - bq.clock.now() + 1);
  expect([bq.jobs.length, (await bq.table("d.t")).numRows, quotas.refusals]).toEqual([3, "18000", []]);
});

test("the project's jobs are shared out between its tables", async () => {
  const bq = project({ paced: true });
  // With this share, the project has four jobs to spend at once.
  const live = bq.deploy(watching((row) => `d.t${row.id}`, { schema, quotaShare: 0.0005 }));
  for (let id = 0; id < 6; id++) await live.land(`gs://in/${id}`, lines(ids(id)));
  expect(bq.jobs).toHaveLength(4);
  await live.pass(6 * 60 * MINUTE_MS);
  expect(bq.jobs).toHaveLength(6);
});

test("the message for one more file costs a waiting table one read", async () => {
  const bq = project({ paced: true });
  const live = bq.deploy(watching("d.t", { schema, triggeringFrequency: "1h" }));
  await live.land("gs://in/a", lines(ids(1)));
  const [head] = await bq.documents.list({ collection: "work", by: "id", prefix: "live~to-big-query", limit: 1 });
  const calls = (["get", "list", "commit"] as const).map((method) => vi.spyOn(bq.documents, method));
  await handleLoadJob(live.runtime, head.id);
  expect(calls.map(({ mock }) => mock.calls.length)).toEqual([1, 0, 0]);
});
