import fc from "fast-check";
import { expect, test } from "vitest";
import { valuesOf } from "weirflow/testing";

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

test("values of any shape come out of a group as they went in", async () => {
  const plain = fc.anything({ withBigInt: true, withDate: true, withMap: true, withSet: true, maxDepth: 2 });
  const uniform = [1, 2, 3, 4, 6, 9].map((length) =>
    fc.array(fc.option(fc.integer()), { minLength: length, maxLength: length }),
  );
  const record = fc.record({ id: fc.double(), note: fc.option(fc.string()), tags: fc.array(fc.boolean()) });
  for (const shape of [plain, record, ...uniform]) {
    const values = fc.sample<unknown>(shape, { seed: 1, numRuns: 300 });
    const groups = await valuesOf((p) => p.create(values.map((value) => [0, value] as const)).groupByKey());
    expect(groups).toEqual([[0, values]]);
  }
});
