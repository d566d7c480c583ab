import { expect, test } from "vitest";
import { combiners, fixedWindows, jsonl, pipeline, toFiles, watchFiles } from "weirflow";
import { world } from "../../../support/world.ts";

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
