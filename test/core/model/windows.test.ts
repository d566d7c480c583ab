import { describe, expect, test } from "vitest";
import {
  afterAll,
  afterAny,
  afterCount,
  afterEach,
  afterProcessingTime,
  afterWatermark,
  combiners,
  fixedWindows,
  globalWindow,
  orFinally,
  type PCollection,
  repeatedly,
  sessions,
  slidingWindows,
  type Trigger,
  type Window,
  type WindowFn,
} from "weirflow";
import { END_OF_TIME } from "../../../core/base/time.ts";
import {
  elementsOf,
  groupedBy,
  range,
  type Seen,
  sorted,
  streaming,
  timed,
  valuesIn,
  valuesOf,
} from "../../support/collections.ts";

const span = ({ start, end }: Window) => `${start}..${end}`;
const grouped = (input: PCollection<number>) =>
  input
    .keyBy(() => "key")
    .groupByKey()
    .map(([, values], { window }) => `${span(window)}: ${sorted(values).join()}`);
const groupsOf = (times: number[], windows: WindowFn<number>) =>
  valuesOf((p) => grouped(timed(p, times).windowInto(windows)));

describe("windows", () => {
  test.for([2, 12])("fixed ones are half-open, with an offset of %i", async (offset) => {
    expect(await groupsOf([7, 11, 12], fixedWindows(5, { offset }))).toEqual(["7..12: 7,11", "12..17: 12"]);
  });

  test("sliding ones may overlap or leave gaps", async () => {
    const overlapping = await groupsOf([7, 8, 11], slidingWindows(15, 5, { offset: 2 }));
    expect(overlapping).toEqual(sorted(["-3..12: 7,8,11", "2..17: 7,8,11", "7..22: 7,8,11"]));
    expect(await groupsOf([1, 2, 3, 4, 5, 6, 7, 8], slidingWindows(2, 4))).toEqual([
      "0..2: 1",
      "4..6: 4,5",
      "8..10: 8",
    ]);
  });

  test("sessions merge where they overlap, not where they touch, in any order", async () => {
    expect(await groupsOf([19, 2, 9], sessions(10))).toEqual(["2..19: 2,9", "19..29: 19"]);
    expect(await groupsOf([2, 15, 10], sessions(10))).toEqual(["2..25: 2,10,15"]);
  });

  test("rewindowing keeps duplicates, and the same windows twice change nothing", async () => {
    const again = await valuesOf((p) =>
      grouped(timed(p, [1, 6]).windowInto(slidingWindows(6, 2)).windowInto(fixedWindows(5))),
    );
    expect(again).toEqual(["0..5: 1,1,1", "5..10: 6,6,6"]);
    const acrossAGroup = await valuesOf((p) =>
      timed(p, [1, 4, 6])
        .windowInto(fixedWindows(5))
        .keyBy(() => "key")
        .groupByKey()
        .flatMap(([, values]) => values)
        .windowInto(fixedWindows(5))
        .apply(grouped),
    );
    expect(acrossAGroup).toEqual(["0..5: 1,4", "5..10: 6"]);
  });

  test("a later group takes sessions as they were merged", async () => {
    const regrouped = await valuesOf((p) =>
      timed(p, [1, 2, 5])
        .windowInto(sessions(10))
        .keyBy((time) => time % 2)
        .combinePerKey(combiners.sum)
        .map(([, sum]) => sum)
        .apply(grouped),
    );
    expect(regrouped).toEqual(["1..15: 6", "2..12: 2"]);
  });

  test("a new timestamp gives a new window", async () => {
    const moved = await valuesOf((p) =>
      grouped(
        timed(p, [1])
          .windowInto(fixedWindows(5))
          .withTimestamps(() => 12),
      ),
    );
    expect(moved).toEqual(["10..15: 1"]);
  });

  test("the global window ends before the end of time", async () => {
    const [{ window, timestamp }] = await elementsOf((p) => p.create([1]).combineGlobally(combiners.sum));
    expect(timestamp).toBe(window.end - 1);
    expect(window.end).toBeLessThan(END_OF_TIME);
  });

  test("the user's own may go by the element, and merge by a rule of their own", async () => {
    const byParity: WindowFn<number> = { name: "parity", assign: (_, n = 0) => [{ start: 0, end: 100 + (n % 2) }] };
    expect(await groupsOf([1, 2, 3], byParity)).toEqual(["0..100: 2", "0..101: 1,3"]);
    const shortOnesJoin: WindowFn = {
      name: "short ones join",
      assign: (start) => [{ start, end: start * 2 }],
      merges: (windows) => [windows.filter(({ start }) => start < 10)],
    };
    expect(await groupsOf([1, 5, 20, 20, 21], shortOnesJoin)).toEqual(["1..10: 1,5", "20..40: 20,20", "21..42: 21"]);
    await expect(groupsOf([1], { name: "backwards", assign: () => [{ start: 2, end: 1 }] })).rejects.toThrow(
      "assign gave",
    );
  });

  test.for([
    ["2026-01-02", Date.UTC(2026, 0, 2)],
    ["2026-01-02 03:04:05.678999", Date.UTC(2026, 0, 2, 3, 4, 5, 678)],
    ["2026-01-02T03:04:05+02", Date.UTC(2026, 0, 2, 1, 4, 5)],
    [new Date(7), 7],
    [9.5, 9],
  ] as const)("withTimestamps takes %s", async ([given, timestamp]) => {
    expect(await elementsOf((p) => p.create([1]).withTimestamps(() => given))).toMatchObject([{ timestamp }]);
  });

  test.for(["2026-02-30", "03/04/2026", NaN, null])("withTimestamps refuses %s", async (given) => {
    await expect(valuesOf((p) => p.create([1]).withTimestamps(() => given!))).rejects.toThrow("is not a timestamp");
  });
});

describe("triggers", () => {
  const on = (trigger: Trigger, windows = fixedWindows(100)) =>
    groupedBy((input) =>
      input.windowInto(windows, { trigger, accumulation: "discarding", allowedLateness: 50, allowUnsafeTrigger: true }),
    );
  const panes = (seen: Seen<number[]>[]) =>
    seen.map(({ value, pane }) => `${value.join()} ${pane.timing}${pane.isLast ? " last" : ""}`).join("; ");
  const oneByOne = async (stream: ReturnType<typeof on>, values: number[]) => {
    const seen = [];
    for (const value of values) seen.push(...(await stream.send([value])));
    return panes(seen);
  };

  test("a repeated count leaves the rest for when the window expires", async () => {
    const stream = on(repeatedly(afterCount(2)));
    expect(await oneByOne(stream, range(5))).toBe("0,1 early; 2,3 early");
    expect(await stream.watermark(100)).toEqual([]);
    expect(panes(await stream.watermark(150))).toBe("4 late last");
  });

  test("processing time counts from the first row of a pane, in the global window too", async () => {
    const stream = on(repeatedly(afterProcessingTime("1m")), globalWindow());
    await stream.send([1]);
    expect(await stream.wait(59_000)).toEqual([]);
    await stream.send([2]);
    expect(panes(await stream.wait(1000))).toBe("1,2 early");
    expect(await stream.wait(600_000)).toEqual([]);
  });

  test("afterAny takes the first of its triggers, and afterAll the last", async () => {
    const parts = [afterCount(2), afterProcessingTime(1000)];
    const any = on(repeatedly(afterAny(...parts)));
    expect(await oneByOne(any, [1, 2, 3])).toBe("1,2 early");
    expect(panes(await any.wait(1000))).toBe("3 early");

    const both = on(repeatedly(afterAll(...parts)));
    expect(await oneByOne(both, [1, 2, 3])).toBe("");
    expect(panes(await both.wait(1000))).toBe("1,2,3 early");
    await both.send([4]);
    expect(await both.wait(5000)).toEqual([]);
    expect(panes(await both.send([5]))).toBe("4,5 early");
  });

  test("afterEach follows its triggers in turn, and rows after the last are dead letters", async () => {
    const stream = on(afterEach(afterCount(1), afterCount(3)));
    expect(await oneByOne(stream, range(5))).toBe("0 early; 1,2,3 early last");
    expect(await stream.w.deadLetters()).toMatchObject([{ reason: expect.stringContaining("had finished"), rows: 1 }]);
    expect(stream.w.logs).toMatchObject([{ event: "dead-letters", stage: "groupByKey" }]);
  });

  test("orFinally ends a trigger, and counts across its firings", async () => {
    const stream = on(orFinally(repeatedly(afterCount(2)), afterCount(5)));
    expect(await oneByOne(stream, range(5))).toBe("0,1 early; 2,3 early; 4 early last");
  });

  test("a session that has fired fires early and on time again when it grows", async () => {
    const stream = on(afterWatermark({ early: afterCount(2), late: afterCount(9) }), sessions(10));
    await stream.send([1]);
    expect(panes(await stream.watermark(12))).toBe("1 onTime");
    expect(await oneByOne(stream, [8, 9, 10])).toBe("8,9 early");
    expect(await stream.watermark(20)).toMatchObject([{ value: [10], window: { start: 1, end: 20 } }]);
  });

  test("a later group passes on each pane, and does not wait for the count again", async () => {
    const stream = streaming<number, unknown>((input) =>
      input
        .windowInto(globalWindow(), { trigger: repeatedly(afterCount(3)), accumulation: "discarding" })
        .combineGlobally(combiners.sum)
        .combineGlobally(combiners.toArray),
    );
    expect(valuesIn(await stream.send([1, 2, 3]))).toEqual([[6]]);
  });

  test("changing a pane does not change what has accumulated", async () => {
    const stream = streaming<number, string>((input) =>
      input
        .windowInto(globalWindow(), { trigger: repeatedly(afterCount(1)), accumulation: "accumulating" })
        .combineGlobally(combiners.toArray)
        .map((all) => all.splice(0).join()),
    );
    await stream.send([1]);
    expect(valuesIn(await stream.send([2]))).toEqual(["1,2"]);
  });

  test("distinct gives each value once, however often its window fires", async () => {
    const stream = streaming<number, number>((input) =>
      input.windowInto(globalWindow(), { trigger: repeatedly(afterCount(1)), accumulation: "discarding" }).distinct(),
    );
    expect(valuesIn(await stream.send([1, 1, 2]))).toEqual([1, 2]);
    expect(valuesIn(await stream.send([2, 3]))).toEqual([3]);
  });

  test("bounded input gives one pane for each window", async () => {
    const options = { trigger: afterWatermark({ early: afterCount(1) }), accumulation: "accumulating" } as const;
    const seen = await elementsOf((p) => grouped(timed(p, [1, 2]).windowInto(fixedWindows(5), options)));
    expect(seen).toMatchObject([{ value: "0..5: 1,2", pane: { timing: "onTime", index: 0, isLast: true } }]);
  });

  test("a pane that is still to come keeps later windows open", async () => {
    const stream = streaming<number, number>((input) =>
      input
        .withTimestamps((time) => time)
        .windowInto(fixedWindows(100), { timestampCombiner: "earliest" })
        .combineGlobally(combiners.sum, { withoutDefaults: true })
        .windowInto(fixedWindows(10))
        .combineGlobally(combiners.sum, { withoutDefaults: true }),
    );
    await stream.send([5, 60]);
    expect(await stream.watermark(50)).toEqual([]);
    expect(await stream.watermark(100)).toMatchObject([{ value: 65, window: { end: 10 }, pane: { timing: "onTime" } }]);
  });
});
