import { deserialize, serialize } from "node:v8";
import { Bag } from "./bag.ts";
import { compile, literal, propertyKey } from "./compile.ts";
import { preview, WeirflowError } from "./errors.ts";

/**
 * Values of one shape, turned on their side. V8's serialiser keeps every value exactly but is slow for each small
 * object, while it copies a typed array or one long string at memory speed. This layout is a stored format.
 */
export type Column =
  | { type: "number"; numbers: Float64Array }
  | { type: "boolean"; flags: Uint8Array }
  | { type: "string"; text: string; lengths: Uint32Array }
  | { type: "nullable"; present: Uint8Array; inner: Column }
  | { type: "list"; lengths: Uint32Array; inner: Column }
  | { type: "tuple"; columns: Column[] }
  | { type: "record"; names: string[]; columns: Column[] }
  | { type: "mixed" | "withBags"; values: readonly unknown[] };

const MAX_COLUMN_DEPTH = 8;
const MAX_VALUE_DEPTH = 200;
const MAX_TUPLE_LENGTH = 6;
/** Fewer values than this are not worth the columns' own overhead. */
const MIN_COLUMN_LENGTH = 4;
const MAX_CACHED_SHAPES = 1000;

export function encodeValues(values: readonly unknown[]): Buffer {
  return serialize(toColumn(values, 0));
}

export function decodeValues<T>(bytes: Uint8Array): T[] {
  return fromColumn(deserialize(bytes) as Column) as T[];
}

/** One value as text, for a JSON document. */
export function encodeValue(value: unknown): string {
  return encodeValues([value]).toString("base64");
}

export function decodeValue<T>(text: string): T {
  return decodeValues<T>(Buffer.from(text, "base64"))[0];
}

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === null;
}

export function toColumn(values: readonly unknown[], depth: number): Column {
  const column = depth < MAX_COLUMN_DEPTH && values.length > 0 ? uniformColumn(values, depth) : undefined;
  if (column) return column;
  const found = { bags: false };
  for (const value of values) checkEncodable(value, 0, found);
  return found.bags ? { type: "withBags", values: values.map(packBags) } : { type: "mixed", values };
}

function uniformColumn(values: readonly unknown[], depth: number): Column | undefined {
  const first = values[0];
  if (values.includes(null)) {
    const present = new Uint8Array(values.length);
    const inner = values.filter((value, i) => (present[i] = value === null ? 0 : 1));
    return { type: "nullable", present, inner: toColumn(inner, depth) };
  }
  if (Array.isArray(first)) return arrayColumn(values, first.length, depth);
  if (values.length < MIN_COLUMN_LENGTH) return undefined;
  if (typeof first === "number") return numberColumn(values);
  if (typeof first === "string") return stringColumn(values);
  if (typeof first === "boolean" && values.every((value) => typeof value === "boolean")) {
    return { type: "boolean", flags: new Uint8Array(values as unknown as number[]) };
  }
  if (!isPlainObject(first)) return undefined;
  const names = Object.keys(first);
  const columns = names.length > 0 ? shapeOf(names).split(values) : undefined;
  return columns && { type: "record", names, columns: columns.map((column) => toColumn(column, depth + 1)) };
}

function numberColumn(values: readonly unknown[]): Column | undefined {
  const numbers = new Float64Array(values.length);
  for (let i = 0; i < values.length; i++) {
    const value = values[i];
    if (typeof value !== "number") return undefined;
    numbers[i] = value;
  }
  return { type: "number", numbers };
}

function stringColumn(values: readonly unknown[]): Column | undefined {
  const lengths = new Uint32Array(values.length);
  for (let i = 0; i < values.length; i++) {
    const value = values[i];
    if (typeof value !== "string") return undefined;
    lengths[i] = value.length;
  }
  return { type: "string", text: values.join(""), lengths };
}

function arrayColumn(values: readonly unknown[], firstLength: number, depth: number): Column | undefined {
  if (!values.every((value) => Array.isArray(value))) return undefined;
  const arrays = values as unknown[][];
  if (firstLength > 0 && firstLength <= MAX_TUPLE_LENGTH && arrays.every((array) => array.length === firstLength)) {
    const columnAt = (_: unknown, position: number): Column =>
      toColumn(
        arrays.map((array) => array[position]),
        depth + 1,
      );
    return { type: "tuple", columns: Array.from({ length: firstLength }, columnAt) };
  }
  const lengths = new Uint32Array(arrays.length);
  const items: unknown[] = [];
  for (let i = 0; i < arrays.length; i++) {
    lengths[i] = arrays[i].length;
    for (const item of arrays[i]) items.push(item);
  }
  return { type: "list", lengths, inner: toColumn(items, depth + 1) };
}

export function fromColumn(column: Column): unknown[] {
  let offset = 0;
  switch (column.type) {
    case "mixed":
      return column.values as unknown[];
    case "withBags":
      return column.values.map(unpackBags);
    case "number":
      return mapNumbers(column.numbers, (number) => number);
    case "boolean":
      return mapNumbers(column.flags, (flag) => flag === 1);
    case "string":
      return mapNumbers(column.lengths, (length) => column.text.slice(offset, (offset += length)));
    case "nullable": {
      const inner = fromColumn(column.inner);
      return mapNumbers(column.present, (present) => (present ? inner[offset++] : null));
    }
    case "list": {
      const inner = fromColumn(column.inner);
      return mapNumbers(column.lengths, (length) => inner.slice(offset, (offset += length)));
    }
    case "tuple": {
      const columns = column.columns.map(fromColumn);
      const [a, b, c] = columns;
      if (columns.length > 3) return a.map((_, i) => columns.map((values) => values[i]));
      return a.map(c ? (first, i) => [first, b[i], c[i]] : b ? (first, i) => [first, b[i]] : (first) => [first]);
    }
    case "record":
      return shapeOf(column.names).join(...column.columns.map(fromColumn));
  }
}

function mapNumbers(numbers: ArrayLike<number>, valueOf: (number: number) => unknown): unknown[] {
  const values = new Array<unknown>(numbers.length);
  for (let i = 0; i < values.length; i++) values[i] = valueOf(numbers[i]);
  return values;
}

interface Shape {
  /** Undefined unless every value is a plain object with exactly these names, in this order. */
  split(values: readonly unknown[]): unknown[][] | undefined;
  join(...columns: unknown[][]): unknown[];
  reader(...columns: ((index: number) => unknown)[]): (index: number) => unknown;
}

const shapes = new Map<string, Shape>();

export function shapeOf(names: string[]): Shape {
  const signature = JSON.stringify(names);
  let shape = shapes.get(signature);
  if (shape) return shape;
  const each = (code: (name: string, column: string) => string): string =>
    names.map((name, i) => code(name, `c${i}`)).join(", ");
  shape = compile<Shape>(
    `{
      split(values) {
        const ${each((_, column) => `${column} = new Array(values.length).fill(null)`)};
        for (let i = 0; i < values.length; i++) {
          const value = values[i];
          if (!isPlainObject(value)) return;
          let position = 0;
          for (const name in value) if (name !== names[position++]) return;
          if (position !== ${names.length}) return;
          ${each((name, column) => `${column}[i] = value[${literal(name)}]`)};
        }
        return [${each((_, column) => column)}];
      },
      reader: (${each((_, column) => column)}) => (i) => ({ ${each((name, column) => `${propertyKey(name)}: ${column}(i)`)} }),
      join: (${each((_, column) => column)}) =>
        c0.map((_, i) => ({ ${each((name, column) => `${propertyKey(name)}: ${column}[i]`)} })),
    }`,
    { names, isPlainObject },
  );
  if (shapes.size === MAX_CACHED_SHAPES) shapes.clear();
  shapes.set(signature, shape);
  return shape;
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

/** The values of a huge key cross a further shuffle as they are held: compressed. */
function packBags(value: unknown): unknown {
  return value instanceof Bag ? { [BAG_FIELD]: [value.size, value.packed()] } : mapInside(value, packBags);
}

function unpackBags(value: unknown): unknown {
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
