import { BadValueError } from "../../base/errors.ts";
import type { TableField } from "../../ports/warehouse.ts";
import { type Reader, type ReaderOptions, scalarReader } from "./scalars.ts";
import { standardType } from "../schema/schema.ts";

export type { Reader, ReaderOptions };

/**
 * Turns any lossless form of a column's value into the form that pipelines see, or throws a `BadValueError`.
 * A missing value becomes null, or `[]` in a REPEATED column. A JSON column holds the value itself, not its text.
 */
export function valueReader(field: TableField, options: ReaderOptions = {}): Reader {
  return fieldReader(field, field.name, options);
}

/** Reads a whole row: a new object with every column, in the schema's order. A field with no column is refused. */
export function rowReader(
  fields: TableField[],
  options: ReaderOptions = {},
): (row: unknown) => Record<string, unknown> {
  return recordReader(fields, "", options);
}

/** `column` is the field's dotted path, for messages. */
export function fieldReader(field: TableField, column: string, options: ReaderOptions): Reader {
  const type = standardType(field.type);
  const read =
    type === "RECORD"
      ? recordReader(field.fields ?? [], column, options)
      : scalarReader({ ...field, type }, column, options);
  if (field.mode === "REPEATED") return arrayReader(read, column);
  if (field.mode !== "REQUIRED") return (value) => (value === null || value === undefined ? null : read(value));
  return (value) => {
    if (value !== null && value !== undefined) return read(value);
    throw new BadValueError(column, value, "is not allowed, since the column is REQUIRED. Give it a value.");
  };
}

/** Whether a value has named fields, as a row or a RECORD does. */
export function isRecord(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  return !(Symbol.iterator in value || value instanceof Date || value instanceof Promise);
}

function arrayReader(read: Reader, column: string): Reader {
  return (value) => {
    if (value === null || value === undefined) return [];
    if (typeof value !== "object" || !(Symbol.iterator in value) || value instanceof Uint8Array || value instanceof Map)
      throw new BadValueError(column, value, "is not an array, and the column is REPEATED.");
    const items: unknown[] = [];
    for (const item of value as Iterable<unknown>) {
      if (item === null || item === undefined)
        throw new BadValueError(column, value, "holds a null, which a REPEATED column cannot.");
      items.push(read(item));
    }
    return items;
  };
}

function recordReader(
  fields: TableField[],
  column: string,
  options: ReaderOptions,
): (value: unknown) => Record<string, unknown> {
  const pathOf = (name: string): string => (column ? `${column}.${name}` : name);
  const readers = fields.map((field) => fieldReader(field, pathOf(field.name), options));
  const positions = new Map(fields.flatMap(({ name }, i) => [[name, i] as const, [name.toLowerCase(), i] as const]));
  const empty: Record<string, unknown> = Object.fromEntries(fields.map(({ name }) => [name, null]));
  return (value) => {
    if (!isRecord(value)) throw new BadValueError(column || "(row)", value, "is not an object with named fields.");
    const values = new Array<unknown>(fields.length);
    for (const name of Object.keys(value)) {
      const item = value[name];
      if (item === undefined) continue;
      const position = positions.get(name) ?? positions.get(name.toLowerCase());
      if (position === undefined) throw unknownField(pathOf(name), item);
      if (values[position] !== undefined)
        throw new BadValueError(pathOf(name), item, "is the column's second value in this row (names ignore case).");
      values[position] = item;
    }
    const record = { ...empty };
    for (let i = 0; i < fields.length; i++) {
      const { name } = fields[i];
      // An instance of a class may hold a column in a getter, which is not among its keys.
      record[name] = readers[i](values[i] === undefined && !(name in Object.prototype) ? value[name] : values[i]);
    }
    return record;
  };
}

function unknownField(column: string, value: unknown): BadValueError {
  return new BadValueError(
    column,
    value,
    `has no column in the schema. Add the column, or set toBigQuery's unknownFields to "add" or { into: column }.`,
  );
}
