import { compile, literal } from "../../base/compile.ts";
import { preview } from "../../base/errors.ts";
import { badRow, MAX_DEPTH, TOO_DEEP } from "../limits.ts";
import { LongDecimal } from "./parse.ts";

type Fields = Record<string, unknown>;

/** An encoder for objects that have exactly these keys, in this order. */
interface Shape {
  keys: string[];
  encode(value: Fields, depth: number): string;
}

const MAX_SHAPES = 256;
const MAX_SHAPES_PER_KEY = 8;
const MAX_SHAPE_KEYS = 500;
const SHORT_TEXT = 48;
// eslint-disable-next-line no-control-regex
const NEEDS_ESCAPE = /["\\\u0000-\u001f\ud800-\udfff]/;

const shapesByFirstKey = new Map<string, Shape[]>();
let shapeCount = 0;

function isPlainText(text: string): boolean {
  if (text.length > SHORT_TEXT) return !NEEDS_ESCAPE.test(text);
  for (let i = 0; i < text.length; i++) {
    const code = text.charCodeAt(i);
    if (code < 32 || code === 34 || code === 92 || code >= 0xd800) return false;
  }
  return true;
}

/**
 * JSON that keeps what `JSON.stringify` loses or refuses: a bigint is its digits, bytes are base64, NaN and the
 * infinities are strings, and a Map, a Set or any other iterable is its contents. It throws for what has no JSON form.
 */
export function encodeJson(value: unknown, depth = 0): string {
  if (typeof value === "string") return isPlainText(value) ? `"${value}"` : JSON.stringify(value);
  if (typeof value === "number")
    return Number.isFinite(value) ? (Object.is(value, -0) ? "-0" : `${value}`) : `"${value}"`;
  if (typeof value === "boolean") return value ? "true" : "false";
  if (value === null || value === undefined) return "null";
  if (typeof value === "bigint") return `${value}`;
  if (typeof value !== "object") throw noJsonForm(value);
  if (depth >= MAX_DEPTH) throw badRow(`The row holds itself, or ${TOO_DEEP}`);
  if (Array.isArray(value)) return encodeItems(value, depth + 1);
  if (value.constructor === Object && !(Symbol.iterator in value) && !("toJSON" in value))
    return encodeFields(value as Fields, depth + 1);
  return encodeInstance(value, depth + 1);
}

function noJsonForm(value: unknown): Error {
  return badRow(`${preview(value)} has no form in JSON. Map it to a plain value first.`);
}

function encodeItems(items: Iterable<unknown>, depth: number): string {
  let text = "";
  for (const item of items) text += text === "" ? encodeJson(item, depth) : `,${encodeJson(item, depth)}`;
  return `[${text}]`;
}

function encodeInstance(value: object, depth: number): string {
  if (value instanceof Uint8Array)
    return `"${Buffer.from(value.buffer, value.byteOffset, value.length).toString("base64")}"`;
  if (value instanceof Date && Number.isNaN(value.getTime())) throw noJsonForm(value);
  if (value instanceof LongDecimal) return value.value;
  const { toJSON } = value as { toJSON?: unknown };
  if (typeof toJSON === "function") return encodeJson(toJSON.call(value), depth);
  if (value instanceof Map && [...value.keys()].every((key) => typeof key === "string"))
    return encodeEntries(value as Map<string, unknown>, depth);
  if (Symbol.iterator in value) return encodeItems(value as Iterable<unknown>, depth);
  const entries = Object.entries(value);
  if (value instanceof Error || (entries.length === 0 && Object.getPrototypeOf(value) !== null))
    throw noJsonForm(value);
  return encodeEntries(entries, depth);
}

function encodeEntries(entries: Iterable<[string, unknown]>, depth: number): string {
  let text = "";
  for (const [key, value] of entries)
    if (value !== undefined) text += `${text === "" ? "" : ","}${encodeJson(key)}:${encodeJson(value, depth)}`;
  return `{${text}}`;
}

function hasKeys(value: Fields, keys: string[]): boolean {
  let count = 0;
  for (const key in value) if (key !== keys[count++]) return false;
  return count === keys.length;
}

let lastShape: Shape | undefined;

function encodeFields(value: Fields, depth: number): string {
  if (lastShape && hasKeys(value, lastShape.keys)) return lastShape.encode(value, depth);
  const keys = Object.keys(value);
  const shapes = shapesByFirstKey.get(keys[0]) ?? [];
  lastShape = shapes.find((shape) => hasKeys(value, shape.keys));
  if (!lastShape) {
    const isWorthIt = shapeCount < MAX_SHAPES && shapes.length < MAX_SHAPES_PER_KEY && keys.length <= MAX_SHAPE_KEYS;
    if (!isWorthIt || keys.length === 0) return encodeEntries(Object.entries(value), depth);
    lastShape = compileShape(keys, value);
    shapesByFirstKey.set(keys[0], [...shapes, lastShape]);
    shapeCount++;
  }
  return lastShape.encode(value, depth);
}

/**
 * The cost of a row is in how many strings are joined. So where `sample` has a string, its quotes become part of the
 * text on either side, and a row with something else there takes the general way.
 */
function compileShape(keys: string[], sample: Fields): Shape {
  const general = keys.map(
    (key, i) => `${literal(`${i === 0 ? "{" : ","}${literal(key)}:`)} + encodeJson(v${i}, depth)`,
  );
  const quote = keys.map((key) => (typeof sample[key] === "string" ? '"' : ""));
  const quick = keys.map((key, i) => {
    const before = `${i === 0 ? "{" : `${quote[i - 1]},`}${literal(key)}:${quote[i]}`;
    if (quote[i]) return `${literal(before)} + (isPlainText(v${i}) ? v${i} : JSON.stringify(v${i}).slice(1, -1))`;
    return `${literal(before)} + (typeof v${i} === "number" && v${i} - v${i} === 0 && v${i} !== 0 ? v${i} : encodeJson(v${i}, depth))`;
  });
  const likeSample = keys.map((_, i) => (quote[i] ? `typeof v${i} === "string"` : `v${i} !== undefined`));
  const encode = compile<Shape["encode"]>(
    `(row, depth) => {
      const ${keys.map((key, i) => `v${i} = row[${literal(key)}]`).join(", ")};
      if (${likeSample.join(" && ")}) return ${quick.join(" + ")} + ${literal(`${quote.at(-1)}}`)};
      if (${keys.map((_, i) => `v${i} === undefined`).join(" || ")}) return encodeEntries(Object.entries(row), depth);
      return ${general.join(" + ")} + "}";
    }`,
    { encodeJson, encodeEntries, isPlainText },
  );
  return { keys, encode };
}
