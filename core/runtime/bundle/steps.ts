import { preview, WeirflowError } from "../../base/errors.ts";
import { END_OF_TIME } from "../../base/time.ts";
import { copyOf, isPromiseLike } from "../../base/values.ts";
import type { Context, Receiver } from "../../model/context.ts";
import { isGlobal, type Windowing } from "../../model/windows.ts";
import type { Callback, StepNode } from "../../plan/graph.ts";
import type { Bundle } from "./bundle.ts";

const DEFAULT_CONCURRENCY = 16;

export function openStep(node: StepNode, bundle: Bundle): Receiver {
  const { operation } = node;
  const next = bundle.output(node);
  if (operation.type === "windowInto") return assignWindows(node.traits.windowing, next);
  const calling = <Result>(check: Check<Result> | undefined, deliver: Deliver<Result>): Receiver =>
    callEach(node, bundle, operation, check, deliver);

  switch (operation.type) {
    case "map":
      return calling(undefined, (result, _, at) => next(result, at));
    case "filter":
      return calling(undefined, (keep, value, at) => void (keep && next(value, at)));
    case "keyBy":
      return calling(undefined, (key, value, at) => next([key, value], at));
    case "flatMap":
      return calling(allOutputs, (outputs, _, at) => {
        for (let i = 0; i < outputs.length; i++) next(outputs[i], at);
      });
    case "withTimestamps": {
      const rewindowed = isGlobal(node.traits.windowing) ? next : assignWindows(node.traits.windowing, next);
      return calling(toTimestamp, (timestamp, value, at) => {
        const before = at.timestamp;
        at.timestamp = timestamp;
        rewindowed(value, at);
        at.timestamp = before;
      });
    }
  }
}

/** Turns what a callback returned into what is passed on. If it throws, the call as a whole has failed. */
type Check<Result> = (returned: unknown) => Result | Promise<Result>;
type Deliver<Result> = (result: Result, value: unknown, at: Context<unknown>) => void;

/** Calls a callback for each element. A promise is paid for only when the callback returns one. */
function callEach<Result>(
  node: StepNode,
  bundle: Bundle,
  { fn, concurrency = DEFAULT_CONCURRENCY }: { fn: Callback; concurrency?: number },
  check: Check<Result> | undefined,
  deliver: Deliver<Result>,
): Receiver {
  // A callback that declares no context gets the shared one, which saves an object for each element.
  const contextFor =
    fn.length === 1 && Object.keys(node.sides).length === 0 ? undefined : bundle.contextFor(node.sides);
  const waiting: { value: unknown; at: Context<unknown> }[] = [];
  let nextWaiting = 0;
  let inFlight = 0;

  const finishLater = async (returned: PromiseLike<unknown>, value: unknown, at: Context<unknown>): Promise<void> => {
    inFlight++;
    await Promise.resolve(returned)
      .then(check)
      .then(
        (result) => deliver(result, value, at),
        (error: unknown) => bundle.reject(node.name, error, value, at),
      );
    inFlight--;
    while (inFlight < concurrency && nextWaiting < waiting.length) {
      const element = waiting[nextWaiting++];
      receive(element.value, element.at);
    }
    if (nextWaiting === waiting.length) waiting.length = nextWaiting = 0;
  };

  const receive: Receiver = (value, at) => {
    if (inFlight >= concurrency) return void waiting.push({ value, at: { ...at } });
    let result: unknown;
    try {
      result = fn(value, contextFor ? contextFor(at) : at);
      if (check && !isPromiseLike(result)) result = check(result);
    } catch (error) {
      return bundle.reject(node.name, error, value, at);
    }
    if (isPromiseLike(result)) bundle.calls.track(finishLater(result, value, { ...at }));
    else deliver(result as Result, value, at);
  };
  return receive;
}

/** A call's outputs are gathered before any goes on, so one that throws half way leaves none behind. */
function allOutputs(returned: unknown): unknown[] | Promise<unknown[]> {
  if (Array.isArray(returned)) return returned as unknown[];
  if (typeof returned === "object" && returned !== null) {
    if (Symbol.iterator in returned) return [...(returned as Iterable<unknown>)];
    if (Symbol.asyncIterator in returned) return gather(returned as AsyncIterable<unknown>);
  }
  throw new WeirflowError(
    "bad-row",
    `It returned ${preview(returned)}. Return an array or another iterable: [] for no output.`,
  );
}

async function gather(outputs: AsyncIterable<unknown>): Promise<unknown[]> {
  const gathered: unknown[] = [];
  for await (const output of outputs) gathered.push(output);
  return gathered;
}

const CANONICAL_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d:?\d\d|UTC)?)?$/;

function toTimestamp(returned: unknown): number {
  let timestamp = returned instanceof Date ? returned.getTime() : returned;
  if (typeof returned === "string") {
    // Date.parse would read a time with no zone in the machine's own.
    const [, date, time = "00:00", zone = "UTC"] = CANONICAL_TIME.exec(returned) ?? [];
    timestamp = date ? Date.parse(`${date}T${time}${zone === "UTC" ? "Z" : zone}`) : NaN;
  }
  if (typeof timestamp === "number" && Math.abs(timestamp) < END_OF_TIME / 2) return timestamp;
  throw new WeirflowError(
    "bad-row",
    `${preview(returned)} is not a timestamp. Return milliseconds since 1970, a Date, or text like "2026-01-02T03:04:05Z".`,
  );
}

function assignWindows({ windowFn }: Windowing, next: Receiver): Receiver {
  return (value, at) => {
    const before = at.window;
    const windows = windowFn.assign(at.timestamp);
    for (let i = 0; i < windows.length; i++) {
      at.window = windows[i];
      next(i < windows.length - 1 ? copyOf(value) : value, at);
    }
    at.window = before;
  };
}
