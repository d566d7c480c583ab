// JSON with every number spelt as it was written, such as `1.0`, which an INT64 refuses. The pipelines' own parser keeps
// only a number's value. Numbers stay primitives that no object in a row can be mistaken for.
import { invalid } from "./names.ts";

const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?(?:0|[1-9]\d*)(?:\.\d+)?(?:[eE][+-]?\d+)?/g;
/** A value that starts like a number whose spelling a double might not give back. */
const UNUSUAL_NUMBER = /(?:^|[:,[])\s*(?:-0\b|-?(?:[\d.]{16}|[\d.]+[eE]|\d+\.\d*0\b|0\.0{6}))/;
/** Half of a surrogate pair, which no valid text holds. */
const NUMBER_MARK = "\udfff#";
const MARKED_NUMBER = /"\\udfff#([\d.eE+-]+)"/g;

/** A number that a double would respell comes as a marked string. Read it with `numberText`. */
export function parseExactly(text: string): unknown {
  const mark = (token: string): string =>
    token.startsWith('"') || String(Number(token)) === token ? token : `"${NUMBER_MARK}${token}"`;
  try {
    return JSON.parse(UNUSUAL_NUMBER.test(text) ? text.replace(STRING_OR_NUMBER, mark) : text);
  } catch (error) {
    throw invalid(`Failed to parse JSON: ${(error as Error).message}`);
  }
}

export function stringifyExactly(value: unknown): string {
  return JSON.stringify(value).replace(MARKED_NUMBER, "$1");
}

/** Undefined if the value is no number. */
export function numberText(value: unknown): string | undefined {
  if (typeof value === "number") return Object.is(value, -0) ? "-0" : String(value);
  return typeof value === "string" && value.startsWith(NUMBER_MARK) ? value.slice(NUMBER_MARK.length) : undefined;
}
