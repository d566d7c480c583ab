import { invalidPipeline, preview } from "../../base/errors.ts";
import { type TableField, type TableSchema, TYPE_ALIASES } from "../../ports/warehouse.ts";

export type { RowOf } from "./row-types.ts";

/** A column in BigQuery's JSON form. Other properties, such as `policyTags`, go to BigQuery as they are. */
export interface FieldInput {
  /** Unique within its record, ignoring case. */
  readonly name: string;
  /** Any of BigQuery's names for a type, such as `INT64` or `RECORD`. */
  readonly type: string;
  /** `NULLABLE` (the default), `REQUIRED` or `REPEATED`. */
  readonly mode?: string;
  /** Up to 1,024 characters. By default none. */
  readonly description?: string;
  /** A RECORD's own columns. */
  readonly fields?: readonly FieldInput[];
  /** The most characters in a STRING, or bytes in BYTES. By default no limit. */
  readonly maxLength?: string;
  /** The most digits in a NUMERIC or BIGNUMERIC. By default the type's own. */
  readonly precision?: string;
  /** How many of those follow the point. Default 0 with a `precision`. */
  readonly scale?: string;
}

/** `name:TYPE` or `name:TYPE:MODE` joined by commas, or BigQuery's JSON form, as an object or as text. */
export type SchemaInput = string | { readonly fields: readonly FieldInput[] } | readonly FieldInput[];

export const MAX_COLUMNS = 10_000;
export const MAX_RECORD_DEPTH = 15;

// prettier-ignore
const TYPES = [
  "STRING", "INT64", "BIGINT", "FLOAT64", "NUMERIC", "BIGNUMERIC", "BOOL", "BYTES",
  "DATE", "TIME", "DATETIME", "TIMESTAMP", "GEOGRAPHY", "JSON", "RECORD",
];
/** SQL has more names for INT64 than the API has. */
const ALIASES = new Map([
  ...TYPE_ALIASES,
  ...["INT", "SMALLINT", "TINYINT", "BYTEINT"].map((alias) => [alias, "INT64"] as const),
]);
const MODES = ["NULLABLE", "REQUIRED", "REPEATED"];

const FLEXIBLE_NAME = /^[\p{L}\p{N}\p{Pc}\p{Pd}\p{M}&%=+:'<>#| ]+$/u;
const RESERVED_PREFIX =
  /^(?:_TABLE_|_FILE_|_PARTITION|_ROW_TIMESTAMP|__ROOT__|_COLIDENTIFIER|_CHANGE_(?:SEQUENCE_NUMBER|TYPE|TIMESTAMP))/i;
const MAX_NAME_LENGTH = 300;
const MAX_DESCRIPTION_LENGTH = 1024;

/** Why BigQuery would refuse a column's name, or undefined if it takes it. */
export function columnNameProblem(name: string): string | undefined {
  if (!FLEXIBLE_NAME.test(name)) return "Use letters, digits and underscores.";
  if (name.length > MAX_NAME_LENGTH) return `Use at most ${MAX_NAME_LENGTH} characters.`;
  const reserved = RESERVED_PREFIX.exec(name);
  return reserved ? `BigQuery keeps names that start with ${reserved[0]} for itself.` : undefined;
}

/** The one name that weirflow uses for a type that BigQuery knows by several. BIGINT stays as it is. */
export function standardType(type: string): string {
  const name = type.trim().toUpperCase();
  return ALIASES.get(name) ?? name;
}

/** Checks a schema, and gives it with upper-case standard type names and every mode filled in. */
export function parseSchema(input: SchemaInput): TableSchema {
  const given: unknown = typeof input === "string" ? readText(input) : input;
  const fields = Array.isArray(given) ? given : (given as { fields?: unknown } | null | undefined)?.fields;
  const schema = { fields: parseFields(fields, "", 0) };
  if (countColumns(schema.fields) > MAX_COLUMNS) throw refuse("it has over 10,000 columns, which is BigQuery's limit.");
  return schema;
}

/** A parsed schema as BigQuery takes it. */
export function schemaForBigQuery({ fields }: TableSchema): TableSchema {
  return {
    fields: fields.map((field) => ({
      ...field,
      type: field.type === "BIGINT" ? "INT64" : field.type,
      ...(field.fields && schemaForBigQuery({ fields: field.fields })),
    })),
  };
}

/** BigQuery's column names ignore case. */
export function findField(fields: readonly TableField[], name: string): TableField | undefined {
  const wanted = name.toLowerCase();
  return fields.find((field) => field.name.toLowerCase() === wanted);
}

export function countColumns(fields: readonly TableField[]): number {
  return fields.reduce((count, field) => count + 1 + countColumns(field.fields ?? []), 0);
}

function refuse(problem: string): Error {
  return invalidPipeline(`Bad schema: ${problem}`);
}

function readText(text: string): unknown {
  if (/^\s*[[{]/.test(text)) {
    try {
      return JSON.parse(text);
    } catch {
      throw refuse(`${preview(text)} is not valid JSON. Write it like [{"name": "id", "type": "INT64"}].`);
    }
  }
  const columns = text.split(",").filter((column) => column.trim() !== "");
  return columns.map((column) => {
    const [name, type, mode, ...more] = column.split(":").map((part) => part.trim());
    if (!type || more.length > 0)
      throw refuse(`${preview(column.trim())} is not a column. Write it like "id:INT64" or "id:INT64:REQUIRED".`);
    return { name, type, mode };
  });
}

function parseFields(given: unknown, parent: string, depth: number): TableField[] {
  if (!Array.isArray(given) || given.length === 0) {
    throw refuse(
      parent
        ? `the RECORD ${preview(parent)} has no fields. Give them in BigQuery's JSON form, under "fields".`
        : `it has no columns. Write it like "id:INT64,name:STRING".`,
    );
  }
  if (depth > MAX_RECORD_DEPTH) throw refuse(`${preview(parent)} is nested deeper than BigQuery's 15 levels.`);
  const seen = new Set<string>();
  return given.map((item: Partial<FieldInput> | null) => {
    if (typeof item?.name !== "string" || typeof item.type !== "string")
      throw refuse(`${preview(item)} is not a column. Write it like {"name": "id", "type": "INT64"}.`);
    const { name, type: givenType, mode: givenMode, fields, ...rest } = item;
    const path = parent ? `${parent}.${name}` : name;
    const column = preview(path);
    const problem = columnNameProblem(name);
    if (problem) throw refuse(`${column} cannot be a column's name. ${problem}`);
    if (seen.has(name.toLowerCase())) throw refuse(`${column} is there twice (names ignore case). Rename one.`);
    seen.add(name.toLowerCase());
    const type = standardType(givenType);
    if (!TYPES.includes(type))
      throw refuse(`column ${column} has the type ${preview(givenType)}. Use one of ${TYPES.join(", ")}.`);
    const mode = String(givenMode || "NULLABLE").toUpperCase();
    if (!MODES.includes(mode))
      throw refuse(`column ${column} has the mode ${preview(givenMode)}. Use one of ${MODES.join(", ")}.`);
    if ((rest.description?.length ?? 0) > MAX_DESCRIPTION_LENGTH)
      throw refuse(`the description of ${column} is too long. Use at most 1,024 characters.`);
    if (type !== "RECORD" && fields?.length) throw refuse(`column ${column} has fields. Make its type RECORD.`);
    const field = { name, type, mode, ...rest } as TableField;
    return type === "RECORD" ? { ...field, fields: parseFields(fields, path, depth + 1) } : field;
  });
}
