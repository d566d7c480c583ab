import { A_TEXT_LIST, acceptedBy, oneOf, type OptionRules, wholeNumber } from "../../base/option-rules.ts";
import type { DateOrder } from "./dates.ts";
import type { DecimalMark } from "./numbers.ts";

/** How text becomes the value of a typed column. */
export interface SpellingOptions {
  /** Whether `1,234` is a little over one (`","`) or over a thousand (`"."`). Default: what the file proves. */
  decimalMark?: DecimalMark;
  /** Whether `03/04/2026` is in April (`"DMY"`) or in March (`"MDY"`). Default: what the file proves. */
  dateOrder?: DateOrder;
  /** The earliest year that two digits can stand for: with 1970, `69` is 2069. Default: such a year is a bad value. */
  centuryStart?: number;
  /** The IANA zone of TIMESTAMP values that name none, such as `"Europe/Paris"`. Default: UTC. */
  timeZone?: string;
  /** Text that means null, such as `["NULL", "N/A"]`. Default: none. */
  nullValues?: readonly string[];
}

export const SPELLING_RULES: OptionRules<SpellingOptions> = {
  decimalMark: oneOf(".", ","),
  dateOrder: oneOf("DMY", "MDY", "YMD"),
  centuryStart: wholeNumber("a year such as 1970", 1000, 9900),
  timeZone: acceptedBy(
    'a time zone such as "Europe/Paris"',
    (timeZone) => new Intl.DateTimeFormat("en-US", { timeZone }),
  ),
  nullValues: A_TEXT_LIST,
};

/** What settles the spellings of one column. With nothing set, `1.234` has a decimal point. */
export interface Conventions {
  decimalMark?: DecimalMark | "unknown";
  dateOrder?: DateOrder;
}

/** Asked only when a value cannot be read without them. */
export type ConventionsOf = (column: string) => Conventions;

export const NO_CONVENTIONS: ConventionsOf = () => ({});
