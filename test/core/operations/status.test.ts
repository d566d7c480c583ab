import { expect, test, vi } from "vitest";
import { combiners, csv, fixedWindows, fromFiles, jsonl, pipeline, toBigQuery, toFiles, watchFiles } from "weirflow";
import { readStatus } from "../../../core/operations/status/index.ts";
import { setMode } from "../../../core/runtime/progress/mode.ts";
import { world } from "../../support/world.ts";

const schema = "id:INT64";
const orders = (read) =>
  pipeline("orders", (p) =>
    p.read(read("gs://landing/*.csv", csv({ schema }))).write(toBigQuery("shop.orders", { schema }) as never),
  );
const statusOf = (w, filter = {}, limit?: number) => readStatus({ ...w, name: "orders" }, filter, limit);

test("says what became of each file, newest first", async () => {
  const w = world();
  const host = w.deploy(orders(watchFiles));
  const land = async (name: string, content) => {
    w.clock.advance(60_000);
    await host.land(`gs://landing/${name}.csv`, content);
  };
  await land("partly", "id\n1\nx\n2\n");
  await land("changed", "id\n3\n");
  await land("changed", "id\n4\n");
  await land("garbled", Buffer.from("id\në\n", "latin1"));
  await setMode(host.runtime, "paused");
  await land("new", "id\n5\n");

  const status = await statusOf(w);
  expect(status.files).toMatchObject([
    { file: "gs://landing/new.csv", state: "waiting" },
    { file: "gs://landing/garbled.csv", state: "rejected", reason: expect.stringContaining("encoding") },
    { file: "gs://landing/changed.csv", state: "held", rowsWritten: 1, setAside: 0 },
    {
      file: "gs://landing/partly.csv",
      state: "loaded",
      rowsRead: 3,
      rowsWritten: 2,
      setAside: 1,
      destinations: ["local:shop.orders"],
    },
  ]);
  expect(await w.warehouse.getJob({ projectId: "local", jobId: status.files[3].jobIds[0] })).toBeDefined();
  expect(status).toMatchObject({ mode: "paused", deadLetters: 3, totals: { rowsWritten: 3 } });
  expect(status.tables).toMatchObject([
    { table: "local:shop.orders", jobsToday: 2, jobsLeftToday: expect.any(Number) },
  ]);
  expect(status.lanes).toContainEqual(expect.objectContaining({ waiting: 1, running: 0 }));

  const names = async (filter, limit?: number) =>
    (await statusOf(w, filter, limit)).files.map(({ file }) => file.slice(13, -4));
  expect(await names({ file: "art" })).toEqual(["partly"]);
  expect(await names({ file: "gs://landing/changed.csv" })).toEqual(["changed"]);
  expect(await names({ since: w.clock.now() - 90_000 })).toEqual(["new", "garbled"]);
  expect(await names({ until: w.clock.now() - 230_000 })).toEqual(["partly"]);
  expect(await statusOf(w, {}, 1)).toMatchObject({ files: [{ state: "waiting" }], hasMoreFiles: true });
});

test("shows the files that wait for a marker, until it lands", async () => {
  const w = world();
  const host = w.deploy(orders((_, format) => watchFiles("gs://landing/*/*.csv", format, { waitFor: "_SUCCESS" })));
  for (const name of ["mon/a", "mon/b", "tue/c"]) {
    w.clock.advance(60_000);
    await host.land(`gs://landing/${name}.csv`, "id\n1\n");
  }
  expect((await statusOf(w)).markers).toMatchObject([
    { marker: "gs://landing/mon/_SUCCESS", files: 2 },
    { marker: "gs://landing/tue/_SUCCESS", files: 1 },
  ]);
  expect((await statusOf(w, { file: "mon/b" })).files).toMatchObject([
    { file: "gs://landing/mon/b.csv", state: "waiting", reason: expect.stringContaining("mon/_SUCCESS") },
  ]);

  await w.objects.delete("gs://landing/mon/a.csv");
  await host.land("gs://landing/mon/_SUCCESS", "");
  // A file that is in already does not wait again when its marker is taken away.
  await w.objects.delete("gs://landing/mon/_SUCCESS");
  await host.run();
  const { markers, files } = await statusOf(w);
  expect(markers).toMatchObject([{ marker: "gs://landing/tue/_SUCCESS", files: 1 }]);
  expect(files.map(({ file, state }) => `${file.slice(13)} ${state}`).sort()).toEqual([
    "mon/b.csv loaded",
    "tue/c.csv waiting",
  ]);
});

test("shows a bounded run's files, and why it failed", async () => {
  const w = world();
  w.objects.put("gs://landing/a.csv", "id\n1\n");
  await w.run(orders(fromFiles));
  expect(await statusOf(w)).toMatchObject({ run: { state: "done" }, files: [{ state: "loaded", rowsWritten: 1 }] });
  w.objects.put("gs://landing/b.csv", "id\nx\n");
  await w.run(orders(fromFiles));
  expect((await statusOf(w)).run).toMatchObject({ state: "failed", error: expect.stringContaining("b.csv, line 2") });
});

test("shows parked work with its error, and the watermarks of the source and the GroupByKey", async () => {
  const w = world();
  const host = w.deploy(
    pipeline("orders", (p) => {
      const rows = p.read(watchFiles("gs://landing/*.csv", csv({ schema })));
      rows.parDo({
        process() {},
        finishBundle: () => {
          if (isDown) throw new Error("the service is down");
        },
      });
      rows
        .windowInto(fixedWindows("1h"))
        .map(() => ["all", 1])
        .combinePerKey(combiners.sum)
        .write(toFiles("gs://out/n", jsonl()));
    }),
  );
  let isDown = false;
  await host.land("gs://landing/a.csv", "id\n1\n");
  await host.pass(3 * 3_600_000);
  isDown = true;
  await host.land("gs://landing/b.csv", "id\n2\n");
  const { files, parked, lanes } = await statusOf(w);
  expect(files[0]).toMatchObject({ file: "gs://landing/b.csv", state: "parked" });
  expect(parked).toMatchObject([{ reason: expect.stringContaining("the service is down") }]);
  expect(lanes.flatMap(({ watermark }) => watermark ?? [])).toHaveLength(2);
});

test("reads no more after 600 files than after 100", async () => {
  const documentsRead = async (count: number) => {
    const w = world();
    for (let i = 0; i < count; i++) w.objects.put(`gs://landing/${i}.csv`, "id\n1\n");
    await w.run(pipeline("orders", (p) => p.read(watchFiles("gs://landing/*.csv", csv())).filter(() => false)));
    const list = vi.spyOn(w.documents, "list");
    expect((await statusOf(w, {}, 10)).files).toHaveLength(10);
    return (await Promise.all(list.mock.results.map(({ value }) => value))).flat().length;
  };
  // The tallies are spread over up to 32 documents.
  expect(await documentsRead(600)).toBeLessThanOrEqual((await documentsRead(100)) + 32);
});
