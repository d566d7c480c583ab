import { invalidPipeline, preview } from "../../base/errors.ts";
import { getOrCreate } from "../../base/values.ts";
import {
  type Callback,
  type CallbackType,
  type DisplayData,
  type GraphNode,
  type Operation,
  type Output,
  type ReshuffleNode,
  runsFused,
  type Sides,
  type StepNode,
  viewsOf,
} from "../../plan/graph.ts";
import type { PCollection } from "../collection.ts";
import type { NoSides, SideViews } from "../view.ts";
import { isGlobal } from "../windows.ts";

/** What every step takes, as its last argument. */
export interface NameOptions {
  /** Shown in errors and graphs. Stored state is kept under it. By default the transform's own name, numbered. */
  name?: string;
  /** Facts about the step that `weirflow graph` shows. Default: none. */
  displayData?: DisplayData;
}

/** The last argument of `map`, `filter` and the other steps that call a function for each element. */
export interface StepOptions<S extends SideViews = NoSides> extends NameOptions {
  /** The side inputs that the callback finds in `context.sides`. Default: none. */
  sides?: S;
  /** How many calls of an async callback may be in flight in one task. Default 16. */
  concurrency?: number;
}

export function checkCount(value: number, what: string, most = Number.MAX_SAFE_INTEGER): number {
  if (Number.isInteger(value) && value >= 1 && value <= most) return value;
  const range = most === Number.MAX_SAFE_INTEGER ? "of 1 or more" : `from 1 to ${most}`;
  throw invalidPipeline(`${what} must be a whole number ${range}, not ${preview(value)}.`);
}

export function checkCallback(fn: unknown, step: string): Callback {
  if (typeof fn === "function") return fn as Callback;
  throw invalidPipeline(`Step "${step}" needs a function, and was given ${preview(fn)}.`);
}

export function addCallback<U>(
  input: PCollection<unknown>,
  type: CallbackType,
  fn: unknown,
  options: StepOptions<SideViews> = {},
): PCollection<U> {
  const name = input.graph.claim(type, options.name);
  const node = addStep(input, name, { type, fn: checkCallback(fn, name) }, options);
  // A new timestamp gives new windows, which have not been merged.
  if (type === "withTimestamps")
    node.traits = { ...node.traits, windowing: { ...node.traits.windowing, hasMerged: false } };
  return input.outputOf(node);
}

/** A step inside one of the built-in transforms. `fn` may change its element only through `userCode`. */
export function addHelper<U>(
  input: PCollection<unknown>,
  name: string,
  type: CallbackType,
  fn: (value: never, context: never) => unknown,
  options?: StepOptions<SideViews>,
  userCode?: unknown,
): PCollection<U> {
  const node = addStep(input, name, { type, fn: fn as Callback }, options);
  return input.outputOf(Object.assign(node, { userCode }));
}

/** `name` must have been claimed. */
export function addStep(
  input: PCollection<unknown>,
  name: string,
  operation: Operation,
  options: StepOptions<SideViews> = {},
): StepNode {
  const { concurrency, displayData } = options;
  if (concurrency !== undefined) checkCount(concurrency, `The concurrency of "${name}"`);
  const sides = sidesFor(input, name, options.sides);
  const { outputs: inputs, traits } = readyFor(input, sides, options.name);
  const label = operation.type;
  const userCode: unknown =
    label === "windowInto" ? undefined : label === "parDo" ? Reflect.get(operation.fn, "process") : operation.fn;
  return input.graph.push({
    role: "step",
    name,
    label,
    inputs,
    traits,
    operation,
    userCode,
    sides,
    concurrency,
    displayData,
  });
}

export function reshuffle<T>(input: PCollection<T>, kind: string, { name, displayData }: NameOptions): PCollection<T> {
  const node = { role: "reshuffle", label: kind, inputs: input.outputs, traits: input.traits, displayData } as const;
  return input.outputOf(input.graph.add<ReshuffleNode>(kind, name, node));
}

export function sidesFor(input: PCollection<unknown>, step: string, views: SideViews = {}): Sides {
  const sides: Sides = {};
  for (const [name, view] of Object.entries(views)) {
    if (!input.graph.nodes.includes(view?.node)) {
      throw invalidPipeline(
        `Step "${step}": sides.${name} is not a view. Make one with asSingleton(), asArray(), asMap() or asMultimap().`,
      );
    }
    if (isGlobal(input.traits.windowing) && !isGlobal(view.node.traits.windowing)) {
      throw invalidPipeline(
        `Step "${step}" is in the global window, so it cannot tell which window of sides.${name} to read. Put its input in windows, or put windowInto(globalWindow()) before the view.`,
      );
    }
    sides[name] = view.node;
  }
  return sides;
}

/** Elements that wait for an event-driven side input are event-driven themselves. */
export function waitingFor<T>(input: PCollection<T>, sides: Sides): PCollection<T> {
  const bounded = input.traits.bounded && Object.values(sides).every((view) => view.traits.bounded);
  return input.with({ traits: { ...input.traits, bounded } });
}

/**
 * Makes a step wait for its side inputs. Where it can, the whole source waits and its rows are not stored twice.
 * Otherwise they wait behind a reshuffle: the side input may be made from them, or be ready a window at a time.
 */
export function readyFor<T>(input: PCollection<T>, sides: Sides, step: string | undefined): PCollection<T> {
  const views = Object.values(sides);
  if (views.length === 0) return input;
  const { sourceWaits } = input.graph;
  const stages = new Set(input.outputs.flatMap(stagesOf));
  const needed = new Set<GraphNode>(views);
  for (const node of needed) {
    const producers = node.inputs.map((each) => each.node);
    for (const each of [...producers, ...viewsOf(node), ...(sourceWaits.get(node) ?? [])]) needed.add(each);
  }
  const sourcesCanWait =
    views.every((view) => view.traits.bounded) &&
    [...stages].every((stage) => stage.role === "source" && !needed.has(stage)) &&
    ![...needed].some((node) => node.role === "sink");
  if (!sourcesCanWait) return reshuffle(waitingFor(input, sides), "awaitSides", { name: step && `${step}/awaitSides` });
  for (const stage of stages) getOrCreate(sourceWaits, stage, () => []).push(...views);
  return input;
}

/** The nodes at the heads of the stages that make an output. */
function stagesOf(output: Output): GraphNode[] {
  return runsFused(output) ? output.node.inputs.flatMap(stagesOf) : [output.node];
}
