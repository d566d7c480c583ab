import { compile, literal, propertyKey } from "../../base/compile.ts";
import { WeirflowError } from "../../base/errors.ts";
import { findField, standardType } from "../schema/schema.ts";
import { parseJson } from "../../formats/json/parse.ts";
import type { TypedRow } from "../../ports/streams.ts";
import type { TableField } from "../../ports/warehouse.ts";

/** By BigQuery type. A type that is left out stays as it is. */
export type Conversions = Partial<Record<string, (value: never) => unknown>>;

/** A field's name in some other form of its row. `path` is its position at each level. */
export type Naming = (field: TableField, path: number[]) => string;

const ownName: Naming = (field) => field.name;

export const JSON_FROM_TEXT: Conversions = { JSON: (text: string) => parseJson(text, true) };

/** A function that copies the named members of a record, each through its own conversion. */
export function memberwise(members: [name: string, convert: (value: never) => unknown][]): (record: never) => TypedRow {
  const properties = members.map(([name], i) => `${propertyKey(name)}: converters[${i}](record[${literal(name)}])`);
  return compile(`(record) => ({ ${properties.join(",\n")} })`, { converters: members.map(([, convert]) => convert) });
}

/** Turns rows into another form, value by value, through records and arrays. Fields that `fields` lacks are left out. */
export function rowMapper(
  fields: TableField[],
  conversions: Conversions,
  { from = ownName, to = ownName }: { from?: Naming; to?: Naming } = {},
  parent: number[] = [],
): (row: object) => TypedRow {
  const columns = fields.map((field, i) => {
    const path = [...parent, i];
    const type = field.type === "BIGINT" ? "INT64" : standardType(field.type);
    const one = type === "RECORD" ? rowMapper(field.fields ?? [], conversions, { from, to }, path) : conversions[type];
    const isArray = field.mode === "REPEATED";
    const convert = one && isArray ? (items: never[]) => items.map((item) => one(item)) : one;
    return { source: from(field, path), target: to(field, path), convert, isArray };
  });
  const empty: TypedRow = Object.fromEntries(columns.map(({ target }) => [target, null]));
  return (row) => {
    const mapped = { ...empty };
    for (const { source, target, convert, isArray } of columns) {
      const value = Object.hasOwn(row, source) ? (row as TypedRow)[source] : null;
      if (value !== null && value !== undefined) mapped[target] = convert ? convert(value as never) : value;
      else if (isArray) mapped[target] = [];
    }
    return mapped;
  };
}

/** Finds names by position in a tree of named things, such as an Avro schema's or a descriptor's. */
export function namesIn<Node>(root: Node, childrenOf: (node: Node) => (Node & { name: string })[]): Naming {
  return (_, path) => (path.reduce((node, i) => childrenOf(node)[i], root) as Node & { name: string }).name;
}

/** The part of a schema that dotted paths select, in the schema's own order. */
export function selectFields(fields: TableField[], paths: string[] | undefined, parent = ""): TableField[] {
  if (!paths?.length) return fields;
  const split = paths.map((path) => path.split("."));
  const missing = split.find(([name]) => !findField(fields, name));
  if (missing) {
    throw new WeirflowError(
      "failed",
      `selectedFields names "${parent}${missing[0]}", and the table has no such column.`,
    );
  }
  return fields.flatMap((field) => {
    const inner = split.filter(([name]) => findField([field], name)).map(([, ...rest]) => rest.join("."));
    if (inner.length === 0) return [];
    return inner.includes("")
      ? field
      : { ...field, fields: selectFields(field.fields ?? [], inner, `${parent}${field.name}.`) };
  });
}
