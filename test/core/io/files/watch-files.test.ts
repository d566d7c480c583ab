import { describe, expect, test } from "vitest";
import { fixedWindows, jsonl, pipeline, toFiles, watchFiles, type WatchOptions } from "weirflow";
import { HOUR_MS, MINUTE_MS } from "../../../../core/base/time.ts";
import { releaseFile, reloadFile, retryFile } from "../../../../core/io/files/file-commands.ts";
import { isDrained, setMode } from "../../../../core/runtime/progress/mode.ts";
import { handleTick } from "../../../../functions/tick/index.ts";
import { world } from "../../../support/world.ts";

function feed(options: WatchOptions = {}, step = (n: number) => n, w = world()) {
  const deployed = w.deploy(
    pipeline("feed", (p) =>
      p
        .read(watchFiles("gs://in/**", jsonl<number>(), options))
        .map(step)
        .write(toFiles("gs://out/", jsonl())),
    ),
  );
  return {
    ...deployed,
    w,
    written: async () => (await w.jsonLines("gs://out/")).sort(),
    uris: async () => (await w.objects.list("gs://in/", { limit: 100 })).map(({ uri }) => uri),
    events: () => w.logs.map(({ event }) => event),
    async tickAfter(durationMs: number) {
      w.clock.advance(durationMs);
      await handleTick(deployed.runtime);
      await deployed.pass(0);
    },
  };
}

const failOn = (bad: number) => (n: number) => {
  if (n === bad) throw new Error("A bug.");
  return n;
};

test.each([
  [{ onChange: "merge" }, "onChange"],
  [{ onBadRow: "skip" }, "onBadRow"],
  [{ waitFor: "a/_SUCCESS" }, "waitFor"],
  [{ archiveTo: "gs://in/" }, "folder of its own"],
  [{ silentAfter: "soon" }, "silentAfter"],
])("%o is refused", (options, message) => {
  expect(() => watchFiles("gs://in/*.jsonl", jsonl(), options as WatchOptions)).toThrow(message);
});

describe("waitFor", () => {
  test("a folder's files wait for its marker, which is not read, and a straggler follows", async () => {
    const f = feed({ waitFor: "_SUCCESS" });
    await f.land("gs://in/a/1", "1\n");
    await f.land("gs://in/a/2", "2\n");
    await f.land("gs://in/b/3", "3\n");
    await f.run();
    expect(await f.written()).toEqual([]);
    await f.land("gs://in/a/_SUCCESS", "not JSON");
    expect(await f.written()).toEqual([1, 2]);
    await f.land("gs://in/a/4", "4\n");
    f.w.objects.put("gs://in/b/_SUCCESS", "");
    await f.run();
    expect(await f.written()).toEqual([1, 2, 3, 4]);
    expect(await f.w.deadLetters()).toEqual([]);
  });
});

describe("a folder", () => {
  test("whose marker lands in a drain waits whole, and the drain ends", async () => {
    const f = feed({ waitFor: "_SUCCESS" });
    await f.land("gs://in/a/1", "1\n");
    await f.pass(MINUTE_MS);
    await setMode(f.runtime, "draining");
    await f.land("gs://in/a/2", "2\n");
    await f.land("gs://in/a/_SUCCESS", "");
    expect([await f.written(), await isDrained(f.runtime)]).toEqual([[], true]);
    await setMode(f.runtime, "running");
    await f.pass(0);
    expect(await f.written()).toEqual([1, 2]);
  });

  test("with more files than one batch holds is held, until it is smaller", async () => {
    const f = feed({ waitFor: "_SUCCESS" });
    const uris = Array.from({ length: 2001 }, (_, i) => f.w.objects.put(`gs://in/a/${i}`, "1\n").uri);
    await f.land("gs://in/a/_SUCCESS", "");
    expect(await f.w.deadLetters()).toMatchObject([{ file: "gs://in/a/", reason: expect.stringContaining("2000") }]);
    for (const uri of uris.slice(1)) await f.w.objects.delete(uri);
    await f.land("gs://in/a/_SUCCESS", "");
    expect([await f.written(), await f.w.deadLetters()]).toEqual([[1], []]);
  });
});

describe("archiveTo", () => {
  test("a file moves once its rows are in or set aside, and replaces nothing in the archive", async () => {
    const f = feed({ archiveTo: "gs://in/done", onChange: "append" }, failOn(2));
    await f.land("gs://in/x/day.jsonl", "1\n2\n");
    expect(await f.uris()).toEqual(["gs://in/done/x/day.jsonl"]);
    await f.land("gs://in/x/day.jsonl", "3\n");
    await f.run();
    expect((await f.w.texts("gs://in/")).sort()).toEqual(["1\n2\n", "3\n"]);
    expect((await f.uris()).join()).toMatch(/^gs:\/\/in\/done\/x\/day\.\d+\.jsonl,/);
    expect(await f.written()).toEqual([1, 3]);
  });

  test("a file that is held or rejected stays", async () => {
    const f = feed({ archiveTo: "gs://old/", onBadRow: "rejectFile" });
    await f.land("gs://in/bad", "1\n{\n");
    await f.land("gs://in/held", "2\n");
    await f.land("gs://in/held", "3\n");
    expect(await f.uris()).toEqual(["gs://in/bad", "gs://in/held"]);
    expect(await f.written()).toEqual([2]);
  });
});

describe("commands", () => {
  test("releasing a held file takes it in once", async () => {
    const f = feed();
    await f.land("gs://in/a", "1\n");
    await f.land("gs://in/a", "2\n");
    await releaseFile(f.runtime, "gs://in/a");
    await f.pass(0);
    expect([await f.written(), await f.w.deadLetters()]).toEqual([[1, 2], []]);
    await expect(releaseFile(f.runtime, "gs://in/a")).rejects.toThrow("not held");
  });

  test("a change is still held after a released version was rejected", async () => {
    const f = feed({ onBadRow: "rejectFile" });
    await f.land("gs://in/a", "1\n");
    await f.land("gs://in/a", "{\n");
    await releaseFile(f.runtime, "gs://in/a");
    await f.pass(0);
    await f.land("gs://in/a", "2\n");
    expect(await f.written()).toEqual([1]);
  });

  test("a rejected file is retried once, through the mended code", async () => {
    const options = { onBadRow: "rejectFile" } as const;
    const buggy = feed(options, failOn(2));
    await buggy.land("gs://in/a", "1\n2\n");
    expect(await buggy.w.deadLetters()).toMatchObject([{ rows: 2, reason: expect.stringContaining("line 2") }]);
    const f = feed(options, undefined, buggy.w);
    expect([await retryFile(f.runtime, "gs://in/a"), await retryFile(f.runtime, "gs://in/a")]).toEqual([true, false]);
    await f.pass(0);
    expect([await f.written(), await f.w.deadLetters()]).toEqual([[1, 2], []]);
  });

  test("loading a file again must be asked for where it would double rows, and drops its old dead letters", async () => {
    const buggy = feed({}, failOn(2));
    await buggy.land("gs://in/a", "1\n2\n");
    const f = feed({}, undefined, buggy.w);
    await expect(reloadFile(f.runtime, "gs://in/a")).rejects.toThrow("second time");
    await expect(reloadFile(f.runtime, "gs://in/b", { append: true })).rejects.toThrow("not been loaded");
    await reloadFile(f.runtime, "gs://in/a", { append: true });
    await f.pass(0);
    expect([await f.written(), await f.w.deadLetters()]).toEqual([[1, 1, 2], []]);
  });

  test("a pause stops everything, a drain finishes what had landed, and resuming takes in the rest", async () => {
    const f = feed();
    await setMode(f.runtime, "paused");
    await f.land("gs://in/a", "1\n");
    await f.tickAfter(HOUR_MS);
    await expect(f.run()).rejects.toThrow("paused");
    expect(await f.written()).toEqual([]);
    await setMode(f.runtime, "draining");
    await f.land("gs://in/b", "2\n");
    expect([await f.written(), await isDrained(f.runtime)]).toEqual([[1], true]);
    await setMode(f.runtime, "running");
    await f.pass(0);
    expect([await f.written(), f.events()]).toEqual([[1, 2], []]);
  });
});

describe("the tick", () => {
  test("takes in a file whose event never came, but not the bucket's history", async () => {
    const f = feed();
    f.w.objects.put("gs://in/old", "1\n");
    await f.tickAfter(HOUR_MS);
    f.w.objects.put("gs://in/lost", "2\n");
    await f.tickAfter(30 * MINUTE_MS);
    expect(await f.written()).toEqual([2]);
    await f.run();
    expect(await f.written()).toEqual([1, 2]);
  });

  test("looks back as far as since", async () => {
    const w = world();
    w.objects.put("gs://in/older", "1\n");
    w.clock.advance(HOUR_MS);
    w.objects.put("gs://in/old", "2\n");
    const f = feed({ since: w.clock.now() }, undefined, w);
    await f.tickAfter(HOUR_MS);
    expect(await f.written()).toEqual([2]);
  });

  test("reports a feed that has been silent too long, until a file lands", async () => {
    const f = feed({ silentAfter: "2h" });
    await f.tickAfter(0);
    await f.tickAfter(2 * HOUR_MS);
    expect(f.events()).toEqual([]);
    await f.tickAfter(HOUR_MS);
    await f.land("gs://in/a", "1\n");
    await f.tickAfter(HOUR_MS);
    expect(f.events()).toEqual(["feed-silent"]);
  });

  test("reports open windows that a redeploy has stranded, and a rollback finishes them", async () => {
    const w = world();
    const deploy = (size: string) =>
      w.deploy(
        pipeline("windows", (p) =>
          p
            .read(watchFiles("gs://in/*", jsonl<number>()))
            .windowInto(fixedWindows(size))
            .keyBy(() => "k")
            .groupByKey()
            .flatMap(([, values]) => values)
            .write(toFiles("gs://out/", jsonl())),
        ),
      );
    await deploy("1h").land("gs://in/a", "1\n");
    const changed = deploy("2h");
    await changed.pass(5 * HOUR_MS);
    await handleTick(changed.runtime);
    expect([w.logs.map(({ event }) => event), await w.jsonLines("gs://out/")]).toEqual([["held"], []]);
    await deploy("1h").pass(0);
    expect(await w.jsonLines("gs://out/")).toEqual([1]);
  });
});
