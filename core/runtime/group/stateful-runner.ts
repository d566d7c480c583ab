import { Bag } from "../../base/bag.ts";
import { preview, WeirflowError } from "../../base/errors.ts";
import { toMilliseconds } from "../../base/time.ts";
import { earliest, isPromiseLike } from "../../base/values.ts";
import type { Context } from "../../model/context.ts";
import type { StatefulContext } from "../../model/stateful-do-fn.ts";
import { expiryOf } from "../../model/windows.ts";
import type { GroupNode } from "../../plan/graph.ts";
import type { Bundle } from "../bundle/bundle.ts";
import { allOutputs, type Gathered, sendAll } from "../bundle/calls.ts";
import { letterFor } from "../bundle/dead-letters.ts";
import { keepInput, mayChangeInput } from "../bundle/keep-input.ts";
import { copyOutput } from "../bundle/step-error.ts";
import type { BatchTimes, Group, PaneOutput } from "./panes.ts";

/** A stored format. */
interface Timer {
  name: string;
  /** The event time of its outputs. Unless it is `dueAt` a time by the clock, it fires when the watermark passes that. */
  timestamp: number;
  dueAt: number | null;
}

/** One key in one window. A call that throws leaves the one from before it in place. */
interface Kept {
  /** Empty for the initial state. */
  state: [] | [unknown];
  timers: Timer[];
}

/** How a stateful DoFn's values cross the shuffle. */
type Timed = [timestamp: number, value: unknown];

const DRAIN_EVERY_CALLS = 2000;

/** Runs a stateful DoFn in the place of a trigger: first on a key's new values, and then on its timers that are due. */
export class StatefulRunner {
  readonly #bundle: Bundle;
  readonly #node: GroupNode;
  readonly #times: BatchTimes;
  readonly #output: PaneOutput;
  readonly #at: Context;
  readonly #send: (all: Gathered, at: Context) => void;
  readonly #mayChange: boolean;
  #kept: Kept = { state: [], timers: [] };
  #calls = 0;

  constructor(bundle: Bundle, node: GroupNode, times: BatchTimes, output: PaneOutput) {
    this.#bundle = bundle;
    this.#node = node;
    this.#mayChange = mayChangeInput(Reflect.get(node.stateful!, "process"));
    this.#times = times;
    this.#output = output;
    this.#at = bundle.newContext();
    this.#send = sendAll(node, bundle, bundle.output(node));
  }

  async advance(parts: Group[]): Promise<void> {
    const [group] = parts;
    const { key, start, end } = group;
    const fn = this.#node.stateful!;
    this.#at.window = { start, end };
    this.#kept = (group.progress as Kept | null) ?? { state: [], timers: [] };
    for (const { bag } of parts) {
      for (const chunk of bag.chunks()) {
        for (const timed of (chunk as Timed[]).sort((a, b) => a[0] - b[0])) {
          const pending = this.#call(key, timed, (context) => fn.process([context.key, timed[1]], context));
          if (pending) await pending;
        }
      }
    }

    const { watermark, now } = this.#times;
    const expiry = expiryOf(this.#node.traits.windowing, group);
    // A window that expires fires its clock timers too, once, so that nothing they would have flushed is lost.
    const cutShort = new Set(expiry <= watermark ? this.#kept.timers : []);
    const isDue = (timer: Timer): boolean =>
      timer.dueAt === null ? timer.timestamp < watermark : timer.dueAt <= now || cutShort.has(timer);
    for (let due; (due = this.#kept.timers.filter(isDue)).length > 0;) {
      const timer = due.reduce((a, b) => (b.timestamp < a.timestamp ? b : a));
      this.#kept.timers = this.#kept.timers.filter((other) => other !== timer);
      await this.#call(key, [timer.timestamp], (context) => fn.onTimer!(timer.name, context));
    }

    const { state, timers } = this.#kept;
    if (expiry <= watermark || state.length + timers.length === 0) return;
    const wakeAt = earliest([expiry, ...timers.map((timer) => (timer.dueAt === null ? timer.timestamp + 1 : expiry))]);
    const dueAt = earliest(timers.map((timer) => timer.dueAt ?? undefined));
    const hold = earliest(timers.map(({ timestamp }) => Math.max(timestamp, this.#times.arrivalWatermark)));
    this.#output.keep({ ...group, rows: 0, bag: new Bag(), progress: this.#kept }, { wakeAt, dueAt, hold });
  }

  /** `input` has no value for a timer. A promise is paid for only when the call is async, or the bundle must write. */
  #call(
    key: unknown,
    input: Timed | [timestamp: number],
    call: (context: StatefulContext<unknown, unknown>) => unknown,
  ): Promise<void> | undefined {
    const at = this.#at;
    at.timestamp = input[0];
    const after = { ...this.#kept };
    const given = this.#mayChange ? keepInput(input) : input;
    const fail = (error: unknown): undefined => {
      const { name } = this.#node;
      if (input.length === 2) this.#bundle.reject(name, error, [key, given], at);
      else this.#bundle.setAside({ ...letterFor(name, error), key: preview(key), window: at.window });
    };
    const succeed = (outputs: Gathered): Promise<void> | undefined => {
      this.#kept = after;
      // An output may be part of the state, which later calls go on changing.
      this.#send(copyOutput(this.#node, Array.isArray(outputs) ? outputs : (outputs.values as Gathered)), at);
      return ++this.#calls % DRAIN_EVERY_CALLS === 0 || this.#bundle.backlog.isFull ? this.#bundle.drain() : undefined;
    };
    const gather = (returned: unknown): Gathered | Promise<Gathered> => allOutputs(returned ?? []);
    let outputs: Gathered | PromiseLike<Gathered>;
    try {
      const returned = call(this.#contextFor(key, after));
      outputs = isPromiseLike(returned) ? returned.then(gather) : gather(returned);
    } catch (error) {
      return fail(error);
    }
    return isPromiseLike(outputs) ? Promise.resolve(outputs).then(succeed, fail) : succeed(outputs);
  }

  #contextFor(key: unknown, kept: Kept): StatefulContext<unknown, unknown> {
    const { timestamp, window, count } = this.#at;
    const fn = this.#node.stateful!;
    const clearTimer = (name: string): void => void (kept.timers = kept.timers.filter((timer) => timer.name !== name));
    return {
      key,
      timestamp,
      window,
      count,
      get state() {
        if (kept.state.length === 0) kept.state = [fn.initialState(key)];
        return kept.state[0];
      },
      set state(state) {
        kept.state = [state];
      },
      clearState: () => void (kept.state = []),
      clearTimer,
      setTimer: (name, when) => {
        if (!fn.onTimer) throw new WeirflowError("bad-row", `It set the timer "${name}", but has no onTimer.`);
        if ("at" in when && !(when.at < expiryOf(this.#node.traits.windowing, window))) {
          throw new WeirflowError("bad-row", `The timer "${name}" is at ${preview(when.at)}, when its window is gone.`);
        }
        clearTimer(name);
        const dueAt = "at" in when ? null : this.#times.now + Math.max(toMilliseconds(when.after, "setTimer"), 1);
        kept.timers.push({ name, timestamp: "at" in when ? when.at : timestamp, dueAt });
      },
    };
  }
}
