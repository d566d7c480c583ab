import type { DisplayData } from "../plan/graph.ts";
import type { PCollection } from "./collection.ts";
import type { Context } from "./context.ts";
import type { NoSides } from "./view.ts";
import type { Window } from "./windows.ts";

/** Declares the type of one tagged output. */
export interface OutputType<T> {
  /** Never set. */
  readonly element?: T;
}

export type OutputTypes = Record<string, OutputType<unknown>>;
type ElementOf<Declared> = Declared extends OutputType<infer T> ? T : never;

/** Declares a tagged output of `parDo`, as in `{ outputs: { rejected: output<string>() } }`. */
export function output<T>(): OutputType<T> {
  return {};
}

export type TaggedCollections<Main, Tags> = { main: PCollection<Main> } & {
  [Tag in keyof Tags]: PCollection<ElementOf<Tags[Tag]>>;
};

/** An output of `finishBundle`, which has no element to take its time and window from. */
export interface WindowedValue<T> {
  /** The element itself. */
  value: T;
  /** Milliseconds since 1970. */
  timestamp: number;
  /** Usually that of an element that the bundle has seen. */
  window: Window;
}

/** What a DoFn's `process` knows about its element. */
export interface ProcessContext<Sides = NoSides, Tags = Record<never, never>> extends Context<Sides> {
  /** Sends a value to a tagged output. It goes on only if the call does not throw. */
  emit: <Tag extends keyof Tags & string>(tag: Tag, value: ElementOf<Tags[Tag]>) => void;
}

/** What `finishBundle` is given. */
export interface FinishBundleContext<Tags = Record<never, never>> extends Pick<Context, "count"> {
  /** Sends a value, with its time and window, to a tagged output. */
  emit: <Tag extends keyof Tags & string>(tag: Tag, output: WindowedValue<ElementOf<Tags[Tag]>>) => void;
}

type Awaitable<T> = T | PromiseLike<T>;

/** Any number of values: an array, a generator, or nothing. */
export type Outputs<T> = Awaitable<(Iterable<T> & object) | AsyncIterable<T> | void>;

/** Element-wise work with a life cycle. One instance runs one bundle at a time, so it may keep things in its fields. */
export interface DoFn<In, Out, Sides = NoSides, Tags = Record<never, never>> {
  /** Runs once in an invocation, before its first bundle. */
  setup?(): Awaitable<void>;
  /** Runs before the first element of each bundle. It can have no outputs. */
  startBundle?(): Awaitable<void>;
  /** What it returns or yields is the main output. */
  process(element: In, context: ProcessContext<Sides, Tags>): Outputs<Out>;
  /** Its outputs commit together with the rest of the bundle's. */
  finishBundle?(context: FinishBundleContext<Tags>): Outputs<WindowedValue<Out>>;
  /** Runs at the end of an invocation that called `setup`, also when the bundle failed. */
  teardown?(): Awaitable<void>;
  /** Facts about the step that `weirflow graph` shows. */
  displayData?(): DisplayData;
}
