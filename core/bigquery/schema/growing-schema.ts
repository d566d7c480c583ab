// `unknownFields: "add"`. A row is staged before its new columns' types are final, so their values are staged as the
// text that they came as, which a STRING column can still take unchanged.
import { BadValueError } from "../../base/errors.ts";
import { ScalarGuess } from "../../formats/spelling/scalar-guess.ts";
import type { FileSource } from "../../io/files/from-files.ts";
import type { SourceNode } from "../../plan/graph.ts";
import type { TableField, TableSchema } from "../../ports/warehouse.ts";
import { exactNumberText } from "../rows/json-values.ts";
import { type InferredField, jsonRowWriter, type JsonWriter } from "../rows/row-encoder.ts";
import { isRecord } from "../rows/values.ts";
import { commonField } from "./schema-changes.ts";
import { columnNameProblem, countColumns, findField, MAX_COLUMNS, MAX_RECORD_DEPTH } from "./schema.ts";
import { lookUp, split } from "./unknown-fields.ts";

/** `isUndeclared` marks a column that the table has and the sink's schema lacks, as one that was added earlier. */
type Column = InferredField & { isUndeclared?: true };

/** Whether a field comes from a format that has only text, so that `12` is a number. */
type IsText = (field: string) => boolean;

export interface Growth {
  /** The columns that the sink's options give. */
  declared: TableField[];
  isText: IsText;
}

/** More new columns than this in one task means that names are data, as in a map keyed by ID. */
const MAX_ADDED_COLUMNS = 1000;
const NUMBER_TYPES = ["INT64", "FLOAT64", "NUMERIC", "BIGNUMERIC"];
const NOT_TEXT = ["RECORD", "JSON", "BYTES"];

const [DAY, CLOCK] = [String.raw`\d{4}-\d\d-\d\d`, String.raw`\d\d:\d\d:\d\d(?:\.\d{1,6})?`];
/** The spellings that a load job reads. */
const LOADABLE = new RegExp(
  String.raw`^(?:-?\d+(?:\.\d+(?:[eE][+-]?\d+)?)?|[Tt]rue|[Ff]alse|TRUE|FALSE|${CLOCK}|${DAY}(?:[T ]${CLOCK}(?:Z| UTC|[+-]\d\d:\d\d)?)?)$`,
);

/** The type that `load` would give a column of this one value. */
function guessedType(text: string, isText: boolean): string {
  const guess = new ScalarGuess({ decimalMark: "." });
  if (isText) guess.addText(text);
  else guess.addValue(text);
  guess.endFile(".");
  return guess.type === "INT64" && !Number.isSafeInteger(Number(text)) ? "BIGINT" : guess.type;
}

function scalarType(value: unknown, isText: boolean): string | undefined {
  if (typeof value === "string") return LOADABLE.test(value) ? guessedType(value, isText) : "STRING";
  if (typeof value === "number") return Number.isSafeInteger(value) ? "INT64" : "FLOAT64";
  if (typeof value === "bigint") return BigInt.asIntN(64, value) === value ? "BIGINT" : "STRING";
  if (typeof value === "boolean") return "BOOL";
  if (exactNumberText(value) !== undefined) return "STRING";
  return value instanceof Date ? "TIMESTAMP" : value instanceof Uint8Array ? "BYTES" : undefined;
}

/** A column of numbers would take `007` for 7, or round a long decimal, though no one has declared it to be one. */
function checkUnchanged({ name, type }: Column, value: unknown): void {
  if (Array.isArray(value)) return value.forEach((item) => checkUnchanged({ name, type }, item));
  if (typeof value !== "string" || !NUMBER_TYPES.includes(type) || !Number.isFinite(Number(value))) return;
  const own = guessedType(value, true);
  if (own === "STRING" || (type === "FLOAT64" && own.endsWith("NUMERIC")))
    throw new BadValueError(name, value, `would be changed by its ${type} column. Make that ${own}, or declare it.`);
}

/** BigQuery ignores case in names. */
function areColumnNames(names: string[]): boolean {
  return !names.some(columnNameProblem) && new Set(names.map((name) => name.toLowerCase())).size === names.length;
}

/** Undefined for a value that holds nothing: a null, or an array or object with nothing in it. */
function infer(name: string, value: unknown, depth: number, isText: boolean): InferredField | undefined {
  if (value === null || value === undefined) return undefined;
  const type = scalarType(value, isText);
  const field: InferredField = { name, type: type ?? "JSON", mode: "NULLABLE", isInferred: true };
  if (Array.isArray(value)) {
    let common: TableField | undefined;
    for (const item of value) {
      const inferred = Array.isArray(item) ? undefined : infer(name, item, depth, isText);
      common = inferred && commonField(common ?? inferred, inferred);
      if (!common || common.type === "JSON") return field;
    }
    return common && { ...common, mode: "REPEATED" };
  }
  if (type || !isRecord(value) || depth >= MAX_RECORD_DEPTH || !areColumnNames(Object.keys(value))) return field;
  const fields = Object.entries(value).flatMap(([key, item]) => infer(key, item, depth + 1, isText) ?? []);
  return fields.length > 0 ? { ...field, type: "RECORD", fields } : undefined;
}

/** The columns that `value` needs, which are `fields` themselves if they will do. */
function grow(fields: TableField[], value: unknown, depth: number, isText: IsText): TableField[] {
  if (Array.isArray(value))
    return value.reduce<TableField[]>((all, item) => (isRecord(item) ? grow(all, item, depth, isText) : all), fields);
  if (!isRecord(value)) return fields;
  const given = fields;
  for (const name of Object.keys(value)) {
    const known: Column | undefined = lookUp(given, name);
    let field: TableField | undefined = known;
    if (!known) {
      field = infer(name, value[name], depth, isText(name));
      const problem = field && columnNameProblem(name);
      if (problem) throw new BadValueError(name, value[name], `is under a name that no column can have. ${problem}`);
      if (field && fields !== given && findField(fields, name))
        throw new BadValueError(
          name,
          value[name],
          "is under a name that differs from another only in case. Rename one.",
        );
    } else if (known.fields) {
      const nested = grow(known.fields, value[name], depth + 1, () => isText(name));
      if (nested !== known.fields) field = { ...known, fields: nested };
    } else if (known.isInferred && known.type !== "JSON") {
      const inferred = infer(name, value[name], depth, isText(name));
      field = inferred ? commonField(known, inferred) : known;
      // It would be staged as text, and then fail the whole load.
      if (!field)
        throw new BadValueError(
          name,
          value[name],
          `does not fit the ${known.mode} ${known.type} column that earlier rows added.`,
        );
    } else if (known.isUndeclared) checkUnchanged(known, value[name]);
    if (field && field !== known)
      fields = known ? fields.map((each) => (each === known ? field : each)) : [...fields, field];
    if (fields.length - given.length > MAX_ADDED_COLUMNS) break;
  }
  return fields;
}

/** What the formats behind a sink say of its fields. */
export function textFields(sources: SourceNode[]): IsText {
  const tests = sources.flatMap(({ source }) => (source as Partial<FileSource>).format?.isUntypedText ?? []);
  return (field) => tests.some((test) => test(field));
}

function marked(fields: TableField[], declared: TableField[] = []): Column[] {
  return fields.map((field) => {
    const own = findField(declared, field.name);
    if (field.fields) return { ...field, fields: marked(field.fields, own?.fields) };
    return own ? field : { ...field, isUndeclared: true };
  });
}

/** Outside text formats only a date or a time can have come as text, and a number's own writer keeps -0. */
function asStaged(fields: Column[], isText: IsText): Column[] {
  return fields.map((field) => {
    if (field.fields) return { ...field, fields: asStaged(field.fields, () => isText(field.name)) };
    const staysText =
      field.isInferred && !NOT_TEXT.includes(field.type) && (isText(field.name) || field.type !== "FLOAT64");
    return staysText ? { ...field, type: "STRING" } : field;
  });
}

/** An empty cell is no value, and so says nothing of a column's type. */
function withoutEmptyCells(fields: TableField[], row: unknown, isText: IsText): unknown {
  if (!isRecord(row)) return row;
  let kept = row;
  for (const name in row) {
    if (row[name] !== "" || !isText(name)) continue;
    const column: Column | undefined = lookUp(fields, name);
    if (!column || column.isInferred || (column.isUndeclared && column.type !== "STRING"))
      (kept = kept === row ? { ...row } : kept)[name] = null;
  }
  return kept;
}

/** A schema that gains a column for each unknown field of the rows that it encodes. */
export class GrowingSchema {
  #fields: TableField[];
  #write: JsonWriter;
  readonly #isText: IsText;
  readonly #maxColumns: number;

  constructor({ fields }: TableSchema, { declared, isText }: Growth) {
    this.#fields = marked(fields, declared);
    this.#isText = isText;
    this.#write = jsonRowWriter(fields);
    this.#maxColumns = Math.min(countColumns(fields) + MAX_ADDED_COLUMNS, MAX_COLUMNS);
  }

  get schema(): TableSchema {
    const plain = (fields: Column[]): TableField[] =>
      fields.map(({ isInferred, isUndeclared, ...field }) =>
        field.fields ? { ...field, fields: plain(field.fields) } : field,
      );
    return { fields: plain(this.#fields) };
  }

  /** A row that is refused adds no column. */
  readonly write: JsonWriter = (given, out) => {
    const isText = this.#isText;
    const row = withoutEmptyCells(this.#fields, given, isText);
    const fields = grow(this.#fields, row, 0, isText);
    if (fields !== this.#fields && countColumns(fields) > this.#maxColumns)
      throw new BadValueError("(row)", row, "has too many new fields. Keep them with unknownFields: { into: column }.");
    const write = fields === this.#fields ? this.#write : jsonRowWriter(asStaged(fields, isText));
    const start = out.length;
    try {
      write(row, out);
    } catch {
      // Unknown fields that hold nothing have got no column, and nothing is lost with them.
      out.length = start;
      write(split(fields, row, (value) => infer("", value, 0, false) === undefined).kept, out);
    }
    this.#fields = fields;
    this.#write = write;
  };
}
