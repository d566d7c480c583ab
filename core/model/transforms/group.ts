import { invalidPipeline, preview, WeirflowError } from "../../base/errors.ts";
import type { GroupNode, Traits } from "../../plan/graph.ts";
import type { PCollection } from "../collection.ts";
import { continuationOf, firesBeforeWatermark, mayFinishEarly } from "../triggers.ts";
import { isGlobal } from "../windows.ts";
import { checkCount, type NameOptions } from "./step.ts";

/** The last argument of `groupByKey` and the other steps that shuffle by key. */
export interface GroupOptions extends NameOptions {
  /** How many invocations can work on the groups at once. Default 4, and at most 256. */
  partitions?: number;
}

export const DEFAULT_PARTITIONS = 4;
export const MAX_PARTITIONS = 256;

export function asPair(element: unknown): [unknown, unknown] {
  if (Array.isArray(element) && element.length === 2) return element as [unknown, unknown];
  throw new WeirflowError(
    "bad-row",
    `${preview(element)} is not a [key, value] pair. Put keyBy or map before this step.`,
  );
}

export function partitionsOf(step: string, { partitions = DEFAULT_PARTITIONS }: GroupOptions): number {
  return checkCount(partitions, `The partitions of "${step}"`, MAX_PARTITIONS);
}

/** `name` must have been claimed. */
export function addGroup<U>(
  input: PCollection<unknown>,
  name: string,
  details: Pick<GroupNode, "label" | "combineFn" | "fanOut" | "layout">,
  options: GroupOptions,
): PCollection<U> {
  const { displayData } = options;
  const partitions = partitionsOf(name, options);
  checkGroupable(input.traits, name);
  const { bounded, windowing } = input.traits;
  const { trigger, accumulation, allowedLatenessMs } = windowing;
  const firesAgain = !bounded && (allowedLatenessMs > 0 || firesBeforeWatermark(trigger));
  const traits = { bounded, windowing, grouped: true, repeats: firesAgain && accumulation === "accumulating" };
  const inputs = input.outputs;
  const node = input.graph.push<GroupNode>({
    role: "group",
    name,
    inputs,
    traits,
    partitions,
    displayData,
    ...details,
  });
  const hasMerged = Boolean(windowing.windowFn.merges);
  const continued = { ...windowing, hasMerged, trigger: trigger && continuationOf(trigger) };
  return input.outputOf<U>(node).with({ traits: { ...traits, windowing: continued } });
}

function checkGroupable({ bounded, windowing }: Traits, step: string): void {
  const { trigger, allowedLatenessMs, allowUnsafeTrigger } = windowing;
  if (!bounded && isGlobal(windowing) && !firesBeforeWatermark(trigger)) {
    throw invalidPipeline(
      `Step "${step}" would wait for ever: its input is unbounded, and is in the global window with no trigger that fires early. Put windowInto(fixedWindows("1h")) before it, or give windowInto a trigger such as repeatedly(afterProcessingTime("1m")).`,
    );
  }
  if (trigger && !allowUnsafeTrigger && mayFinishEarly(trigger, allowedLatenessMs > 0)) {
    throw invalidPipeline(
      `Step "${step}" has a trigger that can finish while its window is open, and rows that came after that would be set aside. Wrap it in repeatedly(…), give afterWatermark a late trigger, or set allowUnsafeTrigger.`,
    );
  }
}
