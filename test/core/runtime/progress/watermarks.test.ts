import { expect, test } from "vitest";
import { combiners, fixedWindows, lines, pipeline, watchFiles } from "weirflow";
import { flatten } from "../../../../core/model/transforms/flatten.ts";
import { replay } from "../../../../core/operations/replay/index.ts";
import { world } from "../../../support/world.ts";
import { keep, keptIn, streaming, valuesIn } from "../../../support/collections.ts";

const MINUTE = 60_000;
const HOUR = 60 * MINUTE;

/** Counts by hour. Each line of a file is an hour since 1970. */
const hourly = (allowedLateness = 0) =>
  pipeline("hourly", (p) =>
    p
      .read(watchFiles("gs://in/*", lines(), { watermarkDelay: "10m" }))
      .withTimestamps((hour) => Number(hour) * HOUR)
      .windowInto(fixedWindows("1h"), { allowedLateness })
      .keyBy(() => "all")
      .combinePerKey(combiners.count, { name: "count" })
      .map(([, count], { window }) => `${window.start / HOUR}h: ${count}`)
      .apply(keep),
  );

function deployed() {
  const w = world();
  const take = keptIn<string>(w);
  return { w, ...w.deploy(hourly()), counts: async () => valuesIn(await take()) };
}

test("files that are there when a run starts are never late, however long ago and in whatever order they landed", async () => {
  const { w, run, counts } = deployed();
  for (const [name, hours] of [
    ["a", "9\n10"],
    ["b", "5"],
    ["c", "1\n5"],
  ]) {
    w.objects.put(`gs://in/${name}`, hours);
    w.clock.advance(24 * HOUR);
  }
  await run();
  expect(await counts()).toEqual(["1h: 1", "5h: 2"]);
  expect(await w.deadLetters()).toEqual([]);
});

test("files that land within the delay of each other are never late", async () => {
  const { w, land, pass, counts } = deployed();
  await land("gs://in/newer", "20\n21");
  await pass(10 * MINUTE);
  await land("gs://in/older", "1");
  expect(await counts()).toEqual([]);
  await pass(2 * MINUTE);
  expect(await counts()).toEqual(["1h: 1"]);
  expect(await w.deadLetters()).toEqual([]);
});

test("the watermark of an idle source moves with the clock", async () => {
  const { land, pass, counts } = deployed();
  await land("gs://in/a", "1");
  await pass(80 * MINUTE);
  expect(await counts()).toEqual([]);
  await pass(2 * MINUTE);
  expect(await counts()).toEqual(["1h: 1"]);
});

test.for([
  ["after now", "2\n900000"],
  ["before now, among other rows", "2\n400000"],
  ["before now, in a file of its own", "400000"],
])("one row that is far ahead makes no others late: %s", async ([, file]) => {
  const { w, land, pass, counts } = deployed();
  await land("gs://in/first", "1\n2");
  await land("gs://in/odd", file);
  await pass(15 * MINUTE);
  await land("gs://in/next", "3\n5");
  await pass(15 * MINUTE);
  expect(await w.deadLetters()).toEqual([]);
  expect(await counts()).toContain("3h: 1");
});

test("a leap in event time counts once a second row bears it out", async () => {
  const { land, pass, counts } = deployed();
  for (const hour of ["100", "9000", "9002"]) await land(`gs://in/${hour}`, hour);
  await pass(15 * MINUTE);
  expect(await counts()).toEqual(["100h: 1", "9000h: 1"]);
});

test.for(["by an event", "by a later run"])(
  "a late row that is found %s is a dead letter with its file and line",
  async (how) => {
    const { w, land, pass, run, counts } = deployed();
    await land("gs://in/a", "1\n5");
    await pass(15 * MINUTE);
    expect(await counts()).toEqual(["1h: 1"]);
    if (how === "by an event") await land("gs://in/b", "5\n1");
    else await (w.objects.put("gs://in/b", "5\n1"), run());
    expect(await counts()).toEqual([]);
    expect(await w.deadLetters()).toMatchObject([{ step: "count", file: "gs://in/b", line: 2, rows: 1 }]);
  },
);

test("a late row stays a dead letter when it is replayed, until its window is opened by more allowed lateness", async () => {
  const { w, land, pass, runtime, counts } = deployed();
  await land("gs://in/a", "5\n6");
  await pass(15 * MINUTE);
  await land("gs://in/b", "1");
  await replay(runtime);
  await pass(0);
  expect(await counts()).toEqual([]);
  expect(await w.deadLetters()).toMatchObject([
    { file: "gs://in/b", line: 1, reason: expect.stringContaining("too late") },
  ]);

  const lenient = w.deploy(hourly(24 * HOUR));
  await replay(lenient.runtime);
  await lenient.pass(0);
  expect(await counts()).toEqual(["1h: 1"]);
  expect(await w.deadLetters()).toEqual([]);
});

test("a row is not late while any source of its group is still behind it", async () => {
  const stream = streaming<number, number>((input, other) =>
    input
      .apply((first) => flatten([first, other()]))
      .withTimestamps((time) => time)
      .windowInto(fixedWindows(10))
      .combineGlobally(combiners.sum, { withoutDefaults: true }),
  );
  await stream.watermark(100);
  await stream.other.watermark(5);
  await stream.send([3]);
  expect(valuesIn(await stream.other.watermark(10))).toEqual([3]);
});
