import { runInNewContext } from "node:vm";
import { expect, test } from "vitest";
import { adopt } from "../../../core/base/deserialize.ts";

test("values from another context, as under Jest, become instances of this one's classes", () => {
  const value = runInNewContext(
    `({ constructor: 1, list: [new Date(5)], map: new Map([[new Date(6), new Set([{}])]]) })`,
  ) as { list: unknown[]; map: Map<unknown, Set<unknown>> };
  expect(value.list[0]).not.toBeInstanceOf(Date);
  adopt(value);
  const [[key, set]] = value.map;
  const prototypes = [value, value.list, value.list[0], value.map, key, set, ...set].map<unknown>(
    Object.getPrototypeOf,
  );
  const classes = [Object, Array, Date, Map, Date, Set, Object];
  for (const [index, { prototype }] of classes.entries()) expect(prototypes[index]).toBe(prototype);
});
