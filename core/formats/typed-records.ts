import { compile, literal, propertyKey } from "../base/compile.ts";
import { BadValueError, preview } from "../base/errors.ts";
import { getOrCreate, isPlainObject } from "../base/values.ts";
import { parseSchema, type SchemaInput } from "../bigquery/schema/schema.ts";
import { valueReader } from "../bigquery/rows/values.ts";
import type { TableField } from "../ports/warehouse.ts";
import { encodeJson } from "./json/encode.ts";
import type { RowOutput } from "./format.ts";
import { LongDecimal, parseJson } from "./json/parse.ts";
import { badRow } from "./bad-input.ts";
import { MAX_COLUMNS, TOO_WIDE } from "./limits.ts";
import { matchNames } from "./names.ts";
import { A_FLAG, ANYTHING, type OptionRules } from "../base/option-rules.ts";
import { NO_CONVENTIONS, SPELLING_RULES, type SpellingOptions } from "./spelling/options.ts";
import { textReader } from "./spelling/text-values.ts";

/** The options of every format that can give typed rows. */
export interface RecordOptions<S extends SchemaInput | undefined = SchemaInput | undefined> extends SpellingOptions {
  /** The columns and their types. Names match whatever their case, order, spaces and punctuation. Default: none. */
  schema?: S;
  /** Whether to drop fields that the schema lacks. Default: false, and they stay in the row for the sink to judge. */
  ignoreUnknownValues?: boolean;
}

export const RECORD_RULES: OptionRules<RecordOptions> = {
  schema: ANYTHING,
  ignoreUnknownValues: A_FLAG,
  ...SPELLING_RULES,
};

type Fields = Record<string, unknown>;
type Reader = (value: unknown) => unknown;

const MAX_SHAPES = 64;

export function fieldsOf({ schema }: RecordOptions): TableField[] | undefined {
  return schema === undefined ? undefined : parseSchema(schema).fields;
}

export function isUntypedIn(options: RecordOptions): (field: string) => boolean {
  const typed = new Set(fieldsOf(options)?.map(({ name }) => name));
  return (field) => !typed.has(field);
}

/** Passes on parsed records, typed if there is a schema. One that does not fit is rejected as JSON. */
export class TypedRecords<T> {
  readonly #keepsDecimals: boolean;
  readonly #typed: Reader;

  constructor(options: RecordOptions, keepsDecimals = options.schema !== undefined) {
    this.#keepsDecimals = keepsDecimals;
    this.#typed = typedRow(options);
  }

  readonly reread = (json: string): T => this.#typed(parseJson(json, this.#keepsDecimals)) as T;

  emit(record: unknown, line: number, output: RowOutput<T, never>, raw?: string): void {
    let row: T;
    try {
      row = this.#typed(record) as T;
    } catch (error) {
      return output.reject({ error, line, raw: raw ?? encodeJson(record) });
    }
    output.row(row, line);
  }

  /** `isRisky` is what `mayLoseDigits` says of any text that holds `json`. */
  emitJson(json: string, line: number, isRisky: boolean, output: RowOutput<T, never>): void {
    let row: T;
    try {
      row = this.#typed(parseJson(json, this.#keepsDecimals, isRisky)) as T;
    } catch (error) {
      return output.reject({ error, line, raw: json });
    }
    output.row(row, line);
  }
}

/** Turns a parsed record into a typed row, or throws. With no schema it gives the record as it is. */
function typedRow(options: RecordOptions): Reader {
  const fields = fieldsOf(options);
  if (!fields) return (value) => value;
  const read = typedRecord(fields, options, "");
  return (value) => {
    if (isPlainObject(value)) return read(value);
    throw badRow(`The row is ${preview(value)}, and the schema needs an object.`);
  };
}

export function fieldReader(field: TableField, options: RecordOptions, path = ""): Reader {
  const name = path + field.name;
  const check = valueReader({ ...field, name });
  if (field.mode === "REPEATED") {
    const read = fieldReader({ ...field, mode: "REQUIRED" }, options, path);
    const readItem: Reader = (item) => {
      if (item !== null || field.type === "JSON") return read(item);
      throw new BadValueError(name, item, "is in a list, which BigQuery cannot hold. Make the column JSON.");
    };
    // XML cannot tell one item from a list of one.
    return (value) =>
      Array.isArray(value) ? value.map(readItem) : value === null || value === undefined ? [] : [readItem(value)];
  }
  if (field.fields) {
    const read = typedRecord(field.fields, options, `${name}.`);
    return (value) => (isPlainObject(value) ? read(value) : check(value === "" ? null : value));
  }
  if (field.type === "JSON") return check;
  const readText = textReader({ ...field, name }, options);
  return (value) => (typeof value === "string" ? readText(value, NO_CONVENTIONS) : check(value));
}

/** Compiles a function for each set of keys that it meets, up to a limit. */
function typedRecord(fields: TableField[], options: RecordOptions, path: string): (record: Fields) => Fields {
  const readers = fields.map((field) => fieldReader(field, options, path));
  const columns = fields.map(({ name }) => name);
  const known = new Set(columns);
  const compileFor = (keys: string[]): ((record: Fields) => Fields) => {
    if (keys.length > MAX_COLUMNS) throw badRow(`The row ${TOO_WIDE}`);
    const matches = matchNames(keys, columns);
    const keyOf = new Map(matches.map(({ column }, i) => [column, keys[i]]));
    const properties = columns.map((name, column) => {
      const key = keyOf.get(column);
      return `${propertyKey(name)}: readers[${column}](${key === undefined ? "null" : `record[${literal(key)}]`})`;
    });
    matches.forEach(({ name, column }, i) => {
      if (column === undefined && !options.ignoreUnknownValues)
        properties.push(`${propertyKey(name)}: untyped(record[${literal(keys[i])}])`);
    });
    return compile(`(record) => ({ ${properties.join(",\n")} })`, { readers, untyped });
  };

  // Records that use only the schema's own names, whichever of them, share one function.
  const inherits = columns.some((name) => name in Object.prototype);
  const readExact = compileFor(columns);
  const byKeys = new Map<string, (record: Fields) => Fields>();
  return (record) => {
    let isExact = !inherits;
    let count = 0;
    for (const key in record) if (key !== columns[count++] && !known.has(key)) isExact = false;
    if (isExact) return readExact(record);
    const keys = Object.keys(record);
    if (byKeys.size > MAX_SHAPES) byKeys.clear();
    return getOrCreate(byKeys, JSON.stringify(keys), () => compileFor(keys))(record);
  };
}

/** A field that has no column keeps its long decimals as strings. */
function untyped(value: unknown): unknown {
  if (value instanceof LongDecimal) return value.value;
  if (Array.isArray(value)) return value.map(untyped);
  return isPlainObject(value)
    ? Object.fromEntries(Object.entries(value).map(([key, item]) => [key, untyped(item)]))
    : value;
}
