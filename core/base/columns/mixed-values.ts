import { Bag } from "../bag.ts";
import { preview, WeirflowError } from "../errors.ts";
import { isPlainObject } from "../values.ts";
import type { Column } from "./column.ts";

const MAX_VALUE_DEPTH = 200;

/** Values with no shape in common, left for V8 to serialise. It throws if one could not be stored as it is. */
export function mixedColumn(values: readonly unknown[]): Column {
  const found = { bags: false };
  for (const value of values) checkEncodable(value, 0, found);
  return found.bags ? { type: "withBags", values: values.map(packBags) } : { type: "mixed", values };
}

/** V8 would quietly turn an instance of a class into a plain object, so that is refused here. */
function checkEncodable(value: unknown, depth: number, found: { bags: boolean }): void {
  if (typeof value === "function" || typeof value === "symbol") refuse(`a ${typeof value}`, value);
  if (typeof value !== "object" || value === null) return;
  if (depth > MAX_VALUE_DEPTH) refuse(`a value that contains itself, or is nested over ${MAX_VALUE_DEPTH} deep`, value);
  if (value instanceof Date || value instanceof RegExp || value instanceof ArrayBuffer || ArrayBuffer.isView(value)) {
    return;
  }
  if (value instanceof Bag) {
    found.bags = true;
    return checkEncodable(value.packed(), depth + 1, found);
  }
  const isCollection = Array.isArray(value) || value instanceof Map || value instanceof Set;
  if (!isCollection && !isPlainObject(value)) refuse(`an instance of ${value.constructor?.name}`, value);
  for (const item of isCollection ? value : Object.values(value)) checkEncodable(item, depth + 1, found);
}

const BAG_FIELD = "\0bag";

/** The values of a huge key cross a further shuffle as they are held: encoded. */
function packBags(value: unknown): unknown {
  return value instanceof Bag ? { [BAG_FIELD]: [value.size, value.packed()] } : mapInside(value, packBags);
}

export function unpackBags(value: unknown): unknown {
  if (!isPlainObject(value) || !(BAG_FIELD in value)) return mapInside(value, unpackBags);
  return Bag.unpack(...(value[BAG_FIELD] as Parameters<typeof Bag.unpack>));
}

function mapInside(value: unknown, change: (item: unknown) => unknown): unknown {
  if (Array.isArray(value)) return value.map((item) => change(item));
  if (value instanceof Map) return new Map(change([...value]) as [unknown, unknown][]);
  if (value instanceof Set) return new Set(change([...value]) as unknown[]);
  return isPlainObject(value) ? Object.fromEntries(change(Object.entries(value)) as [string, unknown][]) : value;
}

function refuse(what: string, value: unknown): never {
  throw new WeirflowError(
    "failed",
    `${what} cannot cross a shuffle: ${preview(value)}. Use plain objects, arrays, primitives, Dates, bytes, Maps and Sets.`,
  );
}
