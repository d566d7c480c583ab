import { expect, test } from "vitest";
import { combiners } from "weirflow";
import { valuesOf } from "weirflow/testing";

test("NUMERIC strings are ordered by value, to the last digit, and other text as text", async () => {
  const descending = ["b", "10a", "007", "10.000000000000000002", "10.000000000000000001", "9", "-2", "-10"];
  const shuffled = [3, 0, 7, 5, 2, 4, 6, 1].map((i) => descending[i]);
  expect(await valuesOf((p) => p.create(shuffled).combineGlobally(combiners.top(8)))).toEqual([descending]);
  expect(await valuesOf((p) => p.create(["9", "10", "9.5"]).combineGlobally(combiners.max))).toEqual(["10"]);
});
