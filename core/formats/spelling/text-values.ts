import { BadValueError } from "../../base/errors.ts";
import { valueReader } from "../../bigquery/rows/values.ts";
import type { TableField } from "../../ports/warehouse.ts";
import { inOrder, type Moment, parseMoment, provenOrder } from "./dates.ts";
import { plainNumber } from "./numbers.ts";
import type { ConventionsOf, SpellingOptions } from "./options.ts";
import { zoneOffsets } from "./time-zone.ts";

export type TextReader = (text: string, conventionsOf: ConventionsOf) => unknown;

export const NUMBER_TYPES = new Set(["INT64", "BIGINT", "FLOAT64", "NUMERIC", "BIGNUMERIC"]);
export const DATED_TYPES = new Set(["DATE", "DATETIME", "TIMESTAMP"]);

const BOOLEANS = new Map([
  ..."true t yes y on 1 wahr ja vrai oui verdadero sí si".split(" ").map((word) => [word, true] as const),
  ..."false f no n off 0 falsch nein faux non falso".split(" ").map((word) => [word, false] as const),
]);
const LOOKS_NULL = /^(?:null|nil|none|nan|#?n\/?a|\\n|-+)$/i;

/** Reads a column's value from text as people spell it. `valueReader` has the last word on each. */
export function textReader(field: TableField, options: SpellingOptions): TextReader {
  const check = valueReader(field);
  const read = spellingReader(field, options, check);
  const nullValues = new Set(options.nullValues);
  if (field.type === "STRING") return (text) => check(nullValues.has(text) ? null : text);
  return (text, conventionsOf) => {
    if ((text === "" && field.type !== "BYTES") || (nullValues.size > 0 && nullValues.has(text))) return check(null);
    try {
      return read(text, conventionsOf);
    } catch (error) {
      if (!(error instanceof BadValueError)) throw error;
      if (text !== text.trim()) return text.trim() === "" ? check(null) : read(text.trim(), conventionsOf);
      if (LOOKS_NULL.test(text)) error.message += " If it means null, add it to nullValues (--null-value).";
      throw error;
    }
  };
}

function spellingReader(field: TableField, options: SpellingOptions, check: (value: unknown) => unknown): TextReader {
  const { name, type } = field;
  if (type === "BOOL") return (text) => BOOLEANS.get(text.toLowerCase()) ?? check(text);
  if (!NUMBER_TYPES.has(type) && !DATED_TYPES.has(type) && type !== "TIME") return check;

  const respell = NUMBER_TYPES.has(type) ? numberSpeller(field, options) : momentSpeller(field, options);
  const readRespelled: TextReader = (text, conventionsOf) => {
    const plain = respell(text, conventionsOf);
    try {
      return check(plain);
    } catch (error) {
      if (plain === text || !(error instanceof BadValueError)) throw error;
      throw new BadValueError(
        name,
        text,
        `was read as ${error.message.replace(/^column ".*?": (".*?")/, "$1, which")}`,
      );
    }
  };
  if (!DATED_TYPES.has(type)) return readRespelled;

  // ISO 8601 goes straight to the check. An error is slow, so one refusal ends that for values of the same length.
  const mayLackZone = type === "TIMESTAMP" && options.timeZone !== undefined;
  let refusedLength = 0;
  return (text, conventionsOf) => {
    if (text[4] === "-" && text.length !== refusedLength && (!mayLackZone || text.endsWith("Z"))) {
      try {
        return check(text);
      } catch {
        const value = readRespelled(text, conventionsOf);
        refusedLength = text.length;
        return value;
      }
    }
    return readRespelled(text, conventionsOf);
  };
}

type Speller = (text: string, conventionsOf: ConventionsOf) => string;

const PLAIN_NUMBER = /^-?(?:\d+|(?:0|\d{4,})\.\d+|\d+\.(?:\d\d?|\d{4,}))$/;

function numberSpeller({ name, type }: TableField, options: SpellingOptions): Speller {
  const isWhole = type === "INT64" || type === "BIGINT";
  return (text, conventionsOf) => {
    if (PLAIN_NUMBER.test(text)) return isWhole ? text.replace(/\.0+$/, "") : text;
    const [withPoint, withComma] = [plainNumber(text, "."), plainNumber(text, ",")];
    let plain = withPoint;
    if (withComma !== undefined && withComma !== withPoint) {
      const mark = options.decimalMark ?? conventionsOf(name).decimalMark;
      if (mark === "," || (mark === "unknown" && withPoint === undefined)) plain = withComma;
      else if (withPoint === undefined)
        throw new BadValueError(
          name,
          text,
          'is a number only where the decimal mark is a comma. If it is, set decimalMark (--decimal-mark) to ",".',
        );
      else if (mark !== "." && (mark === "unknown" || text.includes(","))) {
        // In a whole number, three digits after a mark can only be thousands, unless they are zeros that may be decimals.
        if (!isWhole || (mark === "unknown" && /[.,]000\D*$/.test(text)))
          throw new BadValueError(
            name,
            text,
            `is ambiguous: it may be ${Number(withPoint)} or ${Number(withComma)}. Set decimalMark (--decimal-mark) to "." or ",".`,
          );
        plain = text.includes(",") ? withPoint : withComma;
      }
    }
    return (isWhole ? plain?.replace(/\.0+$/, "") : plain) ?? text;
  };
}

function momentSpeller({ name, type }: TableField, options: SpellingOptions): Speller {
  const offsetsAt = options.timeZone === undefined ? undefined : zoneOffsets(options.timeZone);

  const dateOf = (text: string, moment: Moment, conventionsOf: ConventionsOf): string => {
    const order = moment.isUnordered ? (options.dateOrder ?? conventionsOf(name).dateOrder ?? ownOrder(moment)) : "YMD";
    if (order === undefined)
      throw new BadValueError(
        name,
        text,
        'is ambiguous: the day or the month may be first. Set dateOrder (--date-order) to "DMY" or "MDY".',
      );
    const [year, month, day] = inOrder(moment, order);
    if (Number(month) > 12 && moment.isUnordered)
      throw new BadValueError(
        name,
        text,
        `is not a date in the order ${order}. If that is the wrong order, set dateOrder (--date-order).`,
      );
    if (year.length === 4) return `${year}-${month}-${day}`;
    const start = options.centuryStart;
    if (start === undefined)
      throw new BadValueError(
        name,
        text,
        "is ambiguous: its year has two digits. Set centuryStart (--century-start) to the earliest year that it can be, such as 1970.",
      );
    return `${start + ((Number(year) - (start % 100) + 100) % 100)}-${month}-${day}`;
  };

  const inUtc = (text: string, date: string, time: string): string => {
    const localMs = Date.parse(`${date}T${time.slice(0, 8)}Z`);
    // Date.parse takes 30 February, which is for the check to refuse.
    if (!offsetsAt || Number.isNaN(localMs) || !new Date(localMs).toISOString().startsWith(date))
      return `${date}T${time}Z`;
    const offsets = offsetsAt(localMs);
    if (offsets.length === 1) return `${new Date(localMs - offsets[0]).toISOString().slice(0, 19)}${time.slice(8)}Z`;
    const problem = offsets.length === 0 ? "never happens" : "is ambiguous: it happens twice";
    throw new BadValueError(
      name,
      text,
      `${problem} in the timeZone ${options.timeZone}, as clocks change. Write its offset after it.`,
    );
  };

  return (text, conventionsOf) => {
    const moment = parseMoment(text);
    if (!moment || (moment.offset && type !== "TIMESTAMP") || (type === "TIME") === Boolean(moment.date)) return text;
    const { time = "00:00:00", offset } = moment;
    if (type === "TIME") return time;
    const date = dateOf(text, moment, conventionsOf);
    if (type === "DATE") return /[1-9]/.test(time) ? text : date;
    if (type === "DATETIME") return `${date}T${time}`;
    return offset ? `${date}T${time}${offset}` : inUtc(text, date, time);
  };
}

function ownOrder(moment: Moment): SpellingOptions["dateOrder"] {
  const [first, second] = moment.date!.map(Number);
  return provenOrder(moment) ?? (moment.isDotted || first === second ? "DMY" : undefined);
}
