import { expect, test } from "vitest";
import { combiners, fromFiles, jsonl, pipeline, toFiles, watchFiles } from "weirflow";
import { HOUR_MS } from "../../../../core/base/time.ts";
import { ServiceError } from "../../../../core/ports/service-error.ts";
import { passBarrier, startRun } from "../../../../core/runtime/progress/runs.ts";
import { Attempt } from "../../../../core/runtime/protocol/attempt.ts";
import { listParked, unpark } from "../../../../core/runtime/protocol/parked.ts";
import { readRun } from "../../../../core/runtime/protocol/run-records.ts";
import { tallyWrites } from "../../../../core/runtime/protocol/tallies.ts";
import { listWork, loadWork, packWork } from "../../../../core/runtime/protocol/work.ts";
import { world } from "../../../support/world.ts";

const copying = pipeline("copy", (p) => p.read(fromFiles("gs://in/*", jsonl())).write(toFiles("gs://out/", jsonl())));

test("a barrier that was read before the run began to write cannot fail it", async () => {
  const w = world();
  const { runtime } = w.deploy(copying);
  runtime.messages = { publish: async () => {} };
  const { id } = await startRun(runtime);
  const stale = await readRun(w.documents);
  await passBarrier(runtime, stale);
  await w.documents.commit(tallyWrites(id, "a refused batch", { deadLetters: 5 }));
  await passBarrier(runtime, stale);
  expect((await readRun(w.documents)).value?.state).toBe("committing");
});

test("a parked file of bounded input keeps its total from firing without it", async () => {
  const w = world();
  w.objects.put("gs://in/a", "1\n");
  w.objects.put("gs://in/b", "2\n");
  const deployed = w.deploy(
    pipeline("mixed", (p) => {
      p.read(watchFiles("gs://other/*", jsonl())).write(toFiles("gs://elsewhere/", jsonl()));
      p.read(fromFiles("gs://in/*", jsonl<number>()))
        .combineGlobally(combiners.sum)
        .write(toFiles("gs://out/", jsonl()));
    }),
  );
  const read = w.objects.read.bind(w.objects);
  w.objects.read = (uri, options) => {
    if (uri === "gs://in/b") throw new ServiceError("rejected", "Access denied.");
    return read(uri, options);
  };
  await deployed.pass(0);
  await deployed.pass(HOUR_MS);
  expect([(await listParked(deployed.runtime)).length, await w.jsonLines("gs://out/")]).toEqual([1, []]);
  w.objects.read = read;
  await unpark(deployed.runtime);
  await deployed.pass(0);
  expect(await w.jsonLines("gs://out/")).toEqual([3]);
});

test("a commit may create more than Firestore's 10 MiB of work", async () => {
  const { runtime } = world().deploy(copying);
  const data = "x".repeat(100_000);
  const create = Array.from({ length: 120 }, (_, i) => ({ id: `live~lane~entry~a~${i}`, fields: {}, data }));
  const task = await packWork({ id: "live~lane~task~a", fields: {}, data: null });
  await Attempt.run(runtime, task, (attempt) => attempt.commit({ self: undefined, create }));
  const stored = await listWork(runtime, "live~", 1000);
  expect(stored).toHaveLength(120);
  expect((await loadWork(runtime, stored[0])).data).toBe(data);
});
