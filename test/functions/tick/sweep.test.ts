import { expect, test } from "vitest";
import { csv, jsonl, pipeline, toFiles, watchFiles } from "weirflow";
import { handleTick } from "../../../functions/tick/index.ts";
import { world } from "../../support/world.ts";

test("takes in a file that landed with no event just before the first tick, and leaves an older one", async () => {
  const w = world();
  w.objects.put("gs://in/old.csv", "name\nold\n");
  w.clock.advance(3_600_000);
  const { runtime, pass } = w.deploy(
    pipeline("p", (p) => p.read(watchFiles("gs://in/*.csv", csv())).write(toFiles("gs://out/", jsonl()))),
  );
  w.objects.put("gs://in/new.csv", "name\nnew\n");
  w.clock.advance(90_000);
  await handleTick(runtime);
  await pass(0);
  expect(await w.jsonLines("gs://out/")).toEqual([{ name: "new" }]);
});
