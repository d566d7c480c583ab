/** The order of day, month and year in a date like `03/04/2026`. */
export type DateOrder = "DMY" | "MDY" | "YMD";

/** A date, a time or both, taken apart but not yet judged. */
export interface Moment {
  /** Year, month and day, unless `isUnordered`: then three numbers as they were written. */
  date?: [string, string, string];
  isUnordered?: boolean;
  /** Dates with dots have the day first wherever they are used. */
  isDotted?: boolean;
  /** `HH:MM:SS`, with any fraction. */
  time?: string;
  /** `Z` or `+HH:MM`. */
  offset?: string;
}

const MONTHS = "january february march april may june july august september october november december".split(" ");

const CLOCK = String.raw`(\d{1,2})(?::(\d\d)(?::(\d\d)(?:[.,](\d+))?)?|(?=\s*[ap]\.?m))\s*(?:([ap])\.?m\.?)?`;
const ZONE = String.raw`\s*(z|utc|gmt)?(?:([+-])(\d{1,2}):?(\d\d)?)?`;
const TIME_AT_END = new RegExp(String.raw`(?:^|(?<=\d)t|,?\s+(?:at\s+)?)${CLOCK}${ZONE}$`);
const COMPACT = /^(\d{4})(\d\d)(\d\d)(?:t?(\d\d)(\d\d)(\d\d)(.*))?$/;
const WEEKDAY = /^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+/;
const NUMBERS = /^(\d{4}|\d{1,2})([-/.]) ?(\d{1,2})\2 ?(\d{4}|\d{1,2})$/;
const DAY_FIRST = /^(\d{1,2})(?:st|nd|rd|th|\.)?[-/ ]?([a-z]{3,9})\.?,?[-/ ]?(\d{4}|\d\d)$/;
const MONTH_FIRST = /^([a-z]{3,9})\.?[-/ ]+(\d{1,2})(?:st|nd|rd|th)?(?:, ?|[-/ ])(\d{4}|\d\d)$/;
const YEAR_FIRST = /^(\d{4})[-/ ]([a-z]{3,9})[-/ ](\d{1,2})$/;
const MAX_LENGTH = 64;

const pad = (digits: string): string => digits.padStart(2, "0");

function namedMonth(year: string, name: string, day: string): Moment | undefined {
  const month = MONTHS.findIndex((each) => each.startsWith(name)) + 1;
  return month > 0 ? { date: [year, String(month), day] } : undefined;
}

function parseDate(text: string): Moment | undefined {
  let match = NUMBERS.exec(text);
  if (match) {
    const [, first, separator, second, third] = match;
    if (first.length === 4) return third.length <= 2 ? { date: [first, second, third] } : undefined;
    return third.length > 1
      ? { date: [first, second, third], isUnordered: true, isDotted: separator === "." }
      : undefined;
  }
  if ((match = DAY_FIRST.exec(text))) return namedMonth(match[3], match[2], match[1]);
  if ((match = MONTH_FIRST.exec(text))) return namedMonth(match[3], match[1], match[2]);
  if ((match = YEAR_FIRST.exec(text))) return namedMonth(match[1], match[2], match[3]);
  return undefined;
}

/** Takes apart any of the usual spellings, or gives undefined. */
export function parseMoment(spelling: string): Moment | undefined {
  if (spelling.length > MAX_LENGTH) return undefined;
  let text = spelling.toLowerCase().replace(WEEKDAY, "");
  const compact = COMPACT.exec(text);
  if (compact) text = text.replace(COMPACT, compact[4] ? "$1-$2-$3 $4:$5:$6$7" : "$1-$2-$3");
  const clock = TIME_AT_END.exec(text);
  if (!clock) return parseDate(text);

  const moment = clock.index === 0 ? {} : parseDate(text.slice(0, clock.index));
  const [, hour, minute = "00", second = "00", fraction, half, utc, sign, offsetHours, offsetMinutes = "00"] = clock;
  if (!moment || (half && Number(hour) > 12)) return undefined;
  const hours = half ? String((Number(hour) % 12) + (half === "p" ? 12 : 0)) : hour;
  moment.time = `${pad(hours)}:${minute}:${second}${fraction ? `.${fraction}` : ""}`;
  moment.offset = sign ? `${sign}${pad(offsetHours)}:${offsetMinutes}` : utc && "Z";
  return moment;
}

/** The order that a date proves, by a number that cannot be a month. */
export function provenOrder(moment: Moment | undefined): DateOrder | undefined {
  if (!moment?.isUnordered) return undefined;
  const [first, second] = moment.date!.map(Number);
  if (first > 12 === second > 12 || first > 31 || second > 31) return undefined;
  return first > 12 ? "DMY" : "MDY";
}

/** Year, month and day. */
export function inOrder({ date, isUnordered }: Moment, order: DateOrder): [string, string, string] {
  const [first, second, third] = date!;
  if (!isUnordered || order === "YMD") return [first, pad(second), pad(third)];
  return order === "DMY" ? [third, pad(second), pad(first)] : [third, pad(first), pad(second)];
}
