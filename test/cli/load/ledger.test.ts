// `load` in this process, on buckets and tables in memory.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { expect, onTestFinished, test, vi } from "vitest";
import { LocalFolder } from "../../../cli/host/local-folder.ts";
import { Load, type LoadOptions } from "../../../cli/load/load.ts";
import { readDeadLetters } from "../../../core/runtime/bundle/dead-letters.ts";
import { replay } from "../../../core/operations/replay/index.ts";
import { settle } from "../../../functions/host/drive.ts";
import { project } from "../../support/command.ts";
import { DATA, needsData } from "../../support/shared-data.ts";
import { all, world } from "../../support/world.ts";

function shop(files: Record<string, string | Uint8Array> = {}) {
  const { objects, warehouse, rows } = world();
  const dir = project().folder;
  const folder = new LocalFolder(dir);
  const quiet = vi.spyOn(process.stderr, "write").mockReturnValue(true);
  onTestFinished(() => (quiet.mockRestore(), folder.close()));
  const write = (name: string, content: string | Uint8Array) => objects.put(`gs://in/${name}`, content);
  for (const [name, content] of Object.entries(files)) write(name, content);
  return {
    write,
    rows: async () => (await rows("shop.orders")).sort((a, b) => Number(a.id) - Number(b.id)),
    load: async (glob: string, options: Partial<LoadOptions> = {}) => {
      const defaults = { table: "shop.orders", onChange: "hold", unknownFields: "reject", dir };
      const job = new Load([`gs://in/${glob}`], { ...defaults, ...options } as LoadOptions);
      const place = { folder, objects, warehouse };
      const host = job.hostFor(place, await job.prepare(place));
      return {
        ...(await job.run(host)),
        ...job.report,
        letters: await all(readDeadLetters(host.runtime)),
        replay: () => replay(host.runtime).then(() => settle(host, Infinity)),
      };
    },
  };
}

const dated = { schema: "id:INT64,day:DATE", maxBadRows: 10 };

test("with replace, a changed file takes the place of its earlier rows and dead letters", async () => {
  const { load, rows, write } = shop({ "a.csv": "id\n1\nthree\n", "b.csv": "id\n2\nfour\n" });
  const options = { schema: "id:INT64", onChange: "replace", maxBadRows: 2 } as const;
  await load("*", options);
  write("a.csv", "id\n3\n");
  expect((await load("*", options)).letters).toMatchObject([{ row: "four" }]);
  expect((await load("b.csv", { ...options, reload: true })).letters).toMatchObject([{ row: "four" }]);
  expect(await rows()).toMatchObject([{ id: "2" }, { id: "3" }]);
});

test("a file that gave no rows loses its dead letters once it is loaded, so a replay doubles nothing", async () => {
  const { load, rows } = shop({ "a.csv": "id,day\n1,03/04/2026\n" });
  expect((await load("a.csv", dated)).letters).toHaveLength(1);
  expect(await load("a.csv", { schema: dated.schema })).toMatchObject({
    error: expect.stringContaining("ambiguous"),
    letters: [{ line: 2 }],
  });
  await (await load("a.csv", { ...dated, dateOrder: "DMY" })).replay();
  expect(await rows()).toEqual([{ id: "1", day: "2026-04-03" }]);
});

test("replaying an earlier version's rows does not make the file look changed", async () => {
  const { load, rows, write } = shop({ "a.csv": "id,day\n1,\n2,03/04/2026\n" });
  await load("a.csv", dated);
  write("a.csv", "id,day\n3,\n");
  await (await load("a.csv", { ...dated, onChange: "append", dateOrder: "DMY" })).replay();
  expect(await load("a.csv", { onChange: "append" })).toMatchObject({ filesSkipped: 1 });
  expect(await rows()).toMatchObject([{ id: "1" }, { id: "2" }, { id: "3" }]);
});

test("a file that is held is one dead letter, until it is taken in or changed back", async () => {
  const { load, write } = shop({ "a.csv": "id\n1\n" });
  const held = [{ file: "gs://in/a.csv", reason: expect.stringMatching(/has changed.*--on-change/) }];
  await load("a.csv");
  write("a.csv", "id\n2\n");
  await load("a.csv");
  expect((await load("a.csv")).letters).toMatchObject(held);
  write("a.csv", "id\n1\n");
  expect((await load("a.csv")).letters).toEqual([]);
  write("a.csv", "id\n3\n");
  write("b.csv", "id\n4\n");
  expect(await load("*")).toMatchObject({ counts: { rowsWritten: 1 }, letters: held });
  expect((await load("a.csv", { onChange: "append" })).letters).toEqual([]);
});

test("a column that the table lacks is refused by name, or added", async () => {
  const { load, rows } = shop({ "a.csv": "id\n1\n", "b.csv": "A title\nID,colour,Unit Cost,zip\n2,red,1.5,007\n" });
  await load("a.csv");
  expect((await load("b.csv")).error).toContain("colour");
  await load("b.csv", { unknownFields: "add" });
  expect(await rows()).toEqual([
    { id: "1", colour: null, Unit_Cost: null, zip: null },
    { id: "2", colour: "red", Unit_Cost: 1.5, zip: "007" },
  ]);
});

test.for([
  ["*.tsv", {}, /No file matches/],
  ["a.dat", {}, /--format/],
  ["a.csv", { table: "orders" }, /is not a table/],
  ["a.csv", { project: "p" }, /--temp-location/],
] as const)("%s with %j says what to do", async ([glob, options, message]) => {
  await expect(shop({ "a.csv": "id\n1\n", "a.dat": "x" }).load(glob, options)).rejects.toThrow(message);
});

test.for([
  ["airports.csv", 3376, { iata: "STRING", latitude: "FLOAT64" }],
  ["birdstrikes.csv", 10_000, { Flight_Date: "DATE", Cost_Total: "INT64", Speed_IAS_in_knots: "INT64" }],
  ["earthquakes.json", 1707, { properties: "RECORD", id: "STRING" }],
  ["earthquakes.by-updated.ndjson", 1707, { geometry: "RECORD" }],
  ["flights-airport.csv", 5366, { count: "INT64" }],
  ["seattle-weather.csv", 1461, { date: "DATE", precipitation: "FLOAT64" }],
  ["weather.csv", 2922, { location: "STRING", temp_min: "FLOAT64" }],
] as const)("vega's %s", async ([name, rowsWritten, types], context) => {
  needsData(context);
  const { counts, schema } = await shop({ [name]: readFileSync(join(DATA, "vega", name)) }).load(name);
  expect(counts).toMatchObject({ rowsRead: rowsWritten, rowsWritten });
  expect(Object.fromEntries(schema!.fields.map((field) => [field.name, field.type]))).toMatchObject(types);
});

test("a corrupt file within --max-bad-rows is one dead letter, and once mended is loaded once", async () => {
  const { load, rows, write } = shop({ "a.csv": "id\n1\n", "b.csv.gz": "id,junk\n2,x\n" });
  await expect(load("*")).rejects.toThrow(/b.csv.gz.*not gzip/);
  const { error, letters, replay } = await load("*", { maxBadRows: 1 });
  expect([error, await rows()]).toEqual([undefined, [{ id: "1" }]]);
  expect(letters).toMatchObject([{ file: "gs://in/b.csv.gz", reason: expect.stringContaining("not gzip") }]);
  await replay();
  write("b.csv.gz", gzipSync("id\n2\n"));
  await replay();
  await replay();
  expect(await load("*")).toMatchObject({ filesSkipped: 2, letters: [] });
  expect(await rows()).toEqual([{ id: "1" }, { id: "2" }]);
});

test("columns that the table lacks can be kept in a JSON column", async () => {
  const { load, rows } = shop({ "a.csv": "id\n1\n", "b.csv": "id,size\n2,XL\n", "c.jsonl": '{"id":3,"n":[1]}\n' });
  await load("a.csv");
  for (const name of ["b.csv", "c.jsonl"]) await load(name, { unknownInto: "extra" });
  expect((await rows()).map(({ extra }) => extra)).toEqual([null, '{"size":"XL"}', '{"n":[1]}']);
});
