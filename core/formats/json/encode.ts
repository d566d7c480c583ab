import { compile, compileSteps, literal } from "../../base/compile.ts";
import { preview } from "../../base/errors.ts";
import { addingCode, ByteBuffer, objectCode } from "../byte-buffer.ts";
import { badRow } from "../bad-input.ts";
import { MAX_DEPTH, TOO_DEEP } from "../limits.ts";
import { LongDecimal } from "./parse.ts";
import { writeNumber, writeString } from "./encode-scalars.ts";

type Fields = Record<string, unknown>;

/** Writes an object if it has exactly some keys, in their order, and otherwise gives false. */
type ShapeWriter = (value: Fields, out: ByteBuffer, depth: number) => boolean;

const MAX_SHAPES = 256;
const MAX_SHAPES_PER_KEY = 8;
const MAX_SHAPE_KEYS = 500;

const shapesByFirstKey = new Map<string, ShapeWriter[]>();
const lastShapeAtDepth: (ShapeWriter | undefined)[] = [];
let shapeCount = 0;

/**
 * JSON that keeps what `JSON.stringify` loses or refuses: a bigint is its digits, bytes are base64, NaN and the
 * infinities are strings, and a Map, a Set or any other iterable is its contents. It throws for what has no JSON form.
 */
function writeJson(value: unknown, out: ByteBuffer, depth = 0): void {
  if (typeof value === "string") return writeString(value, out);
  if (typeof value === "number") return writeNumber(value, out);
  if (typeof value === "boolean") return out.addAscii(value ? "true" : "false");
  if (value === null || value === undefined) return out.addAscii("null");
  if (typeof value === "bigint") return out.addAscii(`${value}`);
  if (typeof value !== "object") throw noJsonForm(value);
  if (depth >= MAX_DEPTH) throw badRow(`The row holds itself, or ${TOO_DEEP}`);
  if (Array.isArray(value)) return writeItems(value, out, depth + 1);
  if (isBareRecord(value)) return writeFields(value, out, depth + 1);
  writeInstance(value, out, depth + 1);
}

export function writeJsonLine(row: unknown, out: ByteBuffer): void {
  // Most rows are records, and those need none of the code for other values.
  if (isBareRecord(row)) writeFields(row, out, 1);
  else writeJson(row, out);
  out.addByte(10);
}

export function encodeJson(value: unknown): string {
  const out = new ByteBuffer();
  writeJson(value, out);
  return out.bytes.toString("utf8", 0, out.length);
}

function isBareRecord(value: unknown): value is Fields {
  if (typeof value !== "object" || value === null) return false;
  return value.constructor === Object && !(Symbol.iterator in value) && !("toJSON" in value);
}

function noJsonForm(value: unknown): Error {
  return badRow(`${preview(value)} has no form in JSON. Map it to a plain value first.`);
}

function writeItems(items: Iterable<unknown>, out: ByteBuffer, depth: number): void {
  let before = "[";
  for (const item of items) {
    out.addAscii(before);
    writeJson(item, out, depth);
    before = ",";
  }
  out.addAscii(before === "," ? "]" : "[]");
}

function writeEntries(entries: Iterable<[string, unknown]>, out: ByteBuffer, depth: number): void {
  let before = "{";
  for (const [key, value] of entries) {
    if (value === undefined) continue;
    out.addAscii(before);
    writeString(key, out);
    out.addAscii(":");
    writeJson(value, out, depth);
    before = ",";
  }
  out.addAscii(before === "," ? "}" : "{}");
}

function writeInstance(value: object, out: ByteBuffer, depth: number): void {
  if (value instanceof Uint8Array)
    return out.addText(`"${Buffer.from(value.buffer, value.byteOffset, value.length).toString("base64")}"`);
  if (value instanceof Date && Number.isNaN(value.getTime())) throw noJsonForm(value);
  if (value instanceof LongDecimal) return out.addAscii(value.value);
  const { toJSON } = value as { toJSON?: unknown };
  if (typeof toJSON === "function") return writeJson(toJSON.call(value), out, depth);
  if (value instanceof Map && [...value.keys()].every((key) => typeof key === "string"))
    return writeEntries(value as Map<string, unknown>, out, depth);
  if (Symbol.iterator in value) return writeItems(value as Iterable<unknown>, out, depth);
  const entries = Object.entries(value);
  if (value instanceof Error || (entries.length === 0 && Object.getPrototypeOf(value) !== null))
    throw noJsonForm(value);
  writeEntries(entries, out, depth);
}

function writeFields(value: Fields, out: ByteBuffer, depth: number): void {
  if (lastShapeAtDepth[depth]?.(value, out, depth)) return;
  const keys = Object.keys(value);
  const shapes = shapesByFirstKey.get(keys[0]) ?? [];
  if ((lastShapeAtDepth[depth] = shapes.find((write) => write(value, out, depth)))) return;
  const hasRoom = shapeCount < MAX_SHAPES && shapes.length < MAX_SHAPES_PER_KEY && keys.length <= MAX_SHAPE_KEYS;
  if (hasRoom && keys.length > 0) {
    shapesByFirstKey.set(keys[0], [...shapes, compileShape(keys)]);
    shapeCount++;
  }
  writeEntries(Object.entries(value), out, depth);
}

function compileShape(keys: string[]): ShapeWriter {
  const writes = keys.map(
    (key) => `{
      const value = row[${literal(key)}];
      if (value !== undefined) {
        ${addingCode(`,${literal(key)}:`)}
        if (typeof value === "string") writeString(value, out);
        else if (typeof value === "number") writeNumber(value, out);
        else if (value === true) ${addingCode("true")}
        else if (value === false) ${addingCode("false")}
        else if (value === null) ${addingCode("null")}
        else writeJson(value, out, depth);
      }
    }`,
  );
  return compile(
    `(row, out, depth) => {
      let count = 0;
      for (const key in row) if (key !== keys[count++]) return false;
      if (count !== ${keys.length}) return false;
      ${objectCode("writeMembers(row, out, depth);")}
      return true;
    }`,
    { keys, writeMembers: compileSteps("row, out, depth", writes, { writeString, writeNumber, writeJson }) },
  );
}
