import { gzipSync } from "node:zlib";
import { expect, test } from "vitest";
import { csv, fromFiles, lines, pipeline, toBigQuery, toFiles, watchFiles } from "weirflow";
import { replay } from "../../../../core/operations/replay/index.ts";
import { world } from "../../../support/world.ts";

test("the dead letter of a file that fails part-way covers every row that had been read", async () => {
  const { objects, run, deadLetters, texts } = world();
  objects.put("gs://in/a.txt", Buffer.concat([Buffer.from(`${"a".repeat(1023)}\n`.repeat(64)), Buffer.of(0xff, 10)]));
  const copy = pipeline(
    "copy",
    (p) => void p.read(watchFiles("gs://in/*", lines())).write(toFiles("gs://out/a", lines())),
  );
  expect((await run(copy)).counts).toMatchObject({ rowsRead: 64, deadLetters: 64 });
  expect(await deadLetters()).toMatchObject([{ rows: 64, reason: expect.stringContaining("Line 65") }]);
  expect(await texts("gs://out/")).toEqual([]);
});

test("a bounded run that tolerates a file which is bad throughout keeps one letter, and replays it once", async () => {
  const w = world({ splitBytes: 100 });
  w.objects.put("gs://in/a.csv", `id\n${"A7\n".repeat(150)}`);
  w.objects.put("gs://in/b.csv", "id\n1\n");
  const copy = (schema: string, maxBadRows: number) =>
    w.deploy(
      pipeline(
        "copy",
        (p) => void p.read(fromFiles("gs://in/*", csv({ schema }))).write(toBigQuery("d.t", { schema: "id:STRING" })),
        { maxBadRows },
      ),
    );
  expect((await copy("id:INT64", 149).run()).error).toMatch(/149/);
  expect((await copy("id:INT64", 150).run()).counts).toMatchObject({ rowsRead: 151, deadLetters: 150 });
  expect(await w.deadLetters()).toMatchObject([{ file: "gs://in/a.csv", rows: 150 }]);
  const mended = copy("id:STRING", 0);
  for (let i = 0; i < 2; i++) await replay(mended.runtime).then(() => mended.pass(0));
  expect([(await w.rows("d.t")).length, await w.deadLetters()]).toEqual([151, []]);
});

test("resuming a gzip file is given up, with the reason, once unpacking takes all the time", async () => {
  const w = world();
  w.objects.put("gs://in/a.gz", gzipSync(`${"a".repeat(999)}\n`.repeat(17_000), { level: 0 }));
  const text = lines();
  const slow: typeof text = { ...text, read: (...args) => (w.clock.advance(400_000), text.read(...args)) };
  const copy = pipeline("copy", (p) => void p.read(fromFiles("gs://in/*", slow)).write(toFiles("gs://out/a", text)));
  expect((await w.run(copy)).error).toMatch(/a.gz.*no time to read on/);
});
