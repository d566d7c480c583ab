import { BadValueError, invalidPipeline, preview } from "../../base/errors.ts";
import type { TableField, TableSchema } from "../../ports/warehouse.ts";
import { columnNameProblem, findField } from "./schema.ts";
import { isRecord } from "../rows/values.ts";

type Row = Record<string, unknown>;

const indexes = new WeakMap<TableField[], Map<string, TableField>>();

/** As `findField`, for every field of every row. */
export function lookUp(fields: TableField[], name: string): TableField | undefined {
  let index = indexes.get(fields);
  if (!index) {
    index = new Map(
      fields.flatMap((field) => [[field.name, field] as const, [field.name.toLowerCase(), field] as const]),
    );
    indexes.set(fields, index);
  }
  return index.get(name) ?? index.get(name.toLowerCase());
}

/** Takes out of a value, at any depth, the fields that have no column and that `takes` picks. */
export function split(
  fields: TableField[],
  value: unknown,
  takes: (value: unknown) => boolean,
): { kept: unknown; taken?: unknown } {
  if (Array.isArray(value)) {
    const items = value.map((item) => (Array.isArray(item) ? { kept: item } : split(fields, item, takes)));
    if (items.every(({ taken }) => taken === undefined)) return { kept: value };
    return { kept: items.map(({ kept }) => kept), taken: items.map(({ taken }) => taken ?? {}) };
  }
  if (!isRecord(value)) return { kept: value };
  const kept: [string, unknown][] = [];
  const taken: [string, unknown][] = [];
  for (const [name, item] of Object.entries(value)) {
    const field = lookUp(fields, name);
    const isTaken = !field && item !== undefined && takes(item);
    const inner = field?.fields ? split(field.fields, item, takes) : { kept: item, taken: isTaken ? item : undefined };
    if (!isTaken) kept.push([name, inner.kept]);
    if (inner.taken !== undefined) taken.push([name, inner.taken]);
  }
  return taken.length === 0 ? { kept: value } : { kept: Object.fromEntries(kept), taken: Object.fromEntries(taken) };
}

/** The schema with the JSON column that unknown fields go into. */
export function withOverflowColumn(schema: TableSchema, name: string): TableSchema {
  const column = findField(schema.fields, name);
  if (column?.type === "JSON" && column.mode === "NULLABLE") return schema;
  const problem = column ? "Make it a NULLABLE JSON column." : columnNameProblem(name);
  if (problem) throw invalidPipeline(`unknownFields: ${preview(name)} cannot hold them. ${problem}`);
  return { fields: [...schema.fields, { name, type: "JSON", mode: "NULLABLE" }] };
}

/** Moves a row's unknown fields into a JSON column. Nested ones keep their place, under their parents' names. */
export function overflowInto({ fields }: TableSchema, column: string): (row: unknown) => unknown {
  const { name } = findField(fields, column)!;
  return (row) => {
    const { kept, taken } = split(fields, row, () => true) as { kept: Row; taken?: Row };
    if (!taken || !isRecord(row)) return row;
    const own = kept[name] ?? {};
    if (isRecord(own) && !Object.keys(taken).some((key) => Object.hasOwn(own, key)))
      return { ...kept, [name]: { ...own, ...taken } };
    throw new BadValueError(name, own, "is in the way of the row's unknown fields. Give those a column of their own.");
  };
}
