import { compile, compileSteps, literal } from "../../base/compile.ts";
import { getOrCreate } from "../../base/values.ts";
import { addingCode, ByteBuffer, objectCode } from "../../formats/byte-buffer.ts";
import { writeNumber, writeString } from "../../formats/json/encode-scalars.ts";
import type { TableField } from "../../ports/warehouse.ts";
import { jsonText } from "./json-values.ts";
import { fieldReader, isRecord, rowReader } from "./values.ts";

/** Checks a value and adds it to `out` as JSON. If it throws a `BadValueError`, part of the value may be there. */
export type JsonWriter = (value: unknown, out: ByteBuffer) => void;

/** A column that was inferred. Its values are staged as text, so that its type can still widen. */
export type InferredField = TableField & { isInferred?: true };

const READING = { wideIntegers: true };
const [QUOTE, COMMA, OPEN_BRACKET, CLOSE_BRACKET] = [34, 44, 91, 93];
const MAX_CACHED_WRITERS = 200;
const rowWriters = new Map<string, JsonWriter>();

/**
 * The row check and the line of a JSON load file in one function, compiled for these columns. Tables and bundles with
 * the same columns share it, and so what the engine has learnt of it.
 */
export function jsonRowWriter(fields: TableField[]): JsonWriter {
  if (rowWriters.size > MAX_CACHED_WRITERS) rowWriters.clear();
  return getOrCreate(rowWriters, JSON.stringify(fields), () => recordWriter(fields, "", "}\n"));
}

/** The same, for those who want the line as text. */
export function encoderFor(fields: TableField[]): (row: unknown) => string {
  const write = jsonRowWriter(fields);
  const out = new ByteBuffer();
  return (row) => {
    out.length = 0;
    write(row, out);
    return out.bytes.toString("utf8", 0, out.length);
  };
}

function recordWriter(fields: TableField[], path: string, end: string): JsonWriter {
  const writes = fields.map((field, i) => {
    const write = `${addingCode(`,${JSON.stringify(field.name)}:`)} ${quickPath(field)} writers[${i}](value, out);`;
    // BigQuery stores an explicit null in a JSON column as JSON's null, so there the key is left out.
    const isLeftOut = field.type === "JSON" && field.mode === "NULLABLE";
    const own = field.name in Object.prototype ? `!Object.hasOwn(row, ${literal(field.name)}) ? undefined : ` : "";
    return `{ const value = ${own}row[${literal(field.name)}]; ${isLeftOut ? "if (value !== null && value !== undefined)" : ""} { ${write} } }`;
  });
  const writers = fields.map((field) => fieldWriter(field, path ? `${path}.${field.name}` : field.name));
  const tidy = path
    ? fieldReader({ name: path, type: "RECORD", mode: "REQUIRED", fields }, path, READING)
    : rowReader(fields, READING);
  const names = fields.map(({ name }) => name);
  const writeMembers = compileSteps("row, out", writes, { writers, writeNumber, writeString });
  // A row with any key but a column's exact name is first tidied, or refused, by the general reader. Most rows have
  // the keys of the one before, which need not be looked up again.
  return compile<JsonWriter>(
    `function write(row, out, isTidy) {
      if (typeof row !== "object" || row === null) return write(tidy(row), out, true);
      let count = 0;
      for (const key in row) {
        if (key === lastKeys[count++]) continue;
        if (columns.has(key)) lastKeys[count - 1] = key;
        else if (isTidy !== true) return write(tidy(row), out, true);
      }
      if (count === 0 && isTidy !== true && !isRecord(row)) return write(tidy(row), out, true);
      ${objectCode("writeMembers(row, out);", end)}
    }`,
    { tidy, isRecord, writeMembers, columns: new Set(names), lastKeys: names },
  );
}

/** Code, ending in `else`, for a `value` that is already in its column's own form. */
function quickPath(field: InferredField): string {
  if (field.mode === "REPEATED" || field.isInferred || "maxLength" in field) return "";
  switch (field.type) {
    case "STRING":
      return `if (typeof value === "string" && value.isWellFormed()) writeString(value, out); else`;
    case "INT64":
      return `if (Number.isSafeInteger(value)) writeNumber(value + 0, out); else`;
    case "FLOAT64":
      return `if (typeof value === "number" && !Object.is(value, -0)) writeNumber(value, out); else`;
    case "BOOL":
      return `if (value === true) { ${addingCode("true")} } else if (value === false) { ${addingCode("false")} } else`;
    default:
      return "";
  }
}

function fieldWriter(field: TableField, path: string): JsonWriter {
  const write = field.type === "RECORD" ? recordWriter(field.fields ?? [], path, "}") : scalarWriter(field, path);
  const read = fieldReader(field, path, READING);
  if (field.mode !== "REPEATED")
    return (value, out) =>
      value === null || value === undefined ? out.addAscii(String(read(value))) : write(value, out);
  return (value, out) => {
    const isPlain = Array.isArray(value) && !value.includes(null) && !value.includes(undefined);
    const items = (isPlain ? value : read(value)) as unknown[];
    out.addByte(OPEN_BRACKET);
    for (let i = 0; i < items.length; i++) {
      if (i > 0) out.addByte(COMMA);
      write(items[i], out);
    }
    out.addByte(CLOSE_BRACKET);
  };
}

/** For ASCII that needs no escapes. */
function writeQuoted(text: string, out: ByteBuffer): void {
  out.addByte(QUOTE);
  out.addAscii(text);
  out.addByte(QUOTE);
}

function scalarWriter(field: InferredField, path: string): JsonWriter {
  const read = fieldReader({ ...field, mode: "REQUIRED" }, path, READING);
  const quoted: JsonWriter = (value, out) => writeQuoted(String(read(value)), out);
  switch (field.type) {
    case "STRING":
    case "GEOGRAPHY":
      return (value, out) => writeString(read(value) as string, out);
    case "JSON":
      // Where there is no text, the reader says why.
      return (value, out) => out.addText(jsonText(value) ?? String(read(value)));
    case "BYTES":
      return (value, out) => out.addText(`"${Buffer.from(read(value) as Uint8Array).toString("base64")}"`);
    case "BOOL":
      return field.isInferred ? quoted : (value, out) => out.addAscii(String(read(value)));
    case "INT64":
    case "FLOAT64":
      // As JSON numbers, long integers would be rounded and -0 would lose its sign.
      return (value, out) => {
        const number = read(value) as number | bigint;
        if (Object.is(number, -0)) writeQuoted("-0", out);
        else if (typeof number === "bigint" || field.isInferred) writeQuoted(String(number), out);
        else writeNumber(number, out);
      };
    default:
      return quoted;
  }
}
