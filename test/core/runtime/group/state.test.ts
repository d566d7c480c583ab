import { expect, test } from "vitest";
import { combiners, fixedWindows, fromFiles, lines } from "weirflow";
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
