import { invalidPipeline } from "../base/errors.ts";
import { type Duration, toMilliseconds } from "../base/time.ts";
import {
  type Callback,
  type Graph,
  type GraphNode,
  type GroupNode,
  MAIN_OUTPUT,
  type Operation,
  type Output,
  type ReshuffleNode,
  type Sides,
  type SinkNode,
  type StepNode,
  type Traits,
  type ViewNode,
} from "../plan/graph.ts";
import type { Sink } from "../runtime/sink.ts";
import type { CombineFn } from "./combiners.ts";
import type { Context } from "./context.ts";
import type { NoSides, SideValues, SideViews, View } from "./view.ts";
import { DEFAULT_WINDOWING, describeWindowing, isGlobal, type WindowFn } from "./windows.ts";

export interface StepOptions<S extends SideViews = NoSides> {
  /** Shown in errors and graphs. */
  name?: string;
  sides?: S;
  /** How many calls of an async callback may be in flight in one task. Default 16. */
  concurrency?: number;
}

export interface GroupOptions {
  /** Stored state is kept under this name. */
  name?: string;
  /** How many invocations can work on the groups at once. Default 4. */
  partitions?: number;
}

/** Any value. Spelt this way, it makes TypeScript infer `[x, 1]` as a pair rather than an array. */
export type Element = [] | [unknown, unknown] | NonNullable<unknown> | null | undefined;

type Fn<T, S, Result> = (element: T, context: Context<SideValues<S>>) => Result | PromiseLike<Result>;
type Keyed<K, V> = PCollection<readonly [K, V]>;

const DEFAULT_PARTITIONS = 4;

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

  map<U extends Element, S extends SideViews = NoSides>(fn: Fn<T, S, U>, options?: StepOptions<S>): PCollection<U> {
    return this.#callback("map", fn, options);
  }

  flatMap<U extends Element, S extends SideViews = NoSides>(
    fn: Fn<T, S, (Iterable<U> & object) | AsyncIterable<U>>,
    options?: StepOptions<S>,
  ): PCollection<U> {
    return this.#callback("flatMap", fn, options);
  }

  filter<S extends SideViews = NoSides>(fn: Fn<T, S, unknown>, options?: StepOptions<S>): PCollection<T> {
    return this.#callback("filter", fn, options);
  }

  keyBy<K extends Element, S extends SideViews = NoSides>(
    fn: Fn<T, S, K>,
    options?: StepOptions<S>,
  ): PCollection<[K, T]> {
    return this.#callback("keyBy", fn, options);
  }

  /** Sets each element's event time, from milliseconds since 1970, a Date, or a DATE, DATETIME or TIMESTAMP string. */
  withTimestamps<S extends SideViews = NoSides>(
    fn: Fn<T, S, number | string | Date>,
    options?: StepOptions<S>,
  ): PCollection<T> {
    return this.#callback("withTimestamps", fn, options);
  }

  windowInto(windowFn: WindowFn, options: { name?: string; allowedLateness?: Duration } = {}): PCollection<T> {
    const allowedLatenessMs = toMilliseconds(options.allowedLateness ?? 0, "allowedLateness");
    const traits = { ...this.traits, windowing: { windowFn, allowedLatenessMs } };
    return this.#step({ type: "windowInto" }, options, traits);
  }

  groupByKey<K, V>(this: Keyed<K, V>, options?: GroupOptions): PCollection<[K, Iterable<V>]> {
    return this.#group("groupByKey", undefined, options);
  }

  combinePerKey<K, V, A, Out>(
    this: Keyed<K, V>,
    combineFn: CombineFn<NoInfer<V>, A, Out>,
    options?: GroupOptions,
  ): PCollection<[K, Out]> {
    return this.#group("combinePerKey", combineFn, options);
  }

  /** Stores the elements and reads them again in new tasks, which spreads the work that follows. */
  reshuffle(options: { name?: string } = {}): PCollection<T> {
    return this.#then<T, ReshuffleNode>("reshuffle", options.name, { role: "reshuffle" }, this.traits);
  }

  asArray(options: { name?: string } = {}): View<readonly T[]> {
    return this.#view("asArray", (values) => values as T[], options);
  }

  write<Result>(sink: Sink<T, Result>, options: { name?: string } = {}): Result {
    const sides = sidesOf(sink.sides);
    const input = this.#readyFor(sides);
    const node = this.graph.add<SinkNode>(sink.kind, options.name, {
      role: "sink",
      label: sink.label,
      inputs: input.outputs,
      traits: input.traits,
      sink: sink as Sink,
      sides,
    });
    sink.check?.(node, this.graph);
    return sink.result(<U>(tag: string) => {
      if (sink.fusedOutputs?.includes(tag)) return new PCollection<U>(this.graph, [{ node, tag }], node.traits);
      const traits = { bounded: node.traits.bounded, grouped: true, windowing: DEFAULT_WINDOWING };
      return new PCollection<U>(this.graph, [{ node, tag }], traits).reshuffle({ name: `${node.name}/${tag}` });
    });
  }

  #callback<U>(type: Extract<Operation, { fn: unknown }>["type"], fn: unknown, options: StepOptions<SideViews> = {}) {
    if (typeof fn !== "function") throw invalidPipeline(`${options.name ?? type} needs a function.`);
    return this.#step<U>({ type, fn: fn as Callback, concurrency: options.concurrency }, options);
  }

  #step<U>(operation: Operation, options: StepOptions<SideViews>, traits?: Traits): PCollection<U> {
    const sides = sidesOf(options.sides);
    const input = this.#readyFor(sides);
    const details = { role: "step", operation, sides } as const;
    return input.#then<U, StepNode>(operation.type, options.name, details, traits ?? input.traits);
  }

  /**
   * A step waits for its side inputs behind a reshuffle, since they may come from its own stage. A lookup beside
   * event-driven rows cannot, so there the whole stage waits and the rows are not stored twice.
   */
  #readyFor(sides: Sides): PCollection<T> {
    const views = Object.values(sides);
    const lookupsOnly = views.every((view) => view.traits.bounded);
    if (views.length === 0 || (lookupsOnly && !this.traits.bounded && !this.traits.grouped)) return this;
    const traits = { ...this.traits, bounded: this.traits.bounded && lookupsOnly };
    return this.#then<T, ReshuffleNode>("awaitSides", undefined, { role: "reshuffle" }, traits);
  }

  #group<U>(kind: string, combineFn: GroupNode["combineFn"], options: GroupOptions = {}): PCollection<U> {
    const { name, partitions = DEFAULT_PARTITIONS } = options;
    if (!this.traits.bounded && isGlobal(this.traits.windowing)) {
      throw invalidPipeline(
        `${name ?? kind} would wait for ever: its input never ends, and is in the global window. Put windowInto(fixedWindows("1h")) before it.`,
      );
    }
    const details = { role: "group", partitions, combineFn } as const;
    return this.#then<U, GroupNode>(kind, name, details, { ...this.traits, grouped: true });
  }

  #view<V>(kind: string, materialize: (values: unknown[]) => V, options: { name?: string }): View<V> {
    const { outputs: inputs, traits } = this;
    const node = { role: "view", label: kind, inputs, traits, materialize } as const;
    return { node: this.graph.add<ViewNode & View<V>["node"]>(kind, options.name, node) };
  }

  #then<U, N extends GraphNode>(
    kind: string,
    name: string | undefined,
    details: Omit<N, "name" | "label" | "inputs" | "traits">,
    traits: Traits,
  ): PCollection<U> {
    const node = this.graph.add<N>(kind, name, { ...details, label: kind, inputs: this.outputs, traits } as N);
    return new PCollection(this.graph, [{ node, tag: MAIN_OUTPUT }], traits);
  }
}

function sidesOf(views: SideViews = {}): Sides {
  return Object.fromEntries(Object.entries(views).map(([name, view]) => [name, view.node]));
}

export function flatten<T>(collections: PCollection<T>[]): PCollection<T> {
  const [{ graph, traits }] = collections;
  const windowings = new Set(collections.map((collection) => describeWindowing(collection.traits.windowing)));
  if (windowings.size > 1) {
    throw invalidPipeline(
      `Collections with different windows cannot be put together: ${[...windowings].join(" and ")}. Give each the same windowInto first.`,
    );
  }
  return new PCollection(
    graph,
    collections.flatMap((collection) => collection.outputs),
    {
      bounded: collections.every((collection) => collection.traits.bounded),
      grouped: collections.some((collection) => collection.traits.grouped),
      windowing: traits.windowing,
    },
  );
}
