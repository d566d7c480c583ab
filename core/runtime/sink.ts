import type { PCollection } from "../model/collection.ts";
import type { Context } from "../model/context.ts";
import type { SideViews } from "../model/view.ts";
import type { Graph, SinkNode } from "../plan/graph.ts";
import type { Lane } from "../plan/plan.ts";
import type { Bundle } from "./bundle/bundle.ts";
import type { Need } from "./needs.ts";
import type { Delivery } from "./protocol/delivery.ts";

/** The end of a stage: it takes elements, stores them, and says which lane gets what. */
export interface Writer<T = unknown> {
  /** Only buffers. It must not keep `value` or `at` unless `keepsValues` is set. */
  push(value: T, at: Context<unknown>): void;
  /** Whether it holds on to elements, and so needs its own copy where branches share them. */
  readonly keepsValues?: boolean;
  /** Called between chunks of input, to write out whatever has grown large. */
  flush(): Promise<void>;
  finish(): Promise<Delivery[]>;
}

/** The half of a sink that is fused into stages. The other half is an actor in the load-job function. */
export interface Sink<T = unknown, Result = unknown> {
  /** Picks the actor, and is the step's name unless the user gives one. */
  readonly kind: string;
  /** What it does, as `weirflow graph` shows it. */
  readonly label: string;
  /** The side inputs that its callbacks read. */
  readonly sides?: SideViews;
  /** Outputs that the writer emits within its stage. The actor emits all others. */
  readonly fusedOutputs?: readonly string[];
  /** A `gs://` prefix that it stages under, if not the pipeline's own. */
  readonly tempLocation?: string;
  /** What it uses outside the pipeline. A deployment is granted these and no more. */
  readonly needs?: readonly Need[];
  /** Whether each bounded run takes the place of what earlier runs wrote. */
  readonly overwrites?: boolean;
  /** Refuses, when the pipeline is built, what cannot work. */
  check?(node: SinkNode, graph: Graph): void;
  /** What its actor must hear of in a bounded run even if no element comes. */
  initialDeliveries?(lane: Lane<SinkNode>, projectId: string): Delivery[];
  /** Starts writing the elements of one bundle. */
  open(bundle: Bundle, lane: Lane<SinkNode>): Writer<T>;
  /** What `.write` returns. Ask for each output at most once, and only when the user does. */
  result(output: <U>(tag: string) => PCollection<U>): Result;
  /** Never set. It makes TypeScript check elements against the sink. */
  readonly accepts?: (value: T) => void;
}
