import { sizeOf } from "../values.ts";

/**
 * Values of one shape, turned on their side. V8's serialiser keeps every value exactly but is slow for each small
 * object, while it copies a typed array or one long string at memory speed. This layout is a stored format.
 */
export type Column =
  | { type: "null"; length: number }
  | { type: "number"; numbers: Float64Array }
  | { type: "boolean"; flags: Uint8Array }
  | TextColumn
  | { type: "list"; lengths: Uint32Array; inner: Column }
  | { type: "tuple"; columns: Column[] }
  | { type: "record"; names: string[]; columns: Column[] }
  /** Each value is the next of the column that its choice names. */
  | { type: "union"; choices: Uint8Array; columns: Column[] }
  | { type: "mixed" | "withBags"; values: readonly unknown[] };

export interface TextColumn {
  type: "string";
  text: string;
  lengths: Uint32Array;
}

export const NO_VALUES: Column = { type: "null", length: 0 };

const BEYOND_LATIN1 = /[\u0100-\uffff]/;

export function isLatin1(text: string): boolean {
  return !BEYOND_LATIN1.test(text);
}

export function lengthOf(column: Column): number {
  switch (column.type) {
    case "null":
      return column.length;
    case "number":
      return column.numbers.length;
    case "boolean":
      return column.flags.length;
    case "string":
    case "list":
      return column.lengths.length;
    case "tuple":
    case "record":
      return lengthOf(column.columns[0]);
    case "union":
      return column.choices.length;
    default:
      return column.values.length;
  }
}

/** Roughly what `sizeOf` would say of its values, once they are made. */
export function sizeAsValues(column: Column): number {
  if ("values" in column) return sizeOf(column.values);
  if (column.type === "string") return sizeOf("") * column.lengths.length + column.text.length;
  const inner = "columns" in column ? column.columns : "inner" in column ? [column.inner] : [];
  const own = column.type === "union" ? 0 : sizeOf(inner.length > 0 ? [] : null);
  return inner.reduce((size, each) => size + sizeAsValues(each), own * lengthOf(column));
}

/** A null takes no room, but counts, so that there is a limit to how many a frame holds. */
const FIXED_BYTES = { null: 1, number: 8, boolean: 1, string: 4, list: 4, union: 1 };

/** Roughly the bytes that each value takes while it is in the column. */
export function sizesOf(column: Column): Uint32Array {
  const sizes = new Uint32Array(lengthOf(column));
  const fixed = addSizes(column, sizes);
  for (let i = 0; i < sizes.length; i++) sizes[i] += fixed;
  return sizes;
}

/** Adds what differs from value to value, and gives what does not. */
function addSizes(column: Column, sizes: Uint32Array): number {
  switch (column.type) {
    case "tuple":
    case "record":
      return column.columns.reduce((fixed, inner) => fixed + addSizes(inner, sizes), 0);
    case "mixed":
    case "withBags":
      column.values.forEach((value, i) => (sizes[i] += sizeOf(value)));
      return 0;
    case "string":
      addTextSizes(column.lengths, sizes);
      break;
    case "list":
      addListSizes(column.lengths, sizesOf(column.inner), sizes);
      break;
    case "union":
      column.columns.forEach((inner, choice) => addChosenSizes(column.choices, choice, sizesOf(inner), sizes));
  }
  return FIXED_BYTES[column.type];
}

function addTextSizes(lengths: Uint32Array, sizes: Uint32Array): void {
  for (let i = 0; i < lengths.length; i++) sizes[i] += 2 * lengths[i];
}

function addListSizes(lengths: Uint32Array, inner: Uint32Array, sizes: Uint32Array): void {
  for (let i = 0, at = 0; i < lengths.length; i++) for (let n = lengths[i]; n > 0; n--) sizes[i] += inner[at++];
}

function addChosenSizes(choices: Uint8Array, choice: number, inner: Uint32Array, sizes: Uint32Array): void {
  for (let i = 0, at = 0; i < choices.length; i++) if (choices[i] === choice) sizes[i] += inner[at++];
}
