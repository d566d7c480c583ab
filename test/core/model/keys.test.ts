import fc from "fast-check";
import { expect, test } from "vitest";
import { combiners, fromFiles, lines } from "weirflow";
import { valuesOf } from "weirflow/testing";
import { world } from "../../support/world.ts";
import { range, valuesOf as valuesInWorld } from "../../support/collections.ts";

test("keys that differ only in length, width, kind or a late character stay apart", async () => {
  const keys = [
    "",
    "\0",
    "a",
    "a\0",
    "\0a",
    "abcd",
    "abcde",
    "abcdefg",
    "abcdefh",
    "abcdefgh",
    "ÿ",
    "Ā",
    "aĀ",
    "1",
    1,
    0,
    0.5,
    2 ** 32,
  ];
  const pairs = [0, 1, 2].flatMap((round) =>
    keys.map((key, i): [unknown, object] => [key, { i, round, tags: round ? [key] : [] }]),
  );
  const groups = await valuesOf((p) => p.create(pairs).groupByKey());
  const expected = keys.map((key) => [key, pairs.filter((pair) => pair[0] === key).map((pair) => pair[1])] as const);
  expect(new Map(groups)).toEqual(new Map(expected));
});

test("objects are one key if they have the same fields in any order, whatever their text holds", async () => {
  const texts = ['","b":"', "\\", "\\\\", "\n", "\\n", "\ud800", "\\ud800", "😀", "x"];
  const keys = texts.flatMap((text) => [{ a: text, b: "" }, { a: text }, { b: text }, { a: { a: text, b: "" } }]);
  const turned = keys.map((key) => Object.fromEntries(Object.entries(key).reverse()));
  const counts = await valuesOf((p) =>
    p
      .create([...keys, ...turned])
      .keyBy((key) => key)
      .combinePerKey(combiners.count),
  );
  expect(new Set(counts)).toEqual(new Set(keys.map((key) => [key, 2])));
});

test("values of any shape come out of a group as they went in", async () => {
  const plain = fc.anything({ withBigInt: true, withDate: true, withMap: true, withSet: true, maxDepth: 2 });
  const uniform = [1, 2, 3, 4, 6, 9].map((length) =>
    fc.array(fc.option(fc.integer()), { minLength: length, maxLength: length }),
  );
  const record = fc.record({ id: fc.double(), note: fc.option(fc.string()), tags: fc.array(fc.boolean()) });
  const ofFewShapes = fc.oneof(record, fc.record({ "id,note,tags": fc.nat() }), fc.string(), fc.nat(), uniform[1]);
  for (const shape of [plain, record, ofFewShapes, ...uniform]) {
    const values = fc.sample<unknown>(shape, { seed: 1, numRuns: 300 });
    const groups = await valuesOf((p) => p.create(values.map((value) => [0, value] as const)).groupByKey());
    expect(groups).toEqual([[0, values]]);
  }
});

test("values stay with their keys, and in order, when their shape changes along a file", async () => {
  const text = fc.string({ unit: "binary" });
  const shapes = [
    fc.double(),
    fc.option(text),
    fc.constant(null),
    fc.tuple(fc.boolean(), fc.option(fc.array(text))),
    fc.array(fc.array(fc.option(fc.integer()))),
    fc.oneof(fc.bigInt(), fc.date({ noInvalidDate: true })),
    text.map((each) => `\uD800${each}`.repeat(1000)),
    ...range(40).map((n) => fc.record({ [`field${n}`]: fc.option(text, { freq: 50 }) }, { noNullPrototype: true })),
  ];
  const values = [0, 1].flatMap((seed) => shapes.flatMap((shape) => fc.sample<unknown>(shape, { seed, numRuns: 130 })));
  const keyOf = (n: number) => (n % 3 === 0 ? "hot" : n % 101);
  const w = world();
  // Long lines, so that each piece of the file that is read holds one shape or two.
  w.objects.put("gs://in/numbers", values.map((_, n) => `${n}`.padEnd(1000)).join("\n"));

  const groups = await valuesInWorld(
    (p) =>
      p
        .read(fromFiles("gs://in/*", lines()))
        .map((line) => [keyOf(Number(line)), values[Number(line)]] as const)
        .groupByKey(),
    w,
  );

  const expected = new Map<unknown, unknown[]>(values.map((_, n) => [keyOf(n), []]));
  values.forEach((value, n) => expected.get(keyOf(n))!.push(value));
  expect(new Map(groups)).toEqual(expected);
});

test("keys that start alike are each grouped once, whichever files they come from", async () => {
  const unit = fc.constantFrom("\0", "a", "b", "ÿ", "Ā", "\uFFFF", "😀");
  const keys = [...new Set(fc.sample(fc.string({ unit, maxLength: 7 }), { seed: 1, numRuns: 4000 }))];
  keys.push(...range(40).map((length) => `z${"\0".repeat(length)}`));
  const w = world();
  for (const file of range(3)) w.objects.put(`gs://in/${file}`, `${file}`);

  const counts = await valuesInWorld(
    (p) =>
      p
        .read(fromFiles("gs://in/*", lines()))
        .flatMap((file) => (file === "1" ? keys.toReversed() : keys).filter((_, i) => file !== "2" || i % 2 === 0))
        .keyBy((key) => key)
        .combinePerKey(combiners.count),
    w,
  );

  expect(counts).toHaveLength(keys.length);
  expect(new Map(counts)).toEqual(new Map(keys.map((key, i) => [key, i % 2 === 0 ? 3 : 2])));
});

test("a key is one group whether or not the other keys in its files are beyond Latin-1", async () => {
  const unit = fc.constantFrom("\0", "a", "\x7f", "\x80", "ÿ");
  const keys = [...new Set(fc.sample(fc.string({ unit, maxLength: 10 }), { seed: 1, numRuns: 2000 }))];
  const w = world();
  for (const extra of ["x", "Ā"]) w.objects.put(`gs://in/${extra}`, extra);

  const counts = await valuesInWorld(
    (p) =>
      p
        .read(fromFiles("gs://in/*", lines()))
        .flatMap((extra) => [extra, ...keys])
        .keyBy((key) => key)
        .combinePerKey(combiners.count),
    w,
  );

  expect(counts.sort()).toEqual([["x", 1], ["Ā", 1], ...keys.map((key) => [key, 2])].sort());
});

test("keys that are hard to compare are each one group", async () => {
  const keys = [NaN, undefined, null, 0, "", "\uD800", "\uD801", "\uFFFD", ["\uD800"], ["\uD801"], Infinity, false];
  const pairs = range(40).flatMap(() => keys.map((key, i): [unknown, number] => [key, i]));
  const groups = await valuesOf((p) => p.create([...pairs, [-0, 3], [0n, 3]] as typeof pairs).groupByKey());
  const found = groups.map(([key, values]) => [key, [...values]] as const).sort((a, b) => a[1][0] - b[1][0]);
  expect(found).toEqual(keys.map((key, i) => [key, Array<number>(key === 0 ? 42 : 40).fill(i)]));
});
