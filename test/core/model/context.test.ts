import { expect, test } from "vitest";
import { valuesOf } from "weirflow/testing";

test.each([
  ["a default", async (value, context = { timestamp: -1 }) => [await value, context.timestamp]],
  ["a rest parameter", async (value, ...rest) => [await value, rest[0].timestamp]],
])("an async callback that takes its context through %s keeps its own", async (_, callback) => {
  const values = await valuesOf((p) => p.create([1, 2]).withTimestamps(Number).map(callback));
  expect(values.sort()).toEqual([
    [1, 1],
    [2, 2],
  ]);
});
