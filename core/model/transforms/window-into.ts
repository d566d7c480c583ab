import { invalidPipeline, preview } from "../../base/errors.ts";
import { type Duration, toMilliseconds } from "../../base/time.ts";
import type { PCollection } from "../collection.ts";
import { checkTrigger, type Trigger } from "../triggers.ts";
import { ACCUMULATIONS, TIMESTAMP_COMBINERS, type WindowFn, type Windowing } from "../windows.ts";
import { addStep, type NameOptions } from "./step.ts";

/** The last argument of `windowInto`. */
export interface WindowOptions extends NameOptions {
  /** When a window is emitted. By default, when the watermark passes its end, and again for rows that come late. */
  trigger?: Trigger;
  /** Whether a pane repeats the rows of the panes before it. Needed with a trigger. Default `"discarding"`. */
  accumulation?: Windowing["accumulation"];
  /** How long a window stays open once the watermark has passed its end. Default 0. */
  allowedLateness?: Duration;
  /** The event time that a pane is given. Default `"endOfWindow"`. */
  timestampCombiner?: Windowing["timestampCombiner"];
  /** Allows a trigger that can finish while its window is open. Later rows become dead letters. Default false. */
  allowUnsafeTrigger?: boolean;
}

export function windowInto<T>(input: PCollection<T>, windowFn: WindowFn, options: WindowOptions = {}): PCollection<T> {
  const name = input.graph.claim("windowInto", options.name);
  if (typeof windowFn?.assign !== "function" || typeof windowFn.name !== "string") {
    throw invalidPipeline(
      `Step "${name}" needs windows, such as fixedWindows("1h") or an object with a name and assign, not ${preview(windowFn)}.`,
    );
  }
  const { trigger, accumulation = "discarding", timestampCombiner = "endOfWindow", allowUnsafeTrigger } = options;
  if (trigger !== undefined) checkTrigger(trigger, `Step "${name}"`);
  if (trigger && options.accumulation === undefined) {
    throw invalidPipeline(
      `Step "${name}" has a trigger, so set accumulation: "discarding" for panes that hold only new rows, or "accumulating" for panes that hold all so far.`,
    );
  }
  checkChoice(name, "accumulation", accumulation, ACCUMULATIONS);
  checkChoice(name, "timestampCombiner", timestampCombiner, TIMESTAMP_COMBINERS);
  const allowedLatenessMs = toMilliseconds(options.allowedLateness ?? 0, "allowedLateness");
  const windowing = { windowFn, trigger, accumulation, allowedLatenessMs, timestampCombiner, allowUnsafeTrigger };
  const windowed = input.with({ traits: { ...input.traits, windowing } });
  return input.outputOf(addStep(windowed, name, { type: "windowInto" }, options));
}

function checkChoice(step: string, option: string, value: string, choices: readonly string[]): void {
  if (choices.includes(value)) return;
  throw invalidPipeline(`Step "${step}": ${option} is ${preview(value)}. Use ${choices.map(preview).join(" or ")}.`);
}
