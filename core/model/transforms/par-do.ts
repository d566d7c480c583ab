import { invalidPipeline, preview } from "../../base/errors.ts";
import { type AnyDoFn, type GroupNode, MAIN_OUTPUT, type ReshuffleNode } from "../../plan/graph.ts";
import type { PCollection } from "../collection.ts";
import type { Context } from "../context.ts";
import type { OutputTypes } from "../do-fn.ts";
import type { NoSides, SideViews } from "../view.ts";
import { mergesOf } from "../windows.ts";
import { asPair, type GroupOptions, partitionsOf } from "./group.ts";
import {
  addHelper,
  addStep,
  checkCallback,
  checkCount,
  type NameOptions,
  sidesFor,
  type StepOptions,
  waitingFor,
} from "./step.ts";

/** The last argument of `splittableParDo`. */
export interface SplittableOptions<S extends SideViews = NoSides> extends NameOptions {
  /** The side inputs that `process` finds in `context.sides`. Default: none. */
  sides?: S;
  /** Whether the work on one element may go on for ever, which makes the pipeline event-driven. Default false. */
  unbounded?: boolean;
}

const MAX_PARTITION_COUNT = 10_000;

function checkMethods(fn: unknown, step: string, methods: string[]): void {
  const missing = methods.find((method) => typeof (fn as Record<string, unknown> | undefined)?.[method] !== "function");
  if (missing) throw invalidPipeline(`Step "${step}" needs an object with a ${missing} method, not ${preview(fn)}.`);
}

export function parDo(
  input: PCollection<unknown>,
  doFn: AnyDoFn | object,
  options: StepOptions<SideViews> & { outputs?: OutputTypes } = {},
): unknown {
  const name = input.graph.claim("parDo", options.name);
  checkMethods(doFn, name, ["process"]);
  const fn = doFn as AnyDoFn;
  const twin = input.graph.nodes.find(
    (node) => node.role === "step" && node.operation.type === "parDo" && node.operation.fn === fn,
  );
  if (twin && (fn.startBundle !== undefined || fn.finishBundle !== undefined)) {
    throw invalidPipeline(`Steps "${twin.name}" and "${name}" share one DoFn, and so its fields. Make one for each.`);
  }
  const tags = Object.keys(options.outputs ?? {});
  if (tags.includes(MAIN_OUTPUT)) {
    throw invalidPipeline(`Step "${name}": "${MAIN_OUTPUT}" is what process returns. Give that output another tag.`);
  }
  const displayData = { ...fn.displayData?.(), ...options.displayData };
  const node = addStep(input, name, { type: "parDo", fn, tags }, { ...options, displayData });
  if (!options.outputs) return input.outputOf(node);

  const collections = Object.fromEntries([MAIN_OUTPUT, ...tags].map((tag) => [tag, input.outputOf(node, tag)]));
  return new Proxy(collections, {
    get(declared, tag) {
      if (typeof tag === "symbol" || tag in declared) return Reflect.get(declared, tag) as unknown;
      throw invalidPipeline(`Step "${name}" has no output "${tag}". It has ${Object.keys(declared).join(", ")}.`);
    },
  });
}

export function splittableParDo<U>(
  input: PCollection<unknown>,
  fn: unknown,
  options: SplittableOptions<SideViews> = {},
): PCollection<U> {
  const name = input.graph.claim("splittableParDo", options.name);
  checkMethods(fn, name, ["initialRestriction", "createTracker", "process"]);
  const sides = sidesFor(input, name, options.sides);
  const { traits } = waitingFor(input, sides);
  const node = input.graph.push<ReshuffleNode>({
    role: "reshuffle",
    name,
    label: "splittableParDo",
    inputs: input.outputs,
    traits: { ...traits, bounded: traits.bounded && !options.unbounded },
    splittable: fn as ReshuffleNode["splittable"],
    neverEnds: options.unbounded,
    sides,
    displayData: options.displayData,
  });
  return input.outputOf(node);
}

export function statefulParDo<U>(input: PCollection<unknown>, fn: unknown, options: GroupOptions = {}): PCollection<U> {
  const name = input.graph.claim("statefulParDo", options.name);
  checkMethods(fn, name, ["initialState", "process"]);
  if (mergesOf(input.traits.windowing)) {
    throw invalidPipeline(`Step "${name}" keeps state for each window, so its windows cannot merge. Use fixed ones.`);
  }
  const timed = addHelper(input, `${name}/timed`, "map", (element: unknown, { timestamp }: Context) => {
    const [key, value] = asPair(element);
    return [key, [timestamp, value]];
  });
  const node = input.graph.push<GroupNode>({
    role: "group",
    name,
    label: "statefulParDo",
    inputs: timed.outputs,
    traits: { ...input.traits, grouped: true },
    partitions: partitionsOf(name, options),
    stateful: fn as GroupNode["stateful"],
    layout: "stateful",
    displayData: options.displayData,
  });
  return input.outputOf(node);
}

export function partition<T>(
  input: PCollection<T>,
  count: number,
  fn: unknown,
  options: StepOptions<SideViews> = {},
): PCollection<T>[] {
  const name = input.graph.claim("partition", options.name);
  checkCount(count, `The number of partitions in "${name}"`, MAX_PARTITION_COUNT);
  const node = addStep(input, name, { type: "partition", fn: checkCallback(fn, name), count }, options);
  return Array.from({ length: count }, (_, index) => input.outputOf(node, String(index)));
}
