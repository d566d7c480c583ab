import { characterPattern, compile, literal, propertyKey } from "../../base/compile.ts";
import { isPlainObject } from "../../base/values.ts";
import { quickInteger } from "../spelling/numbers.ts";

/** Gives the row, or undefined if the line is not exactly of the kind that it was made for. */
export type FlatRowParser = (line: string) => object | undefined;

const MAX_KEYS = 40;
const MAX_PARSERS = 64;
const parsers = new Map<string, FlatRowParser>();

/** Text with no escape, a number that a double holds exactly as written, or a word. */
const VALUE = String.raw`(?:"([^"\\\x00-\x1f]*)"|(-?(?:0|[1-9]\d{0,14})(?![.\d])|-?(?:0|[1-9]\d{0,8})\.\d{1,6}|true|false|null))`;

function valueOf(text: string): unknown {
  const first = text.charCodeAt(0);
  if (first > 57) return first === 110 ? null : first === 116;
  const whole = quickInteger(text);
  // Zero is left to Number, which keeps its sign.
  return whole || Number(text);
}

/**
 * A parser for lines like `line`, if that is a flat object. Most files have the same keys in the same order on every
 * line, and one pattern reads those in half the time of `JSON.parse` and the checks that it needs.
 */
export function flatRowParser(line: string): FlatRowParser | undefined {
  let row: unknown;
  try {
    row = JSON.parse(line);
  } catch {
    return undefined;
  }
  const keys = isPlainObject(row) ? Object.keys(row) : [];
  if (keys.length === 0 || keys.length > MAX_KEYS) return undefined;
  const members = keys.map((key) => `${literal(key).replace(/[^\w"]/g, characterPattern)}: ?${VALUE}`);
  const source = `^\\{${members.join(", ?")}\\}$`;
  let parser = parsers.get(source);
  if (!parser && parsers.size < MAX_PARSERS) {
    const properties = keys.map((key, i) => `${propertyKey(key)}: match[${2 * i + 1}] ?? valueOf(match[${2 * i + 2}])`);
    const code = `(line) => { const match = pattern.exec(line); return match === null ? undefined : { ${properties.join()} }; }`;
    parsers.set(source, (parser = compile<FlatRowParser>(code, { pattern: new RegExp(source), valueOf })));
  }
  return parser?.(line) ? parser : undefined;
}
