import Big from "big.js";
import { preview, WeirflowError } from "../base/errors.ts";
import type { CombineFn, StockCombiner, StockOutput } from "./combine-fn.ts";
import { checkCount } from "./transforms/step.ts";

type Maybe<T> = T | null | undefined;
type Numeric = number | bigint;
type Comparable = Numeric | string | boolean | Date;

function stock<In, A, const Kind extends keyof StockOutput<In>>(
  gives: Kind,
  fn: CombineFn<In, A, unknown>,
): StockCombiner<In, Kind> {
  return { gives, ...(fn as CombineFn<In, unknown, unknown>) };
}

/** A plain number for as long as that is exact. Beyond it, whole numbers are added apart from all others. */
type Total = number | { whole: bigint; rest: number; hasBigints: boolean };

function add(total: Total, input: Maybe<Numeric>): Total {
  if (typeof total === "number" && typeof input === "number" && Math.abs(total + input) <= Number.MAX_SAFE_INTEGER) {
    return total + input;
  }
  if (input === null || input === undefined) return total;
  if (typeof input === "number" || typeof input === "bigint") return addExactly(total, widen(input));
  throw new WeirflowError("bad-row", `${preview(input)} is not a number. Convert it with Number() or BigInt() first.`);
}

function widen(value: Total | bigint): Exclude<Total, number> {
  if (typeof value === "object") return value;
  if (typeof value === "bigint") return { whole: value, rest: 0, hasBigints: true };
  const isWhole = Number.isSafeInteger(value);
  return { whole: isWhole ? BigInt(value) : 0n, rest: isWhole ? 0 : value, hasBigints: false };
}

function addExactly(first: Total, second: Total): Total {
  const [a, b] = [widen(first), widen(second)];
  return { whole: a.whole + b.whole, rest: a.rest + b.rest, hasBigints: a.hasBigints || b.hasBigints };
}

function mergeTotals(totals: Total[]): Total {
  return totals.reduce((a, b) => (typeof b === "number" ? add(a, b) : addExactly(a, b)), 0);
}

function approximate(total: Total): number {
  return typeof total === "number" ? total : Number(total.whole) + total.rest;
}

const sum = stock("sum", {
  name: "sum",
  createAccumulator: (): Total => 0,
  addInput: add,
  mergeAccumulators: mergeTotals,
  extractOutput(total) {
    if (typeof total === "number" || total.rest !== 0) return approximate(total);
    if (total.hasBigints) return total.whole;
    if (Number.isSafeInteger(Number(total.whole))) return Number(total.whole);
    throw new WeirflowError(
      "bad-row",
      `The sum ${total.whole} is beyond 2^53, where a number would round it. Sum bigints: read the column as BIGINT, or map it with BigInt().`,
    );
  },
});

const count: CombineFn<unknown, number, number> = {
  name: "count",
  createAccumulator: () => 0,
  addInput: (total, input) => (input === null || input === undefined ? total : total + 1),
  mergeAccumulators: (totals) => totals.reduce((a, b) => a + b, 0),
  extractOutput: (total) => total,
};

const mean: CombineFn<Maybe<Numeric>, { total: Total; count: number }, number> = {
  name: "mean",
  createAccumulator: () => ({ total: 0, count: 0 }),
  addInput(seen, input) {
    if (input === null || input === undefined) return seen;
    seen.total = add(seen.total, input);
    seen.count++;
    return seen;
  },
  mergeAccumulators: (all) => ({
    total: mergeTotals(all.map((seen) => seen.total)),
    count: all.reduce((counted, seen) => counted + seen.count, 0),
  }),
  extractOutput: (seen) => approximate(seen.total) / seen.count,
};

function kindOf(value: unknown): string {
  if (typeof value === "number" || typeof value === "bigint") return "number";
  if (typeof value === "string" || typeof value === "boolean") return typeof value;
  if (value instanceof Date) return "Date";
  throw new WeirflowError("bad-row", `${preview(value)} has no order. Use numbers, bigints, strings or Dates.`);
}

/** NaN if either is. */
function compare(a: Comparable, b: Comparable): number {
  if (kindOf(a) !== kindOf(b))
    throw new WeirflowError("bad-row", `${preview(b)} cannot be compared with ${preview(a)}.`);
  const byValue = typeof a === "string" ? compareDecimals(a, b as string) : 0;
  return byValue || (a < b ? -1 : a > b ? 1 : a <= b ? 0 : NaN);
}

const DECIMAL = /^-?(?:0|[1-9]\d*)(?:\.\d+)?$/;

/** A NUMERIC is a string, and as text "9" would beat "10". Decimals go before all other text, so that the order is total. */
function compareDecimals(a: string, b: string): number {
  const [isDecimal, isOtherDecimal] = [DECIMAL.test(a), DECIMAL.test(b)];
  if (!isDecimal || !isOtherDecimal) return Number(isOtherDecimal) - Number(isDecimal);
  return Math.sign(Number(a) - Number(b)) || Big(a).cmp(b);
}

/** As in BigQuery, one NaN makes the result NaN, whatever the order of the inputs. */
function extreme(direction: 1 | -1): StockCombiner<Maybe<Comparable>, "input"> {
  const better = (best: Comparable | null, input: Maybe<Comparable>): Comparable | null => {
    if (input === null || input === undefined) return best;
    const order = compare(best ?? input, input) * direction;
    return best === null || order < 0 || (Number.isNaN(order) && Number.isNaN(Number(input))) ? input : best;
  };
  return stock("input", {
    name: direction > 0 ? "max" : "min",
    createAccumulator: (): Comparable | null => null,
    addInput: better,
    mergeAccumulators: (all) => all.reduce(better, null),
    extractOutput: (best) => best,
  });
}

const toArray = stock("inputs", {
  name: "toArray",
  createAccumulator: (): unknown[] => [],
  addInput(values, input: unknown) {
    if (input !== null && input !== undefined) values.push(input);
    return values;
  },
  mergeAccumulators: (all) => all.flat(),
  extractOutput: (values) => values,
});

/** The `n` greatest values, greatest first. `order` compares two of them as it would for `Array.sort`. */
function top(n: number): StockCombiner<Maybe<Comparable>, "inputs">;
function top<T>(n: number, order: (a: T, b: T) => number): StockCombiner<Maybe<T>, "inputs">;
function top<T>(n: number, order = nanFirst as (a: T, b: T) => number): StockCombiner<Maybe<T>, "inputs"> {
  checkCount(n, "The n of combiners.top");
  const trimmed = (values: T[]): T[] => values.sort((a, b) => order(b, a)).slice(0, n);
  return stock("inputs", {
    name: `top(${n})`,
    createAccumulator: (): T[] => [],
    addInput(values, input: Maybe<T>) {
      if (input === null || input === undefined) return values;
      // Comparing first means that a value with no order fails by itself, before it has been kept.
      order(values[0] ?? input, input);
      return values.push(input) < 2 * n + 16 ? values : trimmed(values);
    },
    mergeAccumulators: (all) => trimmed(all.flatMap((values) => values)),
    extractOutput: trimmed,
  });
}

/** BigQuery's ORDER BY, in which NaN is less than any other number. */
function nanFirst(a: Comparable, b: Comparable): number {
  const order = compare(a, b);
  return Number.isNaN(order) ? Number(Number.isNaN(Number(b))) - Number(Number.isNaN(Number(a))) : order;
}

type Timed = { timestamp: number; value: unknown } | null;

function later(a: Timed, b: Timed): Timed {
  return !a || (b && b.timestamp >= a.timestamp) ? b : a;
}

const latest = stock("input", {
  name: "latest",
  createAccumulator: (): Timed => null,
  addInput: (best, value: unknown, { timestamp }) =>
    value === null || value === undefined ? best : later(best, { timestamp, value }),
  mergeAccumulators: (all) => all.reduce(later, null),
  extractOutput: (best) => best?.value ?? null,
});

/** The stock combiners. They skip nulls, as SQL does. */
export const combiners = {
  /** Of numbers or bigints. Whole numbers are never rounded: a sum of them that a number cannot hold is an error. */
  sum,
  /** How many values there are. */
  count,
  /** Of numbers, bigints, strings or Dates. Null if there are none. */
  min: extreme(-1),
  /** Of numbers, bigints, strings or Dates. Null if there are none. */
  max: extreme(1),
  /** NaN if there are no values. */
  mean,
  /** All the values, in no particular order. */
  toArray,
  /** `top(n)` gives the `n` greatest values, greatest first. `top(n, order)` compares them as `Array.sort` would. */
  top,
  /** The value with the greatest event time. Null if there are none. */
  latest,
};
