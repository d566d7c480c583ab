import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import {
  csv,
  type Format,
  fromFiles,
  jsonl,
  lines,
  pipeline,
  type Root,
  toBigQuery,
  toFiles,
  watchFiles,
  type WatchOptions,
} from "weirflow";
import { readReceipts } from "../../../../core/io/files/receipts.ts";
import { world } from "../../../support/world.ts";

const schema = "id:INT64,note:STRING";
const ids = Array.from({ length: 200 }, (_, id) => id);
const content = `id,note\n${ids.map((id) => `${id},"a\n${id}"\n`).join("")}`;

const watching = (options?: WatchOptions, columns = schema) =>
  pipeline("watch", (p) =>
    p.read(watchFiles("gs://in/*.csv", csv({ schema: columns }), options)).write(toFiles("gs://out/", jsonl())),
  );

test("a large file is read in splits with the lines of one pass, and each CSV shard has a header", async () => {
  const { objects, documents, run, texts } = world({ splitBytes: 500 });
  objects.put("gs://in/a.csv", content);
  for (const empty of ["gs://in/empty.csv", "gs://in/empty.csv.gz", "gs://in/folder/"]) objects.put(empty, "");
  await run(
    pipeline("copy", (p) =>
      p
        .read(fromFiles("gs://in/", csv({ schema })))
        .map(({ id }, { line }) => ({ id, line }))
        .write(toFiles("gs://out/", csv())),
    ),
  );
  const shards = (await texts("gs://out/")).map((text) => text.trimEnd().split("\n"));
  expect(shards.length).toBeGreaterThan(2);
  expect(shards.map((lines) => lines.shift())).toEqual(shards.map(() => "id,line"));
  expect(shards.flat().sort()).toEqual(ids.map((id) => `${id},${2 + 2 * id}`).sort());
  const receipts = await readReceipts(documents, "gs://in/a.csv");
  expect(receipts.reduce((sum, each) => sum + (each.type === "written" ? each.rows : 0), 0)).toBe(200);
});

test.for([
  { threads: 1, megabytes: [9], shards: 1 },
  { threads: 3, megabytes: [9], shards: 3 },
  { threads: 8, megabytes: [5], shards: 2 },
  { threads: 2, megabytes: [5, 5], shards: 2 },
  { threads: 2, megabytes: [5, 1], shards: 3 },
])("$threads threads read files of $megabytes MiB in $shards splits", async ({ threads, megabytes, shards }) => {
  const { objects, run, texts } = world({ threads });
  megabytes.forEach((size, i) => objects.put(`gs://in/${i}.txt`, `${"x".repeat(1023)}\n`.repeat(1024 * size)));
  await run(
    pipeline("numbers", (p) =>
      p
        .read(fromFiles("gs://in/", lines()))
        .map((_, { line }) => `${line}`)
        .write(toFiles("gs://out/", lines())),
    ),
  );
  const written = await texts("gs://out/");
  const numbers = megabytes.flatMap((size) => Array.from({ length: 1024 * size }, (_, i) => `${i + 1}`));
  expect(written).toHaveLength(shards);
  expect(written.join("").trimEnd().split("\n").sort()).toEqual(numbers.sort());
});

test("a row of 300 columns reaches a file and a table whole, and its last column is checked too", async () => {
  const { objects, run, jsonLines, rows, deadLetters } = world();
  const row = Object.fromEntries(Array.from({ length: 300 }, (_, i) => [`c${i}`, i % 2 ? i : `text ${i}`]));
  const columns = Object.keys(row).map((name, i) => `${name}:${i % 2 ? "FLOAT64" : "STRING"}`);
  const all = [row, row, { ...row, c299: "many" }];
  objects.put("gs://in/a.jsonl", all.map((each) => JSON.stringify(each)).join("\n"));
  const copy = (p: Root) => {
    const read = p.read(fromFiles("gs://in/", jsonl<typeof row>()));
    read.write(toFiles("gs://out/", jsonl()));
    read.write(toBigQuery("d.wide", { schema: columns.join() }));
  };
  await run(pipeline("wide", copy, { maxBadRows: 1 }));
  expect(await jsonLines("gs://out/")).toEqual(all);
  expect(await rows("d.wide")).toEqual([row, row]);
  expect(JSON.stringify(await deadLetters())).toContain("many");
});

test("each field of a row is read once as it is written, and one that is undefined is left out of a file", async () => {
  const { run, texts, rows } = world();
  const counting = (n: number) => {
    let reads = 0;
    return {
      first: n === 2 ? undefined : n,
      get reads() {
        return ++reads;
      },
    };
  };
  await run(
    pipeline("write", (p) => {
      p.create([1, 2, 3]).map(counting).write(toFiles("gs://out/", jsonl()));
      p.create([1, 2])
        .map(counting)
        .write(toBigQuery("d.t", { schema: "reads:FLOAT64,first:FLOAT64" }));
    }),
  );
  expect((await texts("gs://out/")).join("")).toBe('{"first":1,"reads":1}\n{"reads":1}\n{"first":3,"reads":1}\n');
  expect(await rows("d.t")).toEqual([
    { reads: 1, first: 1 },
    { reads: 1, first: null },
  ]);
});

test("a row that cannot be written leaves nothing of itself in the file", async () => {
  const { run, texts } = world();
  const rows = (n: number) => ({ n, value: n === 2 ? () => {} : n });
  await run(
    pipeline("write", (p) => p.create([1, 2, 3]).map(rows).write(toFiles("gs://out/", jsonl())), { maxBadRows: 1 }),
  );
  expect((await texts("gs://out/")).join("")).toBe('{"n":1,"value":1}\n{"n":3,"value":3}\n');
});

test("a user's own format gets gzip unpacked", async () => {
  const { objects, run, jsonLines } = world();
  objects.put("gs://in/a.bin.gz", gzipSync(Uint8Array.of(7, 8)));
  const bytes: Format<number> = {
    name: "bytes",
    async read(file, _, output) {
      for await (const chunk of file.read()) chunk.forEach((byte, i) => output.row(byte, i + 1));
    },
  };
  await run(pipeline("own", (p) => p.read(fromFiles("gs://in/*", bytes)).write(toFiles("gs://out/", jsonl()))));
  expect(await jsonLines("gs://out/")).toEqual([7, 8]);
});

test("a file that is bad throughout is one dead letter for all its rows, and a corrected one is taken in", async () => {
  const { deploy, deadLetters, jsonLines } = world({ splitBytes: 500 });
  const feed = deploy(watching({}, "id:INT64,note:DATE"));
  await feed.land("gs://in/a.csv", content);
  expect(await deadLetters()).toMatchObject([
    { file: "gs://in/a.csv", rows: 200, reason: expect.stringMatching(/line 2.*"note"/) },
  ]);
  await feed.land("gs://in/a.csv", "id,note\n1,2026-01-02\n");
  expect(await jsonLines("gs://out/")).toEqual([{ id: 1, note: "2026-01-02" }]);
});

test.for([
  ["rejectRow", 2, { line: 3, rows: 1, row: "x,b" }],
  ["rejectFile", 0, { rows: 3 }],
] as const)("with %s, rows read = rows passed on + rows covered", async ([onBadRow, passed, letter]) => {
  const { deploy, deadLetters, jsonLines } = world();
  await deploy(watching({ onBadRow })).land("gs://in/a.csv", "id,note\n1,a\nx,b\n3,c\n");
  expect(await jsonLines("gs://out/")).toHaveLength(passed);
  expect(await deadLetters()).toMatchObject([letter]);
});

test("a file that is deleted before it is read is reported by name", async () => {
  const { objects, run } = world();
  objects.put("gs://in/a.csv", content);
  const format = csv({ schema });
  const deleting: typeof format = {
    ...format,
    read: (...args) => objects.delete("gs://in/a.csv").then(() => format.read(...args)),
  };
  const { error } = await run(
    pipeline("gone", (p) => p.read(fromFiles("gs://in/*", deleting)).write(toFiles("gs://out/", jsonl()))),
  );
  expect(error).toMatch(/gs:\/\/in\/a.csv.*deleted/);
});
