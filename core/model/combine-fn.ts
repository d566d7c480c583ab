import type { Context } from "./context.ts";
import type { NoSides } from "./view.ts";

/** In `addInput` before a shuffle, `timestamp` is the element's. Anywhere else it is the pane's. */
export type CombineContext<Sides = NoSides> = Pick<Context<Sides>, "sides" | "timestamp">;

/** An associative, commutative way to fold many values into one. Each method may change the accumulator it is given. */
export interface CombineFn<In, Accumulator, Out, Sides = NoSides> {
  /** Stored accumulators are kept under it. Change it when their meaning changes, so that old ones are held. */
  readonly name?: string;
  /** The accumulator of no values. */
  createAccumulator(context: CombineContext<Sides>): Accumulator;
  /** Gives the accumulator with one more value in it. */
  addInput: (accumulator: Accumulator, input: In, context: CombineContext<Sides>) => Accumulator;
  /** Takes the place of `addInput` where the values have already been grouped. */
  addInputs?(accumulator: Accumulator, inputs: Iterable<In>, context: CombineContext<Sides>): Accumulator;
  /** Gives one accumulator with the values of them all. */
  mergeAccumulators(accumulators: Accumulator[], context: CombineContext<Sides>): Accumulator;
  /** Gives the result for all the values in the accumulator. */
  extractOutput(accumulator: Accumulator, context: CombineContext<Sides>): Out;
  /** Needed for an accumulator that cannot cross a shuffle as it is, such as an instance of a class. */
  accumulatorCoder?: { encode(accumulator: Accumulator): unknown; decode(stored: unknown): Accumulator };
}

/** A CombineFn, or a function that is given all the values at once. */
export type Combiner<In, Accumulator, Out, Sides = NoSides> =
  | CombineFn<In, Accumulator, Out, Sides>
  | ((values: Iterable<In>, context: CombineContext<Sides>) => Out | Promise<Out>);

type IfNullable<V, Then> = [Extract<V, null | undefined>] extends [never] ? never : Then;

/** The output of each kind of stock combiner, for inputs of type `V`. */
export interface StockOutput<V> {
  input: NonNullable<V> | IfNullable<V, null>;
  inputs: NonNullable<V>[];
  sum: [NonNullable<V>] extends [number] ? number : (V extends number ? number : bigint) | IfNullable<V, 0>;
}

/** A stock combiner whose output type follows from its input's. */
export interface StockCombiner<In, Kind> extends CombineFn<In, unknown, unknown> {
  readonly gives: Kind;
}

export function storeAccumulator<A>({ accumulatorCoder }: CombineFn<never, A, unknown>, accumulator: A): unknown {
  return accumulatorCoder ? accumulatorCoder.encode(accumulator) : accumulator;
}

export function loadAccumulator<A>({ accumulatorCoder }: CombineFn<never, A, unknown>, stored: unknown): A {
  return accumulatorCoder ? accumulatorCoder.decode(stored) : (stored as A);
}
