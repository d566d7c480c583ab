import { preview, WeirflowError } from "../base/errors.ts";

/** An associative, commutative way to fold many values into one. Each method may change the accumulator it is given. */
export interface CombineFn<In, Accumulator, Out> {
  createAccumulator(): Accumulator;
  addInput(accumulator: Accumulator, input: In): Accumulator;
  mergeAccumulators(accumulators: Accumulator[]): Accumulator;
  extractOutput(accumulator: Accumulator): Out;
}

type Maybe<T> = T | null | undefined;

function add(total: number, input: Maybe<number>): number {
  if (input === null || input === undefined) return total;
  if (typeof input !== "number") throw new WeirflowError("bad-row", `${preview(input)} is not a number.`);
  return total + input;
}

function greater(best: number | null, input: Maybe<number>): number | null {
  return input !== null && input !== undefined && (best === null || input > best) ? input : best;
}

const sum: CombineFn<Maybe<number>, number, number> = {
  createAccumulator: () => 0,
  addInput: add,
  mergeAccumulators: (totals) => totals.reduce(add, 0),
  extractOutput: (total) => total,
};

const count: CombineFn<unknown, number, number> = {
  ...sum,
  addInput: (total, input) => (input === null || input === undefined ? total : total + 1),
};

const max: CombineFn<Maybe<number>, number | null, number | null> = {
  createAccumulator: () => null,
  addInput: greater,
  mergeAccumulators: (greatest) => greatest.reduce(greater, null),
  extractOutput: (greatest) => greatest,
};

/** The stock combiners. They skip nulls, as SQL does. */
export const combiners = { sum, count, max };
