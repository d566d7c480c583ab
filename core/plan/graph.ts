import { invalidPipeline, preview } from "../base/errors.ts";
import { placeOfCall } from "../base/user-code.ts";
import type { CombineFn } from "../model/combine-fn.ts";
import type { Context } from "../model/context.ts";
import type { DoFn, OutputTypes } from "../model/do-fn.ts";
import type { SplittableDoFn } from "../model/splittable.ts";
import type { StatefulDoFn } from "../model/stateful-do-fn.ts";
import type { Windowing } from "../model/windows.ts";
import type { Sink } from "../runtime/sink.ts";
import type { Source } from "../runtime/source.ts";

export const MAIN_OUTPUT = "main";

/** As the value of a pair, it makes its key's group exist without adding to it. */
export const NO_VALUE = Symbol("no value");

/** Facts about a step, for people. */
export type DisplayData = Record<string, string | number | boolean>;

/** One of a node's outputs. A collection is a list of these, which is all that Flatten needs. */
export interface Output {
  node: GraphNode;
  tag: string;
}

/** What is known of a collection before anything runs. */
export interface Traits {
  bounded: boolean;
  /** Whether its elements have passed a GroupByKey, and so no longer belong to one file. */
  grouped: boolean;
  /** Whether its elements come from accumulating panes, each of which stands in for the one before. */
  repeats?: boolean;
  windowing: Windowing;
}

export type Callback = (value: unknown, context: Context<unknown>) => unknown;

export type CallbackType = "map" | "flatMap" | "filter" | "keyBy" | "withTimestamps";
export type AnyDoFn = DoFn<unknown, unknown, unknown, OutputTypes>;

export type Operation =
  | { type: CallbackType; fn: Callback }
  | { type: "partition"; fn: Callback; count: number }
  | { type: "parDo"; fn: AnyDoFn; tags: string[] }
  | { type: "windowInto" };

interface NodeBase {
  /** Unique in the pipeline. Stored state and cloud resources are kept under it. */
  name: string;
  /** The name without its numbers, if it has any part that the user did not give. */
  numberedAs?: string;
  /** The `file:line` of the user's code that added it. */
  definedAt?: () => string | undefined;
  /** What it does, for people. */
  label: string;
  displayData?: DisplayData;
  inputs: Output[];
  /** Those of its output, or of its input if it has no output. */
  traits: Traits;
}

export type Sides = Record<string, ViewNode>;

/** Runs fused with its neighbours. */
export interface StepNode extends NodeBase {
  role: "step";
  operation: Operation;
  /** The user's function, or object of functions, that is handed the element. A built-in step may have none. */
  userCode?: unknown;
  sides: Sides;
  concurrency?: number;
}

export interface SourceNode extends NodeBase {
  role: "source";
  source: Source;
}

export interface GroupNode extends NodeBase {
  role: "group";
  partitions: number;
  combineFn?: CombineFn<unknown, unknown, unknown>;
  /** Takes the place of the trigger. Its values come as `[timestamp, value]`. */
  stateful?: StatefulDoFn<unknown, unknown, unknown, unknown>;
  /** How many partitions share each key. Each emits a group of its own. */
  fanOut?: number;
  /** Whatever else the meaning of its stored values depends on. */
  layout?: string;
}

/** Breaks fusion: its input is stored, and read again by tasks of its own. */
export interface ReshuffleNode extends NodeBase {
  role: "reshuffle";
  splittable?: SplittableDoFn<unknown, unknown, unknown, unknown>;
  /** Whether its work on one element may go on for ever. */
  neverEnds?: boolean;
  /** Those of the splittable DoFn, which runs at the head of this node's own stage. */
  sides?: Sides;
}

export interface ViewNode extends NodeBase {
  role: "view";
  /** Turns the elements of one window, oldest first, into what a callback sees. */
  materialize(values: unknown[]): unknown;
  /** In an event-driven view, an element takes the place of an older one in the same window and slot. */
  slotOf?: (value: unknown) => string;
  /** How often a bounded view beside unbounded input is read anew. */
  refreshMs?: number;
}

export interface SinkNode extends NodeBase {
  role: "sink";
  sink: Sink;
  sides: Sides;
}

export type GraphNode = StepNode | SourceNode | GroupNode | ReshuffleNode | ViewNode | SinkNode;

const NUMBER = "#";

/** A pipeline's nodes, each after everything that it reads. */
export class Graph {
  readonly nodes: GraphNode[] = [];
  /** The side inputs that each source waits for before it reads anything. */
  readonly sourceWaits = new Map<GraphNode, ViewNode[]>();
  /** Each claimed name, with `NUMBER` in the place of its numbers. */
  readonly #names = new Map<string, string>();
  #prefix = "";

  add<N extends GraphNode>(kind: string, given: string | undefined, node: Omit<N, "name">): N {
    return this.push({ ...node, name: this.claim(kind, given) } as N);
  }

  /** Adds a node under a name that was claimed, or one that starts with a claimed name and a slash. */
  push<N extends GraphNode>(node: N): N {
    if (this.nodes.some(({ name }) => name === node.name)) throw twoStepsNamed(node.name);
    const unnumbered = this.#withoutNumbers(node.name);
    if (unnumbered !== node.name) node.numberedAs = unnumbered;
    node.definedAt = placeOfCall();
    this.nodes.push(node);
    return node;
  }

  /** Nodes that `build` adds are named `name/…`. */
  nested<T>(kind: string, given: string | undefined, build: () => T): T {
    const outer = this.#prefix;
    this.#prefix = `${this.claim(kind, given)}/`;
    try {
      return build();
    } finally {
      this.#prefix = outer;
    }
  }

  /** Unnamed nodes are numbered within their kind, so that adding a `map` renames no GroupByKey. */
  claim(kind: string, given: string | undefined): string {
    if (given !== undefined && (typeof given !== "string" || given === "")) {
      throw invalidPipeline(`${preview(given)} cannot name a ${kind} step. Give it some text.`);
    }
    let name = this.#prefix + (given ?? kind);
    if (given !== undefined && this.#names.has(name)) throw twoStepsNamed(name);
    for (let n = 2; this.#names.has(name); n++) name = `${this.#prefix}${kind}${n}`;
    this.#names.set(name, this.#withoutNumbers(this.#prefix) + (given ?? kind + NUMBER));
    return name;
  }

  #withoutNumbers(name: string): string {
    const slash = name.lastIndexOf("/");
    return this.#names.get(name) ?? (slash < 0 ? name : this.#withoutNumbers(name.slice(0, slash)) + name.slice(slash));
  }
}

function twoStepsNamed(name: string): Error {
  return invalidPipeline(`Two steps are named "${name}". Give each its own name.`);
}

export function viewsOf(node: GraphNode): ViewNode[] {
  return "sides" in node ? Object.values(node.sides ?? {}) : [];
}

/** Whether an output is made within the stage of its node's input. */
export function runsFused({ node, tag }: Output): boolean {
  return node.role === "step" || (node.role === "sink" && node.sink.fusedOutputs?.includes(tag) === true);
}
