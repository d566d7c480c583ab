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
