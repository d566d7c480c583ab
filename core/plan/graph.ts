import { invalidPipeline } from "../base/errors.ts";
import type { CombineFn } from "../model/combiners.ts";
import type { Context } from "../model/context.ts";
import type { SplittableDoFn } from "../model/splittable.ts";
import type { Windowing } from "../model/windows.ts";
import type { Sink } from "../runtime/sink.ts";
import type { Source } from "../runtime/source.ts";

export const MAIN_OUTPUT = "main";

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
  windowing: Windowing;
}

export type Callback = (value: unknown, context: Context<unknown>) => unknown;

export type Operation =
  | { type: "map" | "flatMap" | "filter" | "keyBy" | "withTimestamps"; fn: Callback; concurrency?: number }
  | { type: "windowInto" };

interface NodeBase {
  /** Unique in the pipeline. Stored state and cloud resources are kept under it. */
  name: string;
  /** What it does, for people. */
  label: string;
  inputs: Output[];
  /** Those of its output, or of its input if it has no output. */
  traits: Traits;
}

export type Sides = Record<string, ViewNode>;

/** Runs fused with its neighbours. */
export interface StepNode extends NodeBase {
  role: "step";
  operation: Operation;
  sides: Sides;
}

export interface SourceNode extends NodeBase {
  role: "source";
  source: Source;
}

export interface GroupNode extends NodeBase {
  role: "group";
  partitions: number;
  combineFn?: CombineFn<unknown, unknown, unknown>;
}

/** Breaks fusion: its input is stored, and read again by tasks of its own. */
export interface ReshuffleNode extends NodeBase {
  role: "reshuffle";
  splittable?: SplittableDoFn<unknown, unknown, unknown, unknown>;
}

export interface ViewNode extends NodeBase {
  role: "view";
  /** Turns the elements of one window, oldest first, into what a callback sees. */
  materialize(values: unknown[]): unknown;
  /** How often a bounded view beside unbounded input is read anew. */
  refreshMs?: number;
}

export interface SinkNode extends NodeBase {
  role: "sink";
  sink: Sink;
  sides: Sides;
}

export type GraphNode = StepNode | SourceNode | GroupNode | ReshuffleNode | ViewNode | SinkNode;

/** A pipeline's nodes, each after everything that it reads. */
export class Graph {
  readonly nodes: GraphNode[] = [];
  readonly #names = new Set<string>();
  #prefix = "";

  /** Unnamed nodes are numbered within their kind, so that adding a `map` renames no GroupByKey. */
  add<N extends GraphNode>(kind: string, given: string | undefined, node: Omit<N, "name">): N {
    const added = { ...node, name: this.#claim(kind, given) } as N;
    this.nodes.push(added);
    return added;
  }

  /** Nodes that `build` adds are named `name/…`. */
  nested<T>(name: string, build: () => T): T {
    const outer = this.#prefix;
    this.#prefix = `${this.#claim(name, name)}/`;
    try {
      return build();
    } finally {
      this.#prefix = outer;
    }
  }

  #claim(kind: string, given: string | undefined): string {
    let name = this.#prefix + (given ?? kind);
    if (given !== undefined && this.#names.has(name)) {
      throw invalidPipeline(`Two steps are named "${name}". Give each its own name.`);
    }
    for (let n = 2; this.#names.has(name); n++) name = `${this.#prefix}${kind}${n}`;
    this.#names.add(name);
    return name;
  }
}

export function viewsOf(node: GraphNode): ViewNode[] {
  return "sides" in node ? Object.values(node.sides) : [];
}
