import { arrayOfAnything, isPlainObject } from "../values.ts";
import type { Column, TextColumn } from "./column.ts";
import { mixedColumn } from "./mixed-values.ts";
import { shapeOf } from "./shapes.ts";

const MAX_COLUMN_DEPTH = 8;
const MAX_TUPLE_LENGTH = 6;
const MAX_SHAPES = 8;
/** Fewer values than this are not worth the columns' own overhead. */
const MIN_COLUMN_LENGTH = 4;

type Values = readonly unknown[];

export function toColumn(values: Values, depth = 0): Column {
  if (depth >= MAX_COLUMN_DEPTH || values.length === 0) return mixedColumn(values);
  return uniformColumn(values, depth) ?? (values.includes(null) ? nullableColumn : variedColumn)(values, depth);
}

function uniformColumn(values: Values, depth: number): Column | undefined {
  const first = values[0];
  if (Array.isArray(first)) return arrayColumn(values, first.length, depth);
  if (values.length < MIN_COLUMN_LENGTH) return undefined;
  if (typeof first === "number") return numberColumn(values);
  if (typeof first === "string") return textColumn(values);
  if (typeof first === "boolean") return booleanColumn(values);
  if (!isPlainObject(first)) return undefined;
  const names = Object.keys(first);
  const columns = names.length > 0 ? shapeOf(names).split(values) : undefined;
  return columns && { type: "record", names, columns: columns.map((column) => toColumn(column, depth + 1)) };
}

function nullableColumn(values: Values, depth: number): Column {
  const choices = new Uint8Array(values.length);
  const present = gatherPresent(values, choices);
  const nulls: Column = { type: "null", length: values.length - present.length };
  return present.length === 0 ? nulls : { type: "union", choices, columns: [nulls, toColumn(present, depth)] };
}

/** Values of a few shapes, such as the inputs of a join, have a column for each. */
function variedColumn(values: Values, depth: number): Column {
  const choices = new Uint8Array(values.length);
  const groups = values.length > MIN_COLUMN_LENGTH ? gatherByShape(values, choices) : [];
  if (groups.length < 2) return mixedColumn(values);
  return { type: "union", choices, columns: groups.map((group) => toColumn(group, depth + 1)) };
}

// Each loop has a function to itself. V8 compiles a loop while it runs, and throws that away on meeting new code after it.

function gatherPresent(values: Values, isPresent: Uint8Array): unknown[] {
  const present = arrayOfAnything();
  for (let i = 0; i < values.length; i++) {
    if (values[i] === null) continue;
    isPresent[i] = 1;
    present.push(values[i]);
  }
  return present;
}

/** Gives nothing if there are too many shapes. */
function gatherByShape(values: Values, choices: Uint8Array): unknown[][] {
  const shapes: string[] = [];
  const groups: unknown[][] = [];
  for (let i = 0; i < values.length; i++) {
    const value = values[i];
    const shape = isPlainObject(value) ? Object.keys(value).join() : typeof value;
    const known = shapes.indexOf(shape);
    choices[i] = known < 0 ? shapes.push(shape) - 1 : known;
    if (shapes.length > MAX_SHAPES) return [];
    (groups[choices[i]] ??= arrayOfAnything()).push(value);
  }
  return groups;
}

function numberColumn(values: Values): Column | undefined {
  const column = { type: "number", numbers: new Float64Array(values.length) } as const;
  for (let i = 0; i < values.length; i++) {
    const value = values[i];
    if (typeof value !== "number") return undefined;
    column.numbers[i] = value;
  }
  return column;
}

function booleanColumn(values: Values): Column | undefined {
  const column = { type: "boolean", flags: new Uint8Array(values.length) } as const;
  for (let i = 0; i < values.length; i++) {
    if (values[i] === true) column.flags[i] = 1;
    else if (values[i] !== false) return undefined;
  }
  return column;
}

export function textColumn(values: readonly string[]): TextColumn;
export function textColumn(values: Values): TextColumn | undefined;
export function textColumn(values: Values): TextColumn | undefined {
  const lengths = textLengths(values);
  return lengths && { type: "string", text: values.join(""), lengths };
}

function textLengths(values: Values): Uint32Array | undefined {
  const lengths = new Uint32Array(values.length);
  for (let i = 0; i < values.length; i++) {
    const value = values[i];
    if (typeof value !== "string") return undefined;
    lengths[i] = value.length;
  }
  return lengths;
}

function arrayColumn(values: Values, firstLength: number, depth: number): Column | undefined {
  const lengths = arrayLengths(values);
  if (!lengths) return undefined;
  const arrays = values as unknown[][];
  if (firstLength === 0 || firstLength > MAX_TUPLE_LENGTH || !allEqual(lengths))
    return { type: "list", lengths, inner: toColumn(allItems(arrays), depth + 1) };
  const columnAt = (_: unknown, position: number): Column => toColumn(itemsAt(arrays, position), depth + 1);
  return { type: "tuple", columns: Array.from({ length: firstLength }, columnAt) };
}

function arrayLengths(values: Values): Uint32Array | undefined {
  const lengths = new Uint32Array(values.length);
  for (let i = 0; i < values.length; i++) {
    const value = values[i];
    if (!Array.isArray(value)) return undefined;
    lengths[i] = value.length;
  }
  return lengths;
}

function allEqual(lengths: Uint32Array): boolean {
  for (let i = 1; i < lengths.length; i++) if (lengths[i] !== lengths[0]) return false;
  return true;
}

function allItems(arrays: unknown[][]): unknown[] {
  const items = arrayOfAnything();
  for (const array of arrays) for (const item of array) items.push(item);
  return items;
}

function itemsAt(arrays: unknown[][], position: number): unknown[] {
  const items = new Array<unknown>(arrays.length).fill(null);
  for (let i = 0; i < arrays.length; i++) items[i] = arrays[i][position];
  return items;
}
