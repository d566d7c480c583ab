import { expect, test } from "vitest";
import { lines, pipeline, toFiles, watchFiles } from "weirflow";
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
