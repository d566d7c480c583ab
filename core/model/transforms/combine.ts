import { isAsyncFunction } from "node:util/types";
import { invalidPipeline, preview } from "../../base/errors.ts";
import { createSource } from "../../io/create.ts";
import { MAIN_OUTPUT, NO_VALUE, type SourceNode } from "../../plan/graph.ts";
import type { PCollection } from "../collection.ts";
import {
  type CombineContext,
  type CombineFn,
  type Combiner,
  loadAccumulator,
  storeAccumulator,
} from "../combine-fn.ts";
import type { Context } from "../context.ts";
import type { NoSides, SideViews, View } from "../view.ts";
import { isGlobal, mergesOf } from "../windows.ts";
import { addGroup, asPair, DEFAULT_PARTITIONS, type GroupOptions, MAX_PARTITIONS } from "./group.ts";
import { addHelper, checkCount, type StepOptions } from "./step.ts";
import { singletonView, type ViewOptions } from "./views.ts";

/** The last argument of `combinePerKey`. */
export interface CombineOptions<S extends SideViews = NoSides> extends GroupOptions {
  /** Side inputs for the combiner, by default none. With any, all of the combining happens after the shuffle. */
  sides?: S;
  /** Spreads each key over this many partitions, and then merges their results. Default 1, and at most 256. */
  fanOut?: number;
}

/** The last argument of `combineGlobally`. */
export interface GlobalCombineOptions<S extends SideViews = NoSides> extends Omit<CombineOptions<S>, "partitions"> {
  /** Gives nothing for empty input. It must be set in any window but the global one. Default false. */
  withoutDefaults?: boolean;
}

type AnyCombineFn = CombineFn<unknown, unknown, unknown>;
type AnyCombiner = Combiner<unknown, unknown, unknown>;

export function combinePerKey(
  input: PCollection<unknown>,
  combiner: unknown,
  options: CombineOptions<SideViews> = {},
): PCollection<unknown> {
  const name = input.graph.claim("combinePerKey", options.name);
  return combineGroups(input, name, "combinePerKey", checkCombiner(combiner, name), options);
}

export function combineValues(
  input: PCollection<unknown>,
  combiner: unknown,
  options: StepOptions<SideViews> = {},
): PCollection<unknown> {
  const name = input.graph.claim("combineValues", options.name);
  return combineGrouped(input, name, checkCombiner(combiner, name), options);
}

export function combineGlobally(
  input: PCollection<unknown>,
  combiner: unknown,
  options: GlobalCombineOptions<SideViews> = {},
): PCollection<unknown> {
  const name = input.graph.claim("combineGlobally", options.name);
  if (!options.withoutDefaults && !isGlobal(input.traits.windowing)) {
    throw invalidPipeline(
      `Step "${name}" cannot give a value for every empty window. Pass { withoutDefaults: true }, or use combineGloballyAsSingleton.`,
    );
  }
  let keyed = addHelper(input, `${name}/key`, "map", (value: unknown) => ["", value]);
  if (!options.withoutDefaults && input.traits.bounded) {
    const source = { ...createSource([["", NO_VALUE]]), isImpulse: true };
    const node = input.graph.push<SourceNode>({
      role: "source",
      name: `${name}/default`,
      label: "default for empty input",
      inputs: [],
      traits: { ...input.traits, grouped: false },
      source,
    });
    keyed = keyed.with({ outputs: [...keyed.outputs, { node, tag: MAIN_OUTPUT }] });
  }
  const checked = checkCombiner(combiner, name);
  const combined = combineGroups(keyed, name, "combineGlobally", checked, { ...options, partitions: 1 });
  return addHelper(combined, `${name}/value`, "map", (pair: unknown[]) => pair[1]);
}

export function combineGloballyAsSingleton(
  input: PCollection<unknown>,
  combiner: unknown,
  { name, ...options }: ViewOptions = {},
): View<unknown> {
  const combined = combineGlobally(input, combiner, { name, withoutDefaults: true });
  const ofNothing = (): unknown => combineAll(combiner as AnyCombiner, [], { sides: {}, timestamp: 0 });
  return singletonView(combined, ofNothing, { ...options, name: name && `${name}/view` });
}

const keepFirst: CombineFn<unknown, unknown[], unknown> = {
  createAccumulator: () => [],
  addInput: (kept, value) => (kept.length > 0 ? kept : [value]),
  mergeAccumulators: (all) => all.find((kept) => kept.length > 0) ?? [],
  extractOutput: (kept) => kept[0],
};

export function distinct<T>(
  input: PCollection<T>,
  { by, ...options }: GroupOptions & { by?: (element: T) => unknown } = {},
): PCollection<T> {
  const name = input.graph.claim("distinct", options.name);
  const keyed = addHelper(input, `${name}/key`, "map", (value: T) => (by ? [by(value), value] : [value, null]), {}, by);
  const details = { label: "distinct", combineFn: keepFirst as AnyCombineFn, layout: by && "by" };
  let groups = addGroup(keyed, name, details, options);
  if (!input.traits.bounded) {
    groups = addHelper(groups, `${name}/first pane`, "filter", (_, { pane }: Context) => pane.index === 0);
  }
  const values = addHelper<T>(groups, `${name}/value`, "map", (pair: unknown[]) => pair[by ? 1 : 0]);
  return values.with({ traits: { ...values.traits, repeats: false } });
}

function checkCombiner(combiner: unknown, step: string): AnyCombiner {
  if (typeof combiner === "function") return combiner as AnyCombiner;
  const methods = ["createAccumulator", "addInput", "mergeAccumulators", "extractOutput"] as const;
  const missing = methods.find((method) => typeof (combiner as AnyCombineFn | undefined)?.[method] !== "function");
  if (missing === undefined) {
    const waiting = methods.find((method) => isAsyncFunction(Reflect.get(combiner as object, method)));
    if (waiting === undefined) return combiner as AnyCombiner;
    throw invalidPipeline(
      `Step "${step}": a CombineFn's ${waiting} cannot be async. Await in a map before or after it.`,
    );
  }
  throw invalidPipeline(
    `Step "${step}" needs a combiner, and ${preview(combiner)} has no ${missing}. Give one of combiners, a CombineFn, or a function of an iterable.`,
  );
}

function combineGroups(
  input: PCollection<unknown>,
  name: string,
  label: string,
  combiner: AnyCombiner,
  options: CombineOptions<SideViews>,
): PCollection<unknown> {
  const { sides = {}, fanOut = 1, partitions = DEFAULT_PARTITIONS } = options;
  checkCount(fanOut, `The fanOut of "${name}"`, MAX_PARTITIONS);
  // A plain function sees all the values at once, so it is right even if it is not associative.
  if (typeof combiner === "function" || Object.keys(sides).length > 0) {
    return combineGrouped(addGroup(input, name, { label }, options), `${name}/combine`, combiner, { sides });
  }
  const { bounded, windowing } = input.traits;
  // Part of a key cannot tell when the whole key's session ends, or when its trigger fires.
  if (fanOut === 1 || (!bounded && (mergesOf(windowing) || windowing.trigger))) {
    return addGroup(input, name, { label, combineFn: combiner }, options);
  }
  const parts = addGroup(
    input.with({ traits: { ...input.traits, windowing: { ...windowing, accumulation: "discarding" } } }),
    `${name}/fanOut`,
    { label, fanOut, combineFn: toAccumulators(combiner) },
    { partitions: Math.max(partitions, fanOut) },
  );
  const details = { label, combineFn: fromAccumulators(combiner) };
  return addGroup(parts.with({ traits: input.traits }), name, details, options);
}

/** Calls `fn`'s own methods, which may use `this`, wherever `overrides` has none. */
function derived(fn: AnyCombineFn, overrides: Partial<AnyCombineFn>): AnyCombineFn {
  return {
    name: fn.name,
    createAccumulator: fn.createAccumulator.bind(fn),
    addInput: fn.addInput.bind(fn),
    mergeAccumulators: fn.mergeAccumulators.bind(fn),
    extractOutput: fn.extractOutput.bind(fn),
    accumulatorCoder: fn.accumulatorCoder,
    ...overrides,
  };
}

function toAccumulators(fn: AnyCombineFn): AnyCombineFn {
  return derived(fn, { extractOutput: (accumulator) => storeAccumulator(fn, accumulator) });
}

function fromAccumulators(fn: AnyCombineFn): AnyCombineFn {
  return derived(fn, {
    addInput: (accumulator, part, context) => fn.mergeAccumulators([accumulator, loadAccumulator(fn, part)], context),
  });
}

function combineGrouped(
  input: PCollection<unknown>,
  name: string,
  combiner: AnyCombiner,
  options: StepOptions<SideViews>,
): PCollection<unknown> {
  const combinePair = (element: unknown, context: Context): unknown => {
    const [key, values] = asPair(element);
    const result = combineAll(combiner, values as Iterable<unknown>, context);
    return result instanceof Promise ? result.then((value: unknown) => [key, value]) : [key, result];
  };
  return addHelper(input, name, "map", combinePair, options, combiner);
}

function combineAll(combiner: AnyCombiner, values: Iterable<unknown>, context: CombineContext): unknown {
  if (typeof combiner === "function") return combiner(values, context);
  let accumulator = combiner.createAccumulator(context);
  if (combiner.addInputs) accumulator = combiner.addInputs(accumulator, values, context);
  else for (const value of values) accumulator = combiner.addInput(accumulator, value, context);
  return combiner.extractOutput(accumulator, context);
}
