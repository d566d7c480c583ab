// DuckDB reads JSON quickly but leniently. A *plain* row is one that it is known to read just as BigQuery does: its
// fields are in schema order, with no spaces, and each value is in a usual spelling. Any other row is checked and
// rewritten first.
import { countColumns } from "../../../bigquery/schema/schema.ts";
import type { TableField } from "../../warehouse.ts";

/** Past this, the pattern of one record would be too large to compile. */
const MAX_NESTED_COLUMNS = 1000;
/** V8 does not optimise a pattern of more than 20 KB, which then takes ten times as long. */
const MAX_PATTERN_LENGTH = 16_000;
const NEVER = "(?!)";

const UNESCAPED = String.raw`[^"\\\x00-\x1f]*`;
const STRING = String.raw`"${UNESCAPED}(?:\\(?:["\\/bfnrt]|u00[0-9a-f]{2})${UNESCAPED})*"`;
const whole = (digits: number): string => String.raw`-?(?:0|[1-9]\d{0,${digits - 1}})`;
const MONTH_AND_DAY = String.raw`(?:0[1-9]|1[0-2])-(?:0[1-9]|1\d|2[0-8])|(?:0[13-9]|1[0-2])-(?:29|30)|(?:0[13578]|1[02])-31`;
const TIMES_FOUR = "(?:0[48]|[2468][048]|[13579][26])";
const DATE = String.raw`(?:(?!0000)\d{4}-(?:${MONTH_AND_DAY})|(?:\d\d${TIMES_FOUR}|${TIMES_FOUR}00)-02-29)`;
const TIME = String.raw`(?:[01]\d|2[0-3]):[0-5]\d:[0-5]\d(?:\.\d{1,6})?`;
const FLOAT = String.raw`${whole(21)}(?:\.\d+)?(?:e[+-]?\d\d?)?`;

const PLAIN_VALUES: Record<string, string> = {
  STRING,
  BOOL: 'true|false|"true"|"false"',
  INT64: String.raw`${whole(15)}|-?[1-8]\d{15}|"(?:${whole(18)}|-?[1-8]\d{18})"`,
  // DuckDB takes the number -0 for an integer, and drops its sign.
  FLOAT64: String.raw`(?!-0(?![.e]))${FLOAT}|"(?:${FLOAT}|NaN|-?Infinity)"`,
  NUMERIC: String.raw`"${whole(29)}(?:\.\d{1,9})?"`,
  BIGNUMERIC: String.raw`"(?!-0")${whole(38)}(?:\.\d{0,37}[1-9])?"`,
  BYTES: `"(?:[A-Za-z0-9+/]{4})*(?:[A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?"`,
  DATE: `"${DATE}"`,
  TIME: `"${TIME}"`,
  DATETIME: `"${DATE}[T ]${TIME}"`,
  TIMESTAMP: `"${DATE}[T ]${TIME}Z?"`,
};

/** Matches the JSON of a plain value. */
export function plainValuePattern(type: string): RegExp {
  return new RegExp(`^(?:${PLAIN_VALUES[type] ?? NEVER})$`);
}

function memberPattern({ name, type, mode, fields }: TableField): string {
  const record =
    type === "RECORD" && countColumns(fields!) <= MAX_NESTED_COLUMNS && fields!.map(memberPattern).join("");
  const element = `(?:${record === false ? (PLAIN_VALUES[type] ?? NEVER) : String.raw`\{${record}\}`})`;
  const value = mode === "REPEATED" ? String.raw`\[(?:${element}(?:,(?!\])|(?=\])))*\]` : element;
  const orNull = mode === "REQUIRED" || type === "JSON" ? value : `(?:${value}|null)`;
  const key = Buffer.from(name).toString("latin1").replace(/[+|]/g, "\\$&");
  return String.raw`(?:"${key}":${orNull}(?:,(?!\})|(?=\})))${mode === "REQUIRED" ? "" : "?"}`;
}

/** Patterns that match a plain line between them, each from where the one before it ends. */
function linePatterns(fields: TableField[]): RegExp[] {
  const sources = [String.raw`\{`];
  for (const part of [...fields.map(memberPattern), String.raw`\}(?:\n|$)`]) {
    if (sources.at(-1)!.length + part.length > MAX_PATTERN_LENGTH) sources.push(part);
    else sources[sources.length - 1] += part;
  }
  return sources.map((source) => new RegExp(source, "y"));
}

/** A function that gives the end of the run of plain lines at `start`, in UTF-8 that was decoded as Latin-1. */
export function plainRowSkipper(fields: TableField[]): (text: string, start: number) => number {
  const patterns = linePatterns(fields);
  return (text, start) => {
    for (let end = start, at = start; ; end = at) {
      for (const pattern of patterns) {
        pattern.lastIndex = at;
        if (!pattern.test(text)) return end;
        at = pattern.lastIndex;
      }
    }
  };
}
