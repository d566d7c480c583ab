import { compile, literal } from "../base/compile.ts";
import type { TableField } from "../ports/warehouse.ts";
import { jsonText } from "./json-values.ts";
import { fieldReader, isRecord, rowReader } from "./values.ts";

/** Checks a value and gives it as JSON, or throws a `BadValueError`. */
export type Encoder = (value: unknown) => string;

/** A column that was inferred. Its values are staged as text, so that its type can still widen. */
export type InferredField = TableField & { isInferred?: true };

const READING = { wideIntegers: true };
/** Up to this length a loop finds characters to escape sooner than a regular expression does. */
const SHORT_TEXT = 24;
// eslint-disable-next-line no-control-regex
const NEEDS_ESCAPE = /["\\\x00-\x1f\ud800-\udfff]/;

function isPlainText(text: unknown): boolean {
  if (typeof text !== "string") return false;
  if (text.length > SHORT_TEXT) return !NEEDS_ESCAPE.test(text);
  for (let i = 0; i < text.length; i++) {
    const code = text.charCodeAt(i);
    if (code < 0x20 || code === 0x22 || code === 0x5c || code >= 0xd800) return false;
  }
  return true;
}

/** The row check and the line of a JSON load file in one function, compiled for these columns. */
export function jsonRowEncoder(fields: TableField[]): Encoder {
  return recordEncoder(fields, "", "\n");
}

function recordEncoder(fields: TableField[], path: string, end: string): Encoder {
  // BigQuery stores an explicit null in a JSON column as JSON's null, so there the key is left out.
  const isOmittedIfNull = ({ type, mode }: TableField): boolean => type === "JSON" && mode === "NULLABLE";
  const startsWithComma = fields.length === 0 || isOmittedIfNull(fields[0]);
  const reads = fields.map(({ name }, i) => {
    const own = name in Object.prototype ? `!Object.hasOwn(row, ${literal(name)}) ? undefined : ` : "";
    return `const v${i} = ${own}row[${literal(name)}]; if (v${i} !== undefined) known++;`;
  });
  const writes = fields.map((field, i) => {
    const key = `${i === 0 && !startsWithComma ? "{" : ","}${JSON.stringify(field.name)}:`;
    const general = `${literal(key)} + encoders[${i}](v${i})`;
    if (isOmittedIfNull(field)) return `if (v${i} !== null && v${i} !== undefined) text += ${general};`;
    const quick = quickPath(field, `v${i}`, key);
    return `text += ${quick ? `${quick} : ` : ""}${general};`;
  });
  const encoders = fields.map((field) => fieldEncoder(field, path ? `${path}.${field.name}` : field.name));
  const tidy = path ? fieldReader({ name: path, type: "RECORD", mode: "REQUIRED", fields }, path, READING) : rowReader(fields, READING);
  // A row with any key but a column's exact name is first tidied, or refused, by the general reader.
  return compile<Encoder>(
    `function encode(row, isTidy) {
      if (typeof row !== "object" || row === null) return encode(tidy(row), true);
      let known = 0, keys = 0;
      ${reads.join("\n")}
      for (const key in row) keys++;
      if (isTidy !== true && (keys !== known || (keys === 0 && !isRecord(row)))) return encode(tidy(row), true);
      let text = "";
      ${writes.join("\n")}
      return ${startsWithComma ? `"{" + text.slice(1)` : "text"} + ${literal(`}${end}`)};
    }`,
    { encoders, tidy, isPlainText, isRecord },
  );
}

/** `condition ? text` for a value that is already in its column's own form. */
function quickPath(field: InferredField, value: string, key: string): string | undefined {
  if (field.mode === "REPEATED" || field.isInferred || "maxLength" in field) return undefined;
  switch (field.type) {
    case "STRING":
      return `isPlainText(${value}) ? ${literal(`${key}"`)} + ${value} + '"'`;
    case "INT64":
      return `Number.isSafeInteger(${value}) ? ${literal(key)} + ${value}`;
    case "FLOAT64":
      return `Number.isFinite(${value}) && ${value} !== 0 ? ${literal(key)} + ${value}`;
    case "BOOL":
      return `${value} === true ? ${literal(`${key}true`)} : ${value} === false ? ${literal(`${key}false`)}`;
    default:
      return undefined;
  }
}

function fieldEncoder(field: TableField, path: string): Encoder {
  const encode = field.type === "RECORD" ? recordEncoder(field.fields ?? [], path, "") : scalarEncoder(field, path);
  const read = fieldReader(field, path, READING);
  if (field.mode !== "REPEATED") return (value) => (value === null || value === undefined ? String(read(value)) : encode(value));
  return (value) => {
    const isPlain = Array.isArray(value) && !value.includes(null) && !value.includes(undefined);
    const items = (isPlain ? value : read(value)) as unknown[];
    let text = "[";
    for (let i = 0; i < items.length; i++) text += i === 0 ? encode(items[i]) : `,${encode(items[i])}`;
    return `${text}]`;
  };
}

function scalarEncoder(field: InferredField, path: string): Encoder {
  const read = fieldReader({ ...field, mode: "REQUIRED" }, path, READING) as (value: unknown) => string | number | bigint;
  const quoted: Encoder = (value) => `"${read(value)}"`;
  switch (field.type) {
    case "STRING":
    case "GEOGRAPHY":
      return (value) => JSON.stringify(read(value));
    case "JSON":
      return (value) => jsonText(value) ?? String(read(value));
    case "BYTES":
      return (value) => `"${Buffer.from(read(value) as unknown as Uint8Array).toString("base64")}"`;
    case "BOOL":
      return field.isInferred ? quoted : (value) => String(read(value));
    case "INT64":
    case "FLOAT64":
      // As JSON numbers, long integers would be rounded, -0 would lose its sign, and NaN cannot be written at all.
      return (value) => {
        const number = read(value);
        if (Object.is(number, -0)) return '"-0"';
        return Number.isFinite(number) && !field.isInferred ? String(number) : `"${number}"`;
      };
    default:
      return quoted;
  }
}
