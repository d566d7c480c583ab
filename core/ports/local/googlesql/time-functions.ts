import { fixed, type Rule } from "./rules.ts";
import { unsupported } from "./syntax.ts";
import { coerce, quoteText, type Typed, typed } from "./types.ts";

/** A date part, such as DAY, arrives as a value of this type. */
export const PART = "PART";

const MICROSECONDS: Record<string, number> = {
  MICROSECOND: 1,
  MILLISECOND: 1e3,
  SECOND: 1e6,
  MINUTE: 6e7,
  HOUR: 36e8,
  DAY: 864e8,
};
const MONTHS: Record<string, number> = { MONTH: 1, QUARTER: 3, YEAR: 12 };
const CALENDAR_PARTS = ["DAY", ...Object.keys(MONTHS)];

function known(part: string, parts: string[], name: string): string {
  if (!parts.includes(part)) throw unsupported(`${name} by ${part}`);
  return part;
}

/** Every time is worked on in UTC. */
const civil = ({ sql, type }: Typed): string => (type === "TIMESTAMP" ? `make_timestamp(epoch_us(${sql}))` : sql);
const instant = (microseconds: string): string => `make_timestamptz(${microseconds})`;
const CALENDAR_TYPES = ["DATE", "DATETIME", "TIMESTAMP"];

const truncation =
  (type: string): Rule =>
  (args, name) => {
    if (args.length !== 2) throw unsupported(`${name} with a time zone`);
    const value = coerce(args[0], name, type, ...CALENDAR_TYPES);
    const clockParts = value.type === "DATE" ? [] : ["SECOND", "MINUTE", "HOUR"];
    const part = known(coerce(args[1], name, PART).sql, [...clockParts, "WEEK", ...CALENDAR_PARTS], name);
    // GoogleSQL's weeks start on Sunday, and DuckDB's on Monday.
    const start =
      part === "WEEK"
        ? `date_trunc('week', ${civil(value)} + INTERVAL 1 DAY) - INTERVAL 1 DAY`
        : `date_trunc('${part}', ${civil(value)})`;
    return typed(value.type, value.type === "TIMESTAMP" ? instant(`epoch_us(${start})`) : start);
  };

const dateShift =
  (sign: string): Rule =>
  (args, name) =>
    fixed("DATE", ["DATE", "INT64", PART], (date, amount, part) =>
      known(part, ["WEEK", ...CALENDAR_PARTS], name) in MONTHS
        ? `${date} ${sign} to_months((${amount} * ${MONTHS[part]})::INTEGER)`
        : `${date} ${sign} (${amount} * ${part === "WEEK" ? 7 : 1})::INTEGER`,
    )(args, name);

const timestampShift =
  (sign: string): Rule =>
  (args, name) =>
    fixed("TIMESTAMP", ["TIMESTAMP", "INT64", PART], (time, amount, part) =>
      instant(`epoch_us(${time}) ${sign} ${amount} * ${MICROSECONDS[known(part, Object.keys(MICROSECONDS), name)]}`),
    )(args, name);

const EXTRACTED: Record<string, (time: string) => string> = {
  ...Object.fromEntries(
    [...CALENDAR_PARTS, "DAYOFYEAR", "HOUR", "MINUTE", "SECOND"].map((part) => [
      part,
      (time: string) => `${part}(${time})`,
    ]),
  ),
  DAYOFWEEK: (time) => `dayofweek(${time}) + 1`,
};

const formatting =
  (type: string): Rule =>
  (args, name) => {
    const format = args[0]?.text?.replaceAll("%F", "%Y-%m-%d").replaceAll("%T", "%H:%M:%S");
    if (args.length !== 2 || format === undefined || !/^([^%]|%[YmdHMSjaAbB%])*$/.test(format)) {
      throw unsupported(`${name} with this format or with a time zone`);
    }
    return typed("STRING", `strftime(${civil(coerce(args[1], name, type))}, ${quoteText(format)})`);
  };

const fromEpoch = (unit: string): Rule =>
  fixed("TIMESTAMP", ["INT64"], (count) => instant(`${count} * ${MICROSECONDS[unit]}`));
const toEpoch = (unit: string): Rule =>
  fixed(
    "INT64",
    ["TIMESTAMP"],
    (time) =>
      `(epoch_us(${time}) - (epoch_us(${time}) % ${MICROSECONDS[unit]} + ${MICROSECONDS[unit]}) % ${MICROSECONDS[unit]}) // ${MICROSECONDS[unit]}`,
  );

export const TIME_FUNCTIONS: Record<string, Rule> = {
  DATE: (args, name) =>
    args.length === 1
      ? typed("DATE", civil(coerce(args[0], name, ...CALENDAR_TYPES)))
      : fixed(
          "DATE",
          ["INT64", "INT64", "INT64"],
          (...parts) => `make_date(${parts.join()})`,
        )(args, `${name} with a time zone, or DATE`),
  EXTRACT: ([part, time], name) =>
    typed(
      "INT64",
      EXTRACTED[known(part.sql, Object.keys(EXTRACTED), name)](civil(coerce(time, name, ...CALENDAR_TYPES, "TIME"))),
    ),
  DATE_TRUNC: truncation("DATE"),
  DATETIME_TRUNC: truncation("DATETIME"),
  TIMESTAMP_TRUNC: truncation("TIMESTAMP"),
  DATE_ADD: dateShift("+"),
  DATE_SUB: dateShift("-"),
  TIMESTAMP_ADD: timestampShift("+"),
  TIMESTAMP_SUB: timestampShift("-"),
  DATE_DIFF: (args, name) =>
    fixed(
      "INT64",
      ["DATE", "DATE", PART],
      (a, b, part) => `date_diff('${known(part, CALENDAR_PARTS, name)}', ${b}, ${a})`,
    )(args, name),
  // It counts whole units that have passed, where DuckDB's counts boundaries that were crossed.
  TIMESTAMP_DIFF: (args, name) =>
    fixed(
      "INT64",
      ["TIMESTAMP", "TIMESTAMP", PART],
      (a, b, part) =>
        `(epoch_us(${a}) - epoch_us(${b})) // ${MICROSECONDS[known(part, Object.keys(MICROSECONDS), name)]}`,
    )(args, name),
  FORMAT_DATE: formatting("DATE"),
  FORMAT_TIMESTAMP: formatting("TIMESTAMP"),
  TIMESTAMP_SECONDS: fromEpoch("SECOND"),
  TIMESTAMP_MILLIS: fromEpoch("MILLISECOND"),
  TIMESTAMP_MICROS: fromEpoch("MICROSECOND"),
  UNIX_SECONDS: toEpoch("SECOND"),
  UNIX_MILLIS: toEpoch("MILLISECOND"),
  UNIX_MICROS: toEpoch("MICROSECOND"),
  CURRENT_TIMESTAMP: fixed("TIMESTAMP", [], () => "now()"),
  CURRENT_DATE: fixed("DATE", [], () => "make_timestamp(epoch_us(now()))"),
};
