import { expect, test } from "vitest";
import { afterCount, combiners, fixedWindows, fromFiles, lines, repeatedly, sessions } from "weirflow";
import { world } from "../../../support/world.ts";
import { hurried, range, streaming, valuesIn, valuesOf, workIds } from "../../../support/collections.ts";

test("a batch that takes several invocations to reduce gives each group once", async () => {
  const totals = await valuesOf(
    (p) =>
      p
        .create([0, 1])
        .flatMap(() => range(12_000).map((key) => [key, key] as const))
        .groupByKey({ partitions: 2 })
        .map(([key, values]) => ([...values].join() === `${key},${key}` ? key : NaN))
        .combineGlobally(combiners.sum),
    hurried(),
  );
  expect(totals).toEqual([(12_000 * 11_999) / 2]);
});

test("more runs than can be open at once are merged first", async () => {
  const w = world();
  for (const n of range(230)) w.objects.put(`gs://in/${n}`, `${n}`);
  const total = valuesOf((p) => p.read(fromFiles("gs://in/*", lines())).map(Number).combineGlobally(combiners.sum), w);
  expect(await total).toEqual([(230 * 229) / 2]);
});

const countsByWindow = (w = world()) =>
  streaming<[from: number, count: number], number>(
    (input) =>
      input
        .flatMap(([from, count]) => range(count).map((i) => from + i))
        .withTimestamps((time) => time)
        .windowInto(fixedWindows(1))
        .combineGlobally(combiners.count, { withoutDefaults: true })
        .filter((count) => count > 1),
    w,
  );

test("with many windows open, a small batch and a small step of the watermark read only what they touch", async () => {
  const bytesReadWith = async (windows: number) => {
    const stream = countsByWindow();
    await stream.send([[0, windows]]);
    let bytes = 0;
    const read = stream.w.objects.read.bind(stream.w.objects);
    stream.w.objects.read = async function* (...call) {
      for await (const chunk of read(...call)) yield ((bytes += chunk.length), chunk);
    };
    await stream.send([
      [5, 1],
      [windows - 3000, 1],
    ]);
    expect(valuesIn(await stream.watermark(10))).toEqual([2]);
    return bytes;
  };
  expect(await bytesReadWith(50_000)).toBeLessThan(1.2 * (await bytesReadWith(10_000)));
});

test("state is rewritten whole across invocations, and is gone once its windows have expired", async () => {
  const stream = countsByWindow(hurried());
  await stream.send([[0, 9000]]);
  await stream.send([[4000, 9000]]);
  expect(await stream.watermark(20_000)).toHaveLength(5000);
  expect(await stream.w.texts("gs://weirflow-staging/")).toEqual([]);
  expect(await workIds(stream.w, "~entry~")).toEqual([]);
});

test("stored sessions of many keys are bridged by later input, across invocations", async () => {
  const keys = range(3000);
  const stream = streaming<number, string>(
    (input) =>
      input
        .flatMap((time) => keys.map((key) => [key, time] as const))
        .withTimestamps(([, time]) => time)
        .windowInto(sessions(10))
        .groupByKey({ partitions: 1 })
        .map(([key, times]) => `${key}: ${[...times].sort((a, b) => a - b).join()}`),
    hurried(),
  );
  await stream.send([0, 16, 100]);
  await stream.send([8]);
  const texts = async (time: number) => (await stream.watermark(time)).map(({ value }) => value).sort();
  expect(await texts(50)).toEqual(keys.map((key) => `${key}: 0,8,16`).sort());
  expect(await texts(200)).toEqual(keys.map((key) => `${key}: 100`).sort());
});

test("each key's state sees every value once, across invocations", async () => {
  const stream = streaming<[from: number, count: number], number>(
    (input) =>
      input
        .flatMap(([from, count]) => range(count).map((i) => [from + i, 1] as const))
        .statefulParDo<number, number>({
          initialState: () => 0,
          process: ([key], context) => (++context.state === 3 ? [key] : []),
        }),
    hurried(),
  );
  await stream.send([[0, 9000]]);
  await stream.send([[4000, 9000]]);
  const thrice = await stream.send([[0, 13_000]]);
  expect(thrice.map(({ value }) => value).sort((a, b) => a - b)).toEqual(range(5000).map((i) => 4000 + i));
});

test("a stored group that spans many frames stays whole, between small ones", async () => {
  const stream = streaming<number, [string, number, number]>((input) =>
    input
      .flatMap((round) =>
        range(300).map((i) => [i < 298 ? "m" : "az"[i - 298], `${round} ${i} `.padEnd(20_000)] as const),
      )
      .withTimestamps(() => 0)
      .windowInto(fixedWindows(10))
      .groupByKey({ partitions: 1 })
      .map(([key, texts]) => [key, [...texts].length, new Set(texts).size]),
  );
  for (const round of range(3)) await stream.send([round]);
  expect(valuesIn(await stream.watermark(10))).toEqual([
    ["a", 3, 3],
    ["m", 894, 894],
    ["z", 3, 3],
  ]);
});

test("huge accumulators that follow a discarded pane are merged with no empty list", async () => {
  const texts = {
    createAccumulator: (): string[] => [],
    addInput: (all: string[], text: string) => [...all, text],
    mergeAccumulators: (lists: string[][]) => lists.reduce((a, b) => [...a, ...b]),
    extractOutput: (all: string[]) => all.length,
  };
  const stream = streaming<number, [string, number]>((input) =>
    input
      // Each of these fills the buffer, and the outputs after it give the bundle a chance to write a run.
      .flatMap((runs) => (runs === 0 ? [1] : range(runs).flatMap(() => [51e6, ...range(110_000).fill(0)])))
      .filter((length) => length > 0)
      .map((length) => ["key", "x".repeat(length)] as const)
      .withTimestamps(() => 0)
      .windowInto(fixedWindows(10), { trigger: repeatedly(afterCount(1)), accumulation: "discarding" })
      .combinePerKey(texts),
  );
  expect(valuesIn(await stream.send([0]))).toEqual([["key", 1]]);
  expect(valuesIn(await stream.send([2]))).toEqual([["key", 2]]);
});
