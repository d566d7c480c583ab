export type DecimalMark = "." | ",";

const numberPattern = (mark: string, separator: string): RegExp => {
  const thousands = String.raw`[1-9]\d{0,2}([${separator} '\u2019\u00a0\u202f\u2009])\d{3}(?:\2\d{3})*`;
  const lakhs = String.raw`[1-9]\d?(?:[${separator}]\d\d)+[${separator}]\d{3}`;
  return new RegExp(String.raw`^(?=[${mark}]?\d)(\d*|${thousands}|${lakhs})(?:[${mark}](\d*))?([eE][+-]?\d+)?$`);
};

const PATTERNS = { ".": numberPattern(".", ","), ",": numberPattern(",", ".") };
/** `-1`, `−1`, `1-` as ledgers export it, and an accountant's `(1)`. */
const NEGATIVE = /^(?:[-\u2212\u2013] ?(.+)|(.+)-|\((.+)\))$/;

/** The number with a point and no separators, or undefined if `text` is no number where `mark` is the decimal mark. */
export function plainNumber(text: string, mark: DecimalMark): string | undefined {
  const negative = NEGATIVE.exec(text);
  const magnitude = negative ? (negative[1] ?? negative[2] ?? negative[3]) : text.replace(/^\+/, "");
  const match = PATTERNS[mark].exec(magnitude);
  if (!match) return undefined;
  const [, whole, , fraction, exponent = ""] = match;
  return `${negative ? "-" : ""}${whole.replace(/\D/g, "") || "0"}${fraction ? `.${fraction}` : ""}${exponent}`;
}

/** The decimal mark that `text` proves, if it is a number under only one of them. */
export function provenMark(text: string): DecimalMark | undefined {
  if (!/[.,]/.test(text)) return undefined;
  const fitsPoint = plainNumber(text, ".") !== undefined;
  if (fitsPoint === (plainNumber(text, ",") !== undefined)) return undefined;
  return fitsPoint ? "." : ",";
}

const [MINUS, POINT, ZERO] = [45, 46, 48];
const EXACT_DIGITS = 15;
const POWERS_OF_TEN = Array.from({ length: EXACT_DIGITS + 1 }, (_, power) => Number(`1e${power}`));

/** The value of plain digits with a possible minus, and NaN for anything else. */
export function quickInteger(text: string): number {
  const first = text !== "" && text.charCodeAt(0) === MINUS ? 1 : 0;
  if (text.length === first || text.length - first > EXACT_DIGITS) return NaN;
  let value = 0;
  for (let i = first; i < text.length; i++) {
    const digit = text.charCodeAt(i) - ZERO;
    if (digit < 0 || digit > 9) return NaN;
    value = value * 10 + digit;
  }
  return first ? 0 - value : value;
}

/** As `quickInteger`, with a possible point. `1.234` gives NaN too, since its point may set off thousands. */
export function quickDecimal(text: string): number {
  const first = text !== "" && text.charCodeAt(0) === MINUS ? 1 : 0;
  if (text.length === first || text.length - first > EXACT_DIGITS) return NaN;
  let value = 0;
  let decimals = 0;
  for (let i = first; i < text.length; i++) {
    const code = text.charCodeAt(i);
    if (code >= ZERO && code <= ZERO + 9) value = value * 10 + (code - ZERO);
    else if (code === POINT && decimals === 0 && i < text.length - 1) decimals = text.length - 1 - i;
    else return NaN;
  }
  if (decimals === 3 && value >= 1000 && value < 1_000_000) return NaN;
  // Both operands are exact, so the quotient is the nearest double.
  return (first ? -value : value) / POWERS_OF_TEN[decimals];
}
