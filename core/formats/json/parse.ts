import { LosslessNumber, parse as parseLosslessly } from "lossless-json";
import { messageOf, WeirflowError } from "../../base/errors.ts";
import { badRow } from "../bad-input.ts";
import { MAX_DEPTH, TOO_DEEP } from "../limits.ts";
import { parseKeepingAll, refuseRepeatedKey } from "./repeated-keys.ts";

/** A decimal with more digits than a `number` keeps, for a reader that knows the column's type. */
export { LosslessNumber as LongDecimal };

const LONG_EXPONENT = /[eE][+-]?\d{3,}\s*(?:[,}\]]|$)/m;
/** Any run of this many digits may be changed by a double. */
const RISKY_DIGITS = 16;
const RISKY_NUMBERS = /(?:^|[:,[])\s*(-?\d[\d.]{15,}(?:[eE][+-]?\d+)?|-?[\d.]+[eE][+-]?\d{3,})/g;

const isDigitOrPoint = (code: number): boolean => (code >= 48 && code <= 57) || code === 46;

/** Whether `JSON.parse` could change a number in this text. It looks at few characters, so ask it of many lines at once. */
export function mayLoseDigits(text: string): boolean {
  for (let at = RISKY_DIGITS - 1; at < text.length;) {
    let run = 0;
    while (run < RISKY_DIGITS && isDigitOrPoint(text.charCodeAt(at - run))) run++;
    if (run === RISKY_DIGITS) return true;
    at += RISKY_DIGITS - run;
  }
  return LONG_EXPONENT.test(text);
}

const significantDigits = (text: string): string => text.replace(/[eE].*|\D/g, "").replace(/^0+|0+$/g, "");

/** Whether a double prints as the digits that it was read from. */
export function survivesAsDouble(text: string): boolean {
  const value = Number(text);
  if (!Number.isInteger(value) && `${value}` === text) return true;
  if (/^-?\d+$/.test(text)) return Number.isSafeInteger(value);
  return Number.isFinite(value) && significantDigits(String(value)) === significantDigits(text);
}

/** Whether this is a double printed in full, as C's `%.17g` gives 0.10000000000000001 for 0.1. */
function isPrintedDouble(text: string): boolean {
  const digits = significantDigits(text);
  return digits.length <= 17 && digits !== "" && significantDigits(Number(text).toPrecision(digits.length)) === digits;
}

function losesDigits(text: string): boolean {
  RISKY_NUMBERS.lastIndex = 0;
  for (let match; (match = RISKY_NUMBERS.exec(text));) if (!survivesAsDouble(match[1])) return true;
  return false;
}

function exactNumber(text: string, keepsDecimals: boolean): unknown {
  if (survivesAsDouble(text)) return Number(text);
  if (/^-?\d{1,1000}$/.test(text)) return BigInt(text);
  if (keepsDecimals) return new LosslessNumber(text);
  return isPrintedDouble(text) ? Number(text) : text;
}

function isTooDeep(text: string): boolean {
  let opened = 0;
  for (const bracket of "{[")
    for (let at = text.indexOf(bracket); at >= 0 && opened <= MAX_DEPTH; at = text.indexOf(bracket, at + 1)) opened++;
  if (opened <= MAX_DEPTH) return false;
  let depth = 0;
  let inString = false;
  for (let at = 0; at < text.length && depth <= MAX_DEPTH; at++) {
    const character = text[at];
    if (character === '"') inString = !inString;
    else if (inString) at += character === "\\" ? 1 : 0;
    else if (character === "{" || character === "[") depth++;
    else if (character === "}" || character === "]") depth--;
  }
  return depth > MAX_DEPTH;
}

/**
 * Parses one value, and rounds no number: a whole one beyond 2^53 is a `bigint`, and a decimal that a double cannot hold
 * is a string of its digits, or with `keepsDecimals` a `LongDecimal`.
 */
export function parseJson(text: string, keepsDecimals: boolean, isRisky = true): unknown {
  if (text.length > MAX_DEPTH && isTooDeep(text)) throw badRow(`The row ${TOO_DEEP}`);
  try {
    if (isRisky && mayLoseDigits(text) && losesDigits(text)) {
      const parseNumber = (each: string): unknown => exactNumber(each, keepsDecimals);
      return parseLosslessly(text, null, { parseNumber, onDuplicateKey: refuseRepeatedKey });
    }
    return parseKeepingAll(text);
  } catch (error) {
    if (error instanceof WeirflowError) throw error;
    const hint = "[{,".includes(text.slice(-1))
      ? " If the file is one JSON document, read it with json() (--format json)."
      : "";
    throw badRow(`The row is not valid JSON: ${messageOf(error).replace(/\s+/g, " ")}.${hint}`);
  }
}
