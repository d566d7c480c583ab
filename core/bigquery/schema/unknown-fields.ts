import { BadValueError, invalidPipeline, preview } from "../../base/errors.ts";
import type { TableField, TableSchema } from "../../ports/warehouse.ts";
import { exactNumberText } from "../rows/json-values.ts";
import { type InferredField, jsonRowWriter, type JsonWriter } from "../rows/row-encoder.ts";
import { commonField } from "./schema-changes.ts";
import { columnNameProblem, countColumns, findField, MAX_COLUMNS, MAX_RECORD_DEPTH } from "./schema.ts";
import { isRecord } from "../rows/values.ts";

type Row = Record<string, unknown>;

/** More new columns than this in one task means that names are data, as in a map keyed by ID. */
const MAX_ADDED_COLUMNS = 1000;

const indexes = new WeakMap<TableField[], Map<string, InferredField>>();

function lookUp(fields: TableField[], name: string): InferredField | undefined {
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
function split(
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

/** Text is never taken for anything else, so that a code such as `007` stays as it is. */
function scalarType(value: unknown): string | undefined {
  if (typeof value === "number") return Number.isSafeInteger(value) ? "INT64" : "FLOAT64";
  if (typeof value === "bigint") return BigInt.asIntN(64, value) === value ? "BIGINT" : "STRING";
  if (typeof value === "boolean") return "BOOL";
  if (typeof value === "string" || exactNumberText(value) !== undefined) return "STRING";
  return value instanceof Date ? "TIMESTAMP" : value instanceof Uint8Array ? "BYTES" : undefined;
}

/** Undefined for a value that holds nothing: a null, or an array or object with nothing in it. */
function infer(name: string, value: unknown, depth: number): InferredField | undefined {
  if (value === null || value === undefined) return undefined;
  const type = scalarType(value);
  const field: InferredField = { name, type: type ?? "JSON", mode: "NULLABLE", isInferred: true };
  if (Array.isArray(value)) {
    let common: TableField | undefined;
    for (const item of value) {
      const inferred = Array.isArray(item) ? undefined : infer(name, item, depth);
      common = inferred && commonField(common ?? inferred, inferred);
      if (!common || common.type === "JSON") return field;
    }
    return common && { ...common, mode: "REPEATED" };
  }
  if (type || !isRecord(value) || depth >= MAX_RECORD_DEPTH || Object.keys(value).some(columnNameProblem)) return field;
  const fields = Object.entries(value).flatMap(([key, item]) => infer(key, item, depth + 1) ?? []);
  return fields.length > 0 ? { ...field, type: "RECORD", fields } : undefined;
}

/** The columns that `value` needs, which are `fields` themselves if they will do. */
function grow(fields: TableField[], value: unknown, depth: number): TableField[] {
  if (Array.isArray(value))
    return value.reduce<TableField[]>((all, item) => (isRecord(item) ? grow(all, item, depth) : all), fields);
  if (!isRecord(value)) return fields;
  const given = fields;
  for (const name of Object.keys(value)) {
    const known = lookUp(given, name);
    let field: TableField | undefined = known;
    if (!known) {
      field = infer(name, value[name], depth);
      const problem = field && columnNameProblem(name);
      if (problem) throw new BadValueError(name, value[name], `is under a name that no column can have. ${problem}`);
    } else if (known.isInferred && known.type !== "JSON") {
      const inferred = infer(name, value[name], depth);
      field = (inferred && commonField(known, inferred)) ?? known;
    } else if (known.fields) {
      const nested = grow(known.fields, value[name], depth + 1);
      if (nested !== known.fields) field = { ...known, fields: nested };
    }
    if (field && field !== known)
      fields = known ? fields.map((each) => (each === known ? field : each)) : [...fields, field];
    if (fields.length - given.length > MAX_ADDED_COLUMNS) break;
  }
  return fields;
}

/** A schema that gains a column for each unknown field of the rows that it encodes. */
export class GrowingSchema {
  #fields: TableField[];
  #write: JsonWriter;
  readonly #maxColumns: number;

  constructor({ fields }: TableSchema) {
    this.#fields = fields;
    this.#write = jsonRowWriter(fields);
    this.#maxColumns = Math.min(countColumns(fields) + MAX_ADDED_COLUMNS, MAX_COLUMNS);
  }

  get schema(): TableSchema {
    const plain = (fields: InferredField[]): TableField[] =>
      fields.map(({ isInferred, ...field }) => (field.fields ? { ...field, fields: plain(field.fields) } : field));
    return { fields: plain(this.#fields) };
  }

  /** A row that is refused adds no column. */
  readonly write: JsonWriter = (row, out) => {
    const fields = grow(this.#fields, row, 0);
    if (fields !== this.#fields && countColumns(fields) > this.#maxColumns)
      throw new BadValueError("(row)", row, "has too many new fields. Keep them with unknownFields: { into: column }.");
    const write = fields === this.#fields ? this.#write : jsonRowWriter(fields);
    const start = out.length;
    try {
      write(row, out);
    } catch {
      // Unknown fields that hold nothing have got no column, and nothing is lost with them.
      out.length = start;
      write(split(fields, row, (value) => infer("", value, 0) === undefined).kept, out);
    }
    this.#fields = fields;
    this.#write = write;
  };
}
