import { readDate, readDatetime, readTime, readTimestamp } from "../../bigquery/rows/civil-time.ts";
import { type DateOrder, inOrder, parseMoment } from "./dates.ts";
import { type DecimalMark, plainNumber, quickDecimal } from "./numbers.ts";
import type { Conventions, SpellingOptions } from "./options.ts";
import { NumberGuess } from "./number-guess.ts";

const [TEXT, NUMBER, BOOL, YES, NO, DATE, DATETIME, TIMESTAMP, TIME] = [1, 2, 4, 8, 16, 32, 64, 128, 256];
const WORDS = new Map([
  ["true", BOOL],
  ["false", BOOL],
  ["yes", YES],
  ["no", NO],
]);
const MARKS: DecimalMark[] = [".", ","];

const NON_FINITE = /^(?:NaN|[+-]?(?:inf|Inf|Infinity))$/;
/** Leading zeros, and digits around a bare E, as in the airport code 0E8. */
const CODE = /^\D?0\d|^\d+[eE]\d+$|[eE][+-]?\d{4}/;
/** Numbers that may as well be phone numbers or list markers, unless the column has decimals too. */
const DOUBTFUL = /^[+(]|[-.,]$| /;
const CLOCK_TIME = /^\d\d:\d\d|:\d\d:|m\.?$/i;

/** What the values of one column that are not lists or records have in common. One that differs makes it STRING. */
export class ScalarGuess {
  /** The value that made it STRING, after others that were not. */
  surprise: string | undefined;
  readonly #options: SpellingOptions;
  readonly #numbers = new NumberGuess();
  #kinds = 0;
  #isDoubtful = false;
  /** For the file being read: the numbers that depend on the mark, under each mark that they all fit. */
  #byMark = new Map<DecimalMark, NumberGuess>();
  #hasMarks = false;
  /** For the file being read: the orders that all its dates fit. */
  #orders: DateOrder[] = [];

  constructor(options: SpellingOptions) {
    this.#options = options;
    this.#startFile();
  }

  get isEmpty(): boolean {
    return this.#kinds === 0;
  }

  /** The mark that this file's numbers prove, if they do. */
  get provenMark(): DecimalMark | undefined {
    return this.#kinds === NUMBER && this.#hasMarks && this.#byMark.size === 1
      ? [...this.#byMark.keys()][0]
      : undefined;
  }

  /** A cell, which may spell any type. */
  addText(text: string): void {
    if (this.#kinds & TEXT || text === "" || this.#options.nullValues?.includes(text)) return;
    const quick = quickDecimal(text);
    if (quick === quick && (text[0] > "0" || !CODE.test(text))) {
      this.#kinds |= NUMBER;
      // It cannot be misread even among decimal commas, but proves the point if it comes before them.
      if (this.#byMark.size === 2 && text.includes(".")) this.#hasMarks = this.#byMark.delete(",");
      return this.#numbers.add(text);
    }
    const kind = WORDS.get(text.length <= 5 ? text.toLowerCase() : "") ?? isoKind(text);
    this.#add(kind || this.#numberKind(text) || this.#momentKind(text), text);
  }

  /** A value from JSON, where only ISO 8601 makes a string anything else. */
  addValue(value: unknown): void {
    if (this.#kinds & TEXT) return;
    if (typeof value === "string") {
      if (!this.#options.nullValues?.includes(value)) this.#add(isoKind(value) || TEXT, value);
    } else if (typeof value === "boolean") this.#kinds |= BOOL;
    else {
      this.#kinds |= NUMBER;
      this.#numbers.add(String(value));
    }
  }

  /** `likely` is the mark for a column that proves none. */
  endFile(likely: Conventions["decimalMark"]): void {
    if (this.#hasMarks) {
      const mark = this.provenMark ?? likely;
      // Numbers that stay ambiguous get a type with decimals, under which reading them says so.
      for (const [each, numbers] of this.#byMark)
        if (each === mark || !this.#byMark.has(mark as DecimalMark)) this.#numbers.merge(numbers);
    }
    this.#startFile();
  }

  get type(): string {
    const kinds = this.#kinds;
    const isWithin = (allowed: number): boolean => kinds !== 0 && (kinds & ~allowed) === 0;
    if (kinds === NUMBER) return this.#isDoubtful && !this.#numbers.hasFraction ? "STRING" : this.#numbers.type;
    // A column of nothing but "NO" may be Norway's.
    if (isWithin(BOOL | YES | NO) && kinds !== NO) return "BOOL";
    if (kinds === DATE || kinds === TIME) return kinds === DATE ? "DATE" : "TIME";
    if (kinds === TIMESTAMP) return "TIMESTAMP";
    if (this.#options.timeZone !== undefined && isWithin(DATE | DATETIME | TIMESTAMP)) return "TIMESTAMP";
    return isWithin(DATE | DATETIME) ? "DATETIME" : "STRING";
  }

  #add(kind: number, text: string): void {
    if (kind === TEXT && this.#kinds !== 0) this.surprise = text;
    this.#kinds |= kind;
  }

  #startFile(): void {
    const { decimalMark, dateOrder } = this.#options;
    this.#byMark = new Map((decimalMark ? [decimalMark] : MARKS).map((mark) => [mark, new NumberGuess()]));
    this.#hasMarks = false;
    this.#orders = dateOrder ? [dateOrder] : ["DMY", "MDY"];
  }

  #numberKind(text: string): number {
    if (NON_FINITE.test(text)) {
      this.#numbers.hasNonFinite = true;
      return NUMBER;
    }
    if (CODE.test(text)) return 0;
    const readings = [...this.#byMark].map(([mark, numbers]) => ({ mark, numbers, plain: plainNumber(text, mark) }));
    if (readings.every(({ plain }) => plain === undefined)) return 0;
    this.#isDoubtful ||= DOUBTFUL.test(text);
    this.#hasMarks = true;
    for (const { mark, numbers, plain } of readings) {
      if (plain === undefined) this.#byMark.delete(mark);
      else numbers.add(plain);
    }
    return NUMBER;
  }

  #momentKind(text: string): number {
    const moment = /^\d+$/.test(text) ? undefined : parseMoment(text);
    if (!moment || (moment.time && !readTime(moment.time))) return TEXT;
    if (!moment.date) return moment.offset || !CLOCK_TIME.test(text) ? TEXT : TIME;
    const century = this.#options.centuryStart === undefined ? "" : "20";
    const isDay = (order: DateOrder): boolean => {
      const [year, month, day] = inOrder(moment, order);
      return readDate(`${year.length === 2 ? century : ""}${year}-${month}-${day}`) !== undefined;
    };
    this.#orders = this.#orders.filter(isDay);
    return this.#orders.length === 0 ? TEXT : moment.offset ? TIMESTAMP : moment.time ? DATETIME : DATE;
  }
}

function isoKind(text: string): number {
  if (text[4] !== "-" || text[7] !== "-") return 0;
  if (text.length === 10) return readDate(text) ? DATE : 0;
  if (!text.endsWith("Z") && readDatetime(text)) return DATETIME;
  return readTimestamp(text) ? TIMESTAMP : 0;
}
