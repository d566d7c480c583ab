import type { Duration } from "../base/time.ts";
import type { Context } from "./context.ts";
import type { Outputs } from "./do-fn.ts";

/** What a stateful DoFn sees of one key in one window. */
export interface StatefulContext<K, State> extends Pick<Context, "timestamp" | "window" | "count"> {
  /** The key that the state belongs to. */
  key: K;
  /** Change it or replace it. It must be able to cross a shuffle, and is dropped when the window expires. */
  state: State;
  /** Goes back to the initial state, which takes no storage. */
  clearState(): void;
  /** `at` is an event time in milliseconds since 1970, and `after` is by the clock. It replaces a timer of that name. */
  setTimer(name: string, when: { at: number } | { after: Duration }): void;
  /** Does nothing if no timer of that name is set. */
  clearTimer(name: string): void;
}

/** A DoFn with state and timers for each key and window. Calls for one key never overlap. */
export interface StatefulDoFn<K, V, State, Out> {
  /** The state of a key that has none in this window. */
  initialState(key: K): State;
  /** What it returns or yields is the output. */
  process(element: [K, V], context: StatefulContext<K, NoInfer<State>>): Outputs<Out>;
  /** The outputs of an event-time timer have its time. */
  onTimer?(name: string, context: StatefulContext<K, NoInfer<State>>): Outputs<Out>;
}
