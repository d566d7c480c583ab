import Big from "big.js";
import { BIGNUMERIC_SCALE, NUMERIC_SCALE } from "../../bigquery/rows/decimals.ts";
import { survivesAsDouble } from "../json/parse.ts";

/** Every type for numbers holds a whole one, or a decimal, of this many characters. */
const [SHORT_WHOLE, SHORT_DECIMAL] = [15, 10];

/** The narrowest type that holds every one of some numbers exactly. */
export class NumberGuess {
  hasAny = false;
  hasFraction = false;
  hasNonFinite = false;
  #fitsInt64 = true;
  #fitsDouble = true;
  #fitsNumeric = true;
  #fitsBignumeric = true;

  /** `plain` has a point and no separators. */
  add(plain: string): void {
    this.hasAny = true;
    const hasExponent = plain.includes("e") || plain.includes("E");
    const isWhole = !hasExponent && !plain.includes(".");
    this.hasFraction ||= !isWhole;
    if (!hasExponent && plain.length <= (isWhole ? SHORT_WHOLE : SHORT_DECIMAL)) return;
    const number = new Big(plain);
    const [wholeDigits, scale] = [number.e + 1, number.c.length - number.e - 1];
    this.#fitsInt64 &&= isWhole && wholeDigits <= 19 && BigInt.asIntN(64, BigInt(plain)) === BigInt(plain);
    this.#fitsDouble &&= survivesAsDouble(plain);
    this.#fitsNumeric &&= wholeDigits <= 29 && scale <= NUMERIC_SCALE;
    this.#fitsBignumeric &&= wholeDigits <= 38 && scale <= BIGNUMERIC_SCALE;
  }

  merge(other: NumberGuess): void {
    this.hasAny ||= other.hasAny;
    this.hasFraction ||= other.hasFraction;
    this.hasNonFinite ||= other.hasNonFinite;
    this.#fitsInt64 &&= other.#fitsInt64;
    this.#fitsDouble &&= other.#fitsDouble;
    this.#fitsNumeric &&= other.#fitsNumeric;
    this.#fitsBignumeric &&= other.#fitsBignumeric;
  }

  get type(): string {
    if (this.hasNonFinite) return this.hasAny && this.#fitsDouble ? "FLOAT64" : "STRING";
    if (!this.hasFraction && this.#fitsInt64) return "INT64";
    if (this.#fitsDouble) return "FLOAT64";
    return this.#fitsNumeric ? "NUMERIC" : this.#fitsBignumeric ? "BIGNUMERIC" : "STRING";
  }
}
