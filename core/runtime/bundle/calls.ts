import { Bag } from "../../base/bag.ts";
import { preview, WeirflowError } from "../../base/errors.ts";
import { isPromiseLike } from "../../base/values.ts";
import type { Context, Receiver } from "../../model/context.ts";
import type { Callback, GraphNode, StepNode } from "../../plan/graph.ts";
import type { Bundle } from "./bundle.ts";
import { keepInput, mayChangeInput } from "./keep-input.ts";

const DEFAULT_CONCURRENCY = 16;
/** A call's outputs go on this many at a time. */
const CHUNK_LENGTH = 4096;
/** A function's `length` leaves out a rest parameter, one with a default, and `arguments`. */
const UNCOUNTED_PARAMETER = /\.\.\.[\w$]+\s*\)\s*(?:=>|\{)|,\s*(?:[\w$]+|\{[^}]*\})\s*=[^=>]|\barguments\b/;

/** Turns what a callback returned into what is passed on. If it throws, the call as a whole has failed. */
export type Check<Result> = (returned: unknown) => Result | Promise<Result>;
export type Deliver<Result> = (result: Result, value: unknown, at: Context<unknown>) => void;

/** Calls a callback for each element. A promise is paid for only when the callback returns one. */
export function callEach<Result>(
  node: StepNode,
  bundle: Bundle,
  fn: Callback,
  check: Check<Result> | undefined,
  deliver: Deliver<Result>,
): Receiver {
  const { concurrency = DEFAULT_CONCURRENCY, operation } = node;
  const { backlog } = bundle;
  const multiplies = operation.type === "flatMap" || operation.type === "parDo";
  // A callback that declares no context gets the shared one, which saves an object for each element.
  const contextFor =
    fn.length === 1 && !UNCOUNTED_PARAMETER.test(String(fn)) && Object.keys(node.sides).length === 0
      ? undefined
      : bundle.contextFor(node.sides);
  const mayChange = mayChangeInput(node.userCode);
  const waiting: ({ value: unknown; at: Context<unknown> } | undefined)[] = [];
  let nextWaiting = 0;
  let inFlight = 0;
  let isInBacklog = false;

  const mustWait = (): boolean => {
    if (inFlight >= concurrency) return true;
    if (!multiplies || !backlog.isFull) return false;
    if (!isInBacklog) backlog.later(rankOf(node, bundle), () => ((isInBacklog = false), resume()));
    return (isInBacklog = true);
  };

  const resume = (): void => {
    while (nextWaiting < waiting.length && !mustWait()) {
      const { value, at } = waiting[nextWaiting]!;
      waiting[nextWaiting++] = undefined;
      receive(value, at);
    }
    if (nextWaiting === waiting.length) waiting.length = nextWaiting = 0;
  };

  const finishLater = async (
    pending: PromiseLike<Result>,
    value: unknown,
    given: unknown,
    at: Context<unknown>,
  ): Promise<void> => {
    inFlight++;
    await pending.then(
      (result) => deliver(result, value, at),
      (error: unknown) => bundle.reject(node.name, error, given, at),
    );
    inFlight--;
    resume();
  };

  const receive: Receiver = (value, at) => {
    if (mustWait()) return void waiting.push({ value, at: { ...at } });
    const given = mayChange ? keepInput(value) : value;
    let result: unknown;
    try {
      result = fn(value, contextFor ? contextFor(at) : at);
      if (check) result = isPromiseLike(result) ? result.then(check) : check(result);
    } catch (error) {
      return bundle.reject(node.name, error, given, at);
    }
    if (isPromiseLike(result)) bundle.calls.track(finishLater(result as PromiseLike<Result>, value, given, { ...at }));
    else deliver(result as Result, value, at);
  };
  return receive;
}

function rankOf(node: GraphNode, bundle: Bundle): number {
  return bundle.runtime.plan.nodes.indexOf(node);
}

/** All that one call returned or yielded. */
export type Gathered = unknown[] | Bag;

/** A call's outputs are gathered before any goes on, so one that throws half way leaves none behind. */
export function allOutputs(returned: unknown): Gathered | Promise<Gathered> {
  if (Array.isArray(returned) || returned instanceof Bag) return returned as Gathered;
  if (typeof returned === "object" && returned !== null) {
    if (Symbol.iterator in returned) return gather(returned as Iterable<unknown>);
    if (Symbol.asyncIterator in returned) return gatherAsync(returned as AsyncIterable<unknown>);
  }
  throw new WeirflowError(
    "bad-row",
    `It returned ${preview(returned)}. Return an array or another iterable: [] for no output.`,
  );
}

function gather(outputs: Iterable<unknown>): Gathered {
  let bag: Bag | undefined;
  const chunk: unknown[] = [];
  for (const output of outputs) if (chunk.push(output) === CHUNK_LENGTH) (bag ??= new Bag()).add(chunk.splice(0));
  bag?.add(chunk);
  return bag ?? chunk;
}

async function gatherAsync(outputs: AsyncIterable<unknown>): Promise<Gathered> {
  const bag = new Bag();
  const chunk: unknown[] = [];
  for await (const output of outputs) if (chunk.push(output) === CHUNK_LENGTH) bag.add(chunk.splice(0));
  bag.add(chunk);
  return bag.values as Gathered;
}

/** Passes on a call's outputs. Very many go a part at a time, so that the bundle can write them out in between. */
export function sendAll(
  node: GraphNode,
  bundle: Bundle,
  next: Receiver,
): (all: Gathered, at: Context<unknown>) => void {
  const { backlog } = bundle;
  const send = (outputs: unknown[], at: Context<unknown>): void => {
    backlog.noteOutputs(outputs.length);
    for (let i = 0; i < outputs.length; i++) next(outputs[i], at);
  };
  const sendChunks = (chunks: Iterator<unknown[], void>, at: Context<unknown>): void => {
    while (!backlog.isFull) {
      const { value: chunk } = chunks.next();
      if (!chunk) return;
      send(chunk, at);
    }
    backlog.later(rankOf(node, bundle) + 0.5, () => sendChunks(chunks, at));
  };
  return (all, at) => {
    if (Array.isArray(all) && all.length <= CHUNK_LENGTH) send(all, at);
    else sendChunks(chunksOf(all), { ...at });
  };
}

function* chunksOf(all: Gathered): Generator<unknown[], void> {
  for (const part of Array.isArray(all) ? [all] : all.chunks()) {
    for (let from = 0; from < part.length; from += CHUNK_LENGTH) yield part.slice(from, from + CHUNK_LENGTH);
  }
}
