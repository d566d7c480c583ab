import { createHash } from "node:crypto";
import { expect, test } from "vitest";
import { combiners, fromFiles, lines, pipeline, toFiles } from "weirflow";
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
