import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { combiners, fixedWindows, fromFiles, jsonl, lines, pipeline, toFiles, watchFiles } from "weirflow";
import { dataFile, needsData } from "../../support/shared-data.ts";
import { world } from "../../support/world.ts";

test("King Lear gives Beam's word-count checksum, when it is read in splits", async (context) => {
  needsData(context);
  const w = world({ splitBytes: 10_000 });
  w.objects.put("gs://in/lear.txt", dataFile("beam/kinglear.txt"));
  await w.run(
    pipeline("words", (p) =>
      p
        .read(fromFiles("gs://in/lear.txt", lines()))
        .flatMap((line) => line.match(/[\w']+/g) ?? [])
        .keyBy((word) => word)
        .combinePerKey(combiners.count)
        .map(([word, count]) => `${word}: ${count}`)
        .write(toFiles("gs://out/words", lines())),
    ),
  );
  const sorted = (await w.texts("gs://out/")).flatMap((text) => text.split(/(?<=\n)/)).sort();
  expect(createHash("sha1").update(sorted.join("")).digest("hex")).toBe("33535a832b7db6d78389759577d4ff495980b9c0");
  expect(await w.texts("gs://weirflow-staging/")).toEqual([]);
});

test("a window stays in stored state until the watermark passes it", async () => {
  const w = world();
  const deployed = w.deploy(
    pipeline("sums", (p) =>
      p
        .read(watchFiles("gs://in/*.jsonl", jsonl<{ at: number; n: number }>(), { watermarkDelay: "1m" }))
        .withTimestamps((row) => row.at)
        .windowInto(fixedWindows("1h"))
        .map((row) => ["all", row.n])
        .combinePerKey(combiners.sum)
        .map(([, sum], { window }) => ({ start: window.start, sum }))
        .write(toFiles("gs://out/", jsonl())),
    ),
  );
  await deployed.land("gs://in/a.jsonl", '{"at":1000,"n":1}\n');
  await deployed.land("gs://in/b.jsonl", '{"at":2000,"n":2}\n');
  expect(await w.jsonLines("gs://out/")).toEqual([]);
  await deployed.pass(2 * 3_600_000);
  expect(await w.jsonLines("gs://out/")).toEqual([{ start: 0, sum: 3 }]);
  await deployed.land("gs://in/c.jsonl", '{"at":3000,"n":4}\n');
  expect(await w.deadLetters()).toMatchObject([{ step: "combinePerKey", rows: 1, window: { start: 0 } }]);
});
