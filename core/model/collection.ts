import { type Graph, MAIN_OUTPUT, type Output, type Traits } from "../plan/graph.ts";
import type { Sink } from "../runtime/sink.ts";
import type { Combiner, StockCombiner, StockOutput } from "./combine-fn.ts";
import type { Context } from "./context.ts";
import type { DoFn, OutputTypes, TaggedCollections } from "./do-fn.ts";
import { known } from "./option-names.ts";
import type { SplittableDoFn } from "./splittable.ts";
import type { StatefulDoFn } from "./stateful-do-fn.ts";
import * as combine from "./transforms/combine.ts";
import { addGroup, type GroupOptions } from "./transforms/group.ts";
import { parDo, partition, type SplittableOptions, splittableParDo, statefulParDo } from "./transforms/par-do.ts";
import { addCallback, type NameOptions, reshuffle, type StepOptions } from "./transforms/step.ts";
import * as views from "./transforms/views.ts";
import { windowInto, type WindowOptions } from "./transforms/window-into.ts";
import { write } from "./transforms/write.ts";
import type { NoSides, SideValues, SideViews, View } from "./view.ts";
import type { WindowFn } from "./windows.ts";

/** Any value. Spelt this way, it makes TypeScript infer `[x, 1]` as a pair rather than an array. */
export type Element = [] | [unknown, unknown] | NonNullable<unknown> | null | undefined;

type Fn<T, S, Result> = (element: T, context: Context<SideValues<S>>) => Result | PromiseLike<Result>;
type Keyed<K, V> = PCollection<readonly [K, V]>;

/** Elements of type `T`, each with a timestamp and a window, in no order. */
export class PCollection<out T> {
  /** @internal */
  readonly graph: Graph;
  /** @internal */
  readonly outputs: Output[];
  /** @internal */
  readonly traits: Traits;

  /** @internal */
  constructor(graph: Graph, outputs: Output[], traits: Traits) {
    this.graph = graph;
    this.outputs = outputs;
    this.traits = traits;
  }

  /** @internal One output of a node in the same graph. */
  outputOf<U>(node: Output["node"], tag = MAIN_OUTPUT, traits = node.traits): PCollection<U> {
    return new PCollection(this.graph, [{ node, tag }], traits);
  }

  /** @internal */
  with(changes: { outputs?: Output[]; traits?: Traits }): PCollection<T> {
    return new PCollection(this.graph, changes.outputs ?? this.outputs, changes.traits ?? this.traits);
  }

  /** One output for each element. */
  map<U extends Element, S extends SideViews = NoSides>(fn: Fn<T, S, U>, options?: StepOptions<S>): PCollection<U> {
    return addCallback(this, "map", fn, known("map", options));
  }

  /** Any number of outputs for each element, from an array or a generator. */
  flatMap<U extends Element, S extends SideViews = NoSides>(
    fn: Fn<T, S, (Iterable<U> & object) | AsyncIterable<U>>,
    options?: StepOptions<S>,
  ): PCollection<U> {
    return addCallback(this, "flatMap", fn, known("flatMap", options));
  }

  /** The elements for which `fn` gives something truthy. A type guard narrows their type. */
  filter<U extends T, S extends SideViews = NoSides>(
    fn: (element: T, context: Context<SideValues<S>>) => element is U,
    options?: StepOptions<S>,
  ): PCollection<U>;
  filter<S extends SideViews = NoSides>(fn: Fn<T, S, unknown>, options?: StepOptions<S>): PCollection<T>;
  filter(fn: unknown, options?: StepOptions<SideViews>): PCollection<unknown> {
    return addCallback(this, "filter", fn, known("filter", options));
  }

  /** Pairs each element with a key. Keys are compared by value. */
  keyBy<K extends Element, S extends SideViews = NoSides>(
    fn: Fn<T, S, K>,
    options?: StepOptions<S>,
  ): PCollection<[K, T]> {
    return addCallback(this, "keyBy", fn, known("keyBy", options));
  }

  /** Sets each element's event time, from milliseconds since 1970, a Date, or a DATE, DATETIME or TIMESTAMP string. */
  withTimestamps<S extends SideViews = NoSides>(
    fn: Fn<T, S, number | string | Date>,
    options?: StepOptions<S>,
  ): PCollection<T> {
    return addCallback(this, "withTimestamps", fn, known("withTimestamps", options));
  }

  /** Runs a DoFn. With `outputs`, it gives `main` and a collection for each tag. */
  parDo<Tags extends OutputTypes, U extends Element = never, S extends SideViews = NoSides>(
    fn: DoFn<T, U, SideValues<NoInfer<S>>, NoInfer<Tags>>,
    options: StepOptions<S> & { outputs: Tags },
  ): TaggedCollections<U, Tags>;
  parDo<U extends Element = never, S extends SideViews = NoSides>(
    fn: DoFn<T, U, SideValues<NoInfer<S>>>,
    options?: StepOptions<S>,
  ): PCollection<U>;
  parDo(fn: object, options?: StepOptions<SideViews> & { outputs?: OutputTypes }): unknown {
    return parDo(this, fn, known("parDo", options));
  }

  /** Runs a DoFn whose work on one element can be divided among invocations. */
  splittableParDo<U, Restriction, Position, S extends SideViews = NoSides>(
    fn: SplittableDoFn<T, U, Restriction, Position, { context: { sides: SideValues<NoInfer<S>> } }>,
    options?: SplittableOptions<S>,
  ): PCollection<U> {
    return splittableParDo(this, fn, known("splittableParDo", options));
  }

  /** Runs a DoFn that has state and timers for each key and window. */
  statefulParDo<K, V, State, U extends Element = never>(
    this: Keyed<K, V>,
    fn: StatefulDoFn<NoInfer<K>, NoInfer<V>, State, U>,
    options?: GroupOptions,
  ): PCollection<U> {
    return statefulParDo(this, fn, known("statefulParDo", options));
  }

  /** Sends each element to one of `count` collections, by the index that `fn` gives. */
  partition<S extends SideViews = NoSides>(
    count: number,
    fn: Fn<T, S, number>,
    options?: StepOptions<S>,
  ): PCollection<T>[] {
    return partition(this, count, fn, known("partition", options));
  }

  /** Applies a composite transform. The steps that it adds are named `name/…`. */
  apply<Result>(transform: (input: PCollection<T>) => Result, options: { name?: string } = {}): Result {
    return this.graph.nested("apply", known("apply", options).name, () => transform(this));
  }

  /** Divides the elements by event time, and says when later groups are emitted. */
  windowInto(windowFn: WindowFn<T>, options?: WindowOptions): PCollection<T> {
    return windowInto(this, windowFn as WindowFn, known("windowInto", options));
  }

  /** The values of each key in each window. They can be read any number of times. */
  groupByKey<K, V>(this: Keyed<K, V>, options: GroupOptions = {}): PCollection<[K, Iterable<V>]> {
    return addGroup(
      this,
      this.graph.claim("groupByKey", options.name),
      { label: "groupByKey" },
      known("groupByKey", options),
    );
  }

  /** One value for each key in each window. A CombineFn starts its work before the shuffle. */
  combinePerKey<K, V, Kind extends keyof StockOutput<V>>(
    this: Keyed<K, V>,
    combiner: StockCombiner<NoInfer<V>, Kind>,
    options?: combine.CombineOptions,
  ): PCollection<[K, StockOutput<V>[Kind]]>;
  combinePerKey<K, V, Accumulator, Out extends Element, S extends SideViews = NoSides>(
    this: Keyed<K, V>,
    combiner: Combiner<NoInfer<V>, Accumulator, Out, SideValues<NoInfer<S>>>,
    options?: combine.CombineOptions<S>,
  ): PCollection<[K, Out]>;
  combinePerKey(combiner: unknown, options?: combine.CombineOptions<SideViews>): PCollection<unknown> {
    return combine.combinePerKey(this, combiner, known("combinePerKey", options));
  }

  /** Combines the values that `groupByKey` has already gathered. */
  combineValues<K, V, Kind extends keyof StockOutput<V>>(
    this: Keyed<K, Iterable<V>>,
    combiner: StockCombiner<NoInfer<V>, Kind>,
    options?: NameOptions,
  ): PCollection<[K, StockOutput<V>[Kind]]>;
  combineValues<K, V, Accumulator, Out extends Element, S extends SideViews = NoSides>(
    this: Keyed<K, Iterable<V>>,
    combiner: Combiner<NoInfer<V>, Accumulator, Out, SideValues<NoInfer<S>>>,
    options?: StepOptions<S>,
  ): PCollection<[K, Out]>;
  combineValues(combiner: unknown, options?: StepOptions<SideViews>): PCollection<unknown> {
    return combine.combineValues(this, combiner, known("combineValues", options));
  }

  /** One value for each window. Empty input gives what combining nothing gives, unless `withoutDefaults` is set. */
  combineGlobally<Kind extends keyof StockOutput<T>>(
    combiner: StockCombiner<T, Kind>,
    options?: combine.GlobalCombineOptions,
  ): PCollection<StockOutput<T | null>[Kind]>;
  combineGlobally<Accumulator, Out extends Element, S extends SideViews = NoSides>(
    combiner: Combiner<T, Accumulator, Out, SideValues<NoInfer<S>>>,
    options?: combine.GlobalCombineOptions<S>,
  ): PCollection<Out>;
  combineGlobally(combiner: unknown, options?: combine.GlobalCombineOptions<SideViews>): PCollection<unknown> {
    return combine.combineGlobally(this, combiner, known("combineGlobally", options));
  }

  /** `combineGlobally` as a side input, in which a window with no elements has what combining nothing gives. */
  combineGloballyAsSingleton<Kind extends keyof StockOutput<T>>(
    combiner: StockCombiner<T, Kind>,
    options?: views.ViewOptions,
  ): View<StockOutput<T | null>[Kind]>;
  combineGloballyAsSingleton<Accumulator, Out extends Element>(
    combiner: Combiner<T, Accumulator, Out>,
    options?: views.ViewOptions,
  ): View<Out>;
  combineGloballyAsSingleton(combiner: unknown, options?: views.ViewOptions): View<unknown> {
    return combine.combineGloballyAsSingleton(this, combiner, known("combineGloballyAsSingleton", options));
  }

  /** One of each element in each window, compared by value, or by what `by` gives. */
  distinct(options?: GroupOptions & { by?: (element: T) => unknown }): PCollection<T> {
    return combine.distinct(this, known("distinct", options));
  }

  /** Stores the elements and reads them again in new tasks, which spreads the work that follows. */
  reshuffle(options: NameOptions = {}): PCollection<T> {
    return reshuffle(this, "reshuffle", known("reshuffle", options));
  }

  /** A side input of one element for each window. With none it is `default`, or an error if there is no default. */
  asSingleton<Default = never>(options?: views.ViewOptions & { default?: Default }): View<T | NoInfer<Default>> {
    return views.asSingleton(this, known("asSingleton", options));
  }

  /** A side input of all the elements in a window. */
  asArray(options?: views.ViewOptions): View<readonly T[]> {
    return views.asArray(this, known("asArray", options));
  }

  /** A side input with one value for each key. Keys are compared by value. */
  asMap<K, V>(this: Keyed<K, V>, options?: views.ViewOptions): View<ReadonlyMap<K, V>> {
    return views.asMap(this, known("asMap", options));
  }

  /** A side input with all the values of each key. */
  asMultimap<K, V>(this: Keyed<K, V>, options?: views.ViewOptions): View<ReadonlyMap<K, readonly V[]>> {
    return views.asMultimap(this, known("asMultimap", options));
  }

  /** Sends the elements to a sink, and gives that sink's outputs. */
  write<Result>(sink: Sink<T, Result>, options?: NameOptions): Result {
    return write(this, sink, known("write", options));
  }
}
