import Big from "big.js";
import { BadValueError } from "../../base/errors.ts";
import { readDate, readDatetime, readTime, readTimestamp } from "./civil-time.ts";
import { BIGNUMERIC_SCALE, decimalToUnscaled, NUMERIC_SCALE } from "./decimals.ts";
import { exactNumberText, isWellFormed, jsonText } from "./json-values.ts";
import type { FieldInput } from "../schema/schema.ts";

export type Reader = (value: unknown) => unknown;

export interface ReaderOptions {
  /** Lets an INT64 beyond 2^53 pass as a `bigint`. It is for sinks, and where no static type is promised. */
  wideIntegers?: boolean;
}

type Refuse = (value: unknown, problem: string) => never;

const SHORT_INTEGER = /^-?\d{1,15}$/;
const NUMBER = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d{1,4})?$/;
const NOT_FINITE = /^(?:nan|([+-]?)inf(?:inity)?)$/i;
const BASE64 = /^[A-Za-z0-9+/_-]*={0,2}$/;
const WELL_KNOWN_TEXT =
  /^\s*(?:(?:MULTI)?(?:POINT|LINESTRING|POLYGON)|GEOMETRYCOLLECTION)\s*(?:EMPTY\s*$|\(.*\)\s*$)|^\s*\{.*\}\s*$|^0[01][\da-f]+$/is;

/** The reader of one value that is neither null, a RECORD nor an array. Each takes its own form by the first branch. */
export function scalarReader(field: FieldInput, column: string, options: ReaderOptions): Reader {
  const refuse: Refuse = (value, problem) => {
    throw new BadValueError(column, value, problem);
  };
  switch (field.type) {
    case "STRING":
      return limited(stringReader(refuse), field, refuse);
    case "BYTES":
      return limited(bytesReader(refuse), field, refuse);
    case "INT64":
      return integerReader(refuse, options);
    case "BIGINT":
      return (value) => toInt64(value, refuse);
    case "FLOAT64":
      return floatReader(refuse);
    case "NUMERIC":
    case "BIGNUMERIC":
      return decimalReader(field, refuse);
    case "BOOL":
      return (value) => {
        if (typeof value === "boolean") return value;
        const word = typeof value === "string" && value.toLowerCase();
        return word === "true" || (word !== "false" && refuse(value, "is not a BOOL. Write true or false."));
      };
    case "DATE":
      return (value) =>
        readDate(typeof value === "string" ? value : isoText(value).replace("T00:00:00.000Z", "")) ??
        refuse(value, "is not a DATE. Write a day that exists, like 2026-01-02.");
    case "TIME":
      return (value) =>
        (typeof value === "string" ? readTime(value) : undefined) ??
        refuse(value, "is not a TIME. Write it like 03:04:05 or 03:04:05.000006.");
    case "DATETIME":
      return (value) =>
        readDatetime(typeof value === "string" ? value : isoText(value).slice(0, -1)) ??
        refuse(value, "is not a DATETIME. Write it like 2026-01-02T03:04:05.000006, with no time zone.");
    case "TIMESTAMP":
      return (value) =>
        readTimestamp(typeof value === "string" ? value : isoText(asInstant(value, refuse))) ??
        refuse(value, "is not a TIMESTAMP. Write it like 2026-01-02T03:04:05.000006Z.");
    case "GEOGRAPHY":
      return (value) => {
        const text = typeof value === "string" ? value : jsonText(value);
        const isShape = text !== undefined && WELL_KNOWN_TEXT.test(text);
        return isShape ? text : refuse(value, "is not a GEOGRAPHY. Write WKT, like POINT(4.9 52.4), or GeoJSON.");
      };
    case "JSON":
      return (value) =>
        jsonText(value) === undefined ? refuse(value, "cannot be held as JSON without losing part of it.") : value;
    default:
      return (value) => refuse(value, `is for a column of type ${field.type}, which weirflow cannot write.`);
  }
}

function isoText(value: unknown): string {
  return value instanceof Date && !Number.isNaN(value.getTime()) ? value.toISOString() : "";
}

/** Times in a pipeline are milliseconds, but files often hold seconds, which would all land in early 1970. */
function asInstant(value: unknown, refuse: Refuse): unknown {
  if (typeof value !== "number") return value;
  if (value >= 1e8 && value < 1e10)
    refuse(value, "may be seconds or milliseconds since 1970. Give a Date, or text like 2026-01-02T03:04:05Z.");
  return Number.isInteger(value) ? new Date(value) : value;
}

function toBig(value: unknown): Big | undefined {
  const isNumeric = typeof value === "string" || typeof value === "number" || typeof value === "bigint";
  const text = isNumeric ? String(value) : (exactNumberText(value) ?? "");
  return NUMBER.test(text) ? new Big(text.replace("+", "")) : undefined;
}

const fractionDigits = (number: Big): number => number.c.length - number.e - 1;

function toInt64(value: unknown, refuse: Refuse): bigint {
  let integer: bigint;
  if (typeof value === "bigint") integer = value;
  else if (typeof value === "string" && /^-?\d{1,19}$/.test(value)) integer = BigInt(value);
  else {
    const number = toBig(value);
    if (!number || fractionDigits(number) > 0) return refuse(value, "is not a whole number, as INT64 needs.");
    if (typeof value === "number" && !Number.isSafeInteger(value))
      refuse(value, "is beyond 2^53, where a number has lost digits. Read it as BIGINT, or give a bigint or text.");
    integer = BigInt(number.toFixed());
  }
  return BigInt.asIntN(64, integer) === integer ? integer : refuse(value, "is too large for INT64. Use BIGNUMERIC.");
}

function integerReader(refuse: Refuse, { wideIntegers }: ReaderOptions): Reader {
  return (value) => {
    // Adding 0 turns -0 into 0.
    if (Number.isSafeInteger(value)) return (value as number) + 0;
    if (typeof value === "string" && SHORT_INTEGER.test(value)) return Number(value) + 0;
    const integer = toInt64(value, refuse);
    if (Number.isSafeInteger(Number(integer))) return Number(integer);
    return wideIntegers ? integer : refuse(value, "is beyond 2^53, which a number cannot hold. Use the type BIGINT.");
  };
}

function floatReader(refuse: Refuse): Reader {
  return (value) => {
    if (typeof value === "number") return value;
    const text = typeof value === "string" || typeof value === "bigint" ? String(value) : exactNumberText(value);
    if (text === undefined || !NUMBER.test(text)) {
      const word = NOT_FINITE.exec(text ?? "") ?? refuse(value, "is not a number, as FLOAT64 needs.");
      return Number(`${word[1] ?? "no "}Infinity`);
    }
    const number = Number(text);
    const size = Math.abs(number);
    if (size > 0 && size <= Number.MAX_SAFE_INTEGER) return number;
    if (size === 0 ? /^[^eE]*[1-9]/.test(text) : size === Infinity) refuse(value, "is out of the range of FLOAT64.");
    const isChanged = /^-?\d+$/.test(text) && BigInt(text) !== BigInt(number) && !new Big(number).eq(text);
    return isChanged ? refuse(value, "would be rounded as a FLOAT64. Use BIGINT or BIGNUMERIC.") : number;
  };
}

function decimalReader({ type, precision, scale: givenScale }: FieldInput, refuse: Refuse): Reader {
  const isBig = type === "BIGNUMERIC";
  const scale = precision ? Number(givenScale ?? 0) : isBig ? BIGNUMERIC_SCALE : NUMERIC_SCALE;
  const wholeDigits = precision ? Number(precision) - scale : isBig ? 38 : 29;
  const whole = wholeDigits > 0 ? `(?:0|[1-9]\\d{0,${wholeDigits - 1}})` : "0";
  const plain = new RegExp(`^-?${whole}${scale > 0 ? `(?:\\.\\d{1,${scale}})?` : ""}$`);
  const wider = isBig || precision ? "" : " Use BIGNUMERIC.";
  return (value) => {
    if (typeof value === "string" && plain.test(value)) return value;
    const number = toBig(value) ?? refuse(value, `is not a decimal number, as ${type} needs.`);
    if (fractionDigits(number) > scale)
      refuse(value, `has over ${scale} digits after the point, and would be rounded as ${type}.${wider}`);
    const text = number.toFixed();
    if (plain.test(text)) return text;
    // BIGNUMERIC is a 256-bit integer underneath, so it holds some numbers of 39 whole digits.
    const unscaled = decimalToUnscaled(text, scale);
    const fits = isBig && !precision && BigInt.asIntN(256, unscaled) === unscaled;
    return fits ? text : refuse(value, `is too large for ${type}.${wider}`);
  };
}

function stringReader(refuse: Refuse): Reader {
  return (value) => {
    if (typeof value === "string")
      return isWellFormed(value) ? value : refuse(value, "holds half of a Unicode character, which UTF-8 cannot.");
    if (typeof value === "number" || typeof value === "bigint" || typeof value === "boolean") return String(value);
    return exactNumberText(value) ?? (isoText(value) || refuse(value, "is not a STRING."));
  };
}

function bytesReader(refuse: Refuse): Reader {
  return (value) => {
    if (value instanceof Uint8Array) return value;
    const isBase64 =
      typeof value === "string" &&
      BASE64.test(value) &&
      value.length % 4 !== 1 &&
      !(value.includes("=") && value.length % 4);
    return isBase64
      ? new Uint8Array(Buffer.from(value, "base64"))
      : refuse(value, "is not BYTES. Give a Uint8Array, or text in base64.");
  };
}

/** Holds a STRING to its column's `maxLength` in characters, and BYTES to it in bytes. */
function limited(read: Reader, { maxLength }: FieldInput, refuse: Refuse): Reader {
  if (!maxLength) return read;
  const limit = Number(maxLength);
  return (value) => {
    const result = read(value) as string | Uint8Array;
    const isTooLong = result.length > limit && [...result].length > limit;
    return isTooLong ? refuse(value, `is longer than the column's maxLength of ${limit}.`) : result;
  };
}
