import { invalidPipeline, preview } from "../base/errors.ts";
import { type Duration, toMilliseconds } from "../base/time.ts";
import { checkCount } from "./transforms/step.ts";
import { known } from "./option-names.ts";

/** Says when a window is emitted. Make one with `afterWatermark`, `afterCount` and their kin. */
export type Trigger =
  | { readonly type: "watermark"; readonly early?: Trigger; readonly late?: Trigger }
  | { readonly type: "count"; readonly count: number }
  | { readonly type: "processingTime"; readonly delayMs: number }
  | { readonly type: "repeatedly" | "any" | "all" | "each" | "orFinally"; readonly parts: readonly Trigger[] };

/** Fires when the watermark passes the end of the window. `early` repeats before that, and `late` after it. */
export function afterWatermark(options: { early?: Trigger; late?: Trigger } = {}): Trigger {
  const { early, late } = known("afterWatermark", options);
  for (const part of [early, late]) if (part !== undefined) checkTrigger(part, "afterWatermark");
  return { type: "watermark", early, late };
}

/** Fires once, when at least `count` rows have come. */
export function afterCount(count: number): Trigger {
  return { type: "count", count: checkCount(count, "The count of afterCount") };
}

/** Fires once, this long by the clock after the first row came. In the cloud it may be up to a minute later. */
export function afterProcessingTime(delay: Duration): Trigger {
  return { type: "processingTime", delayMs: toMilliseconds(delay, "afterProcessingTime") };
}

/** Starts `trigger` afresh whenever it finishes. */
export function repeatedly(trigger: Trigger): Trigger {
  return composite("repeatedly", "repeatedly", [trigger]);
}

/** Fires when any of the triggers would. */
export function afterAny(...triggers: Trigger[]): Trigger {
  return composite("any", "afterAny", triggers);
}

/** Fires when all of the triggers would. */
export function afterAll(...triggers: Trigger[]): Trigger {
  return composite("all", "afterAll", triggers);
}

/** Follows each trigger until it finishes, and then the next. */
export function afterEach(...triggers: Trigger[]): Trigger {
  return composite("each", "afterEach", triggers);
}

/** Follows `trigger`, but fires one last time when `until` would. */
export function orFinally(trigger: Trigger, until: Trigger): Trigger {
  return composite("orFinally", "orFinally", [trigger, until]);
}

function composite(type: Extract<Trigger, { parts: unknown }>["type"], name: string, parts: Trigger[]): Trigger {
  if (parts.length === 0) throw invalidPipeline(`${name} needs at least one trigger.`);
  for (const part of parts) checkTrigger(part, name);
  return { type, parts };
}

const TYPES = ["watermark", "count", "processingTime", "repeatedly", "any", "all", "each", "orFinally"];

export function checkTrigger(trigger: Trigger, user: string): void {
  if (TYPES.includes(trigger?.type)) return;
  throw invalidPipeline(
    `${user} needs a trigger, such as afterWatermark() or afterCount(10), not ${preview(trigger)}.`,
  );
}

export function describeTrigger(trigger: Trigger | undefined): string {
  if (!trigger) return "none";
  if (trigger.type === "count") return `count(${trigger.count})`;
  if (trigger.type === "processingTime") return `processingTime(${trigger.delayMs})`;
  const parts = trigger.type === "watermark" ? [trigger.early, trigger.late] : trigger.parts;
  return `${trigger.type}(${parts.map(describeTrigger).join()})`;
}

/** Whether it can fire in a window that never ends. */
export function firesBeforeWatermark(trigger: Trigger | undefined): boolean {
  if (!trigger) return false;
  if (trigger.type === "watermark") return firesBeforeWatermark(trigger.early);
  if (!("parts" in trigger)) return true;
  if (trigger.type === "each") return firesBeforeWatermark(trigger.parts[0]);
  return trigger.type === "all" ? trigger.parts.every(firesBeforeWatermark) : trigger.parts.some(firesBeforeWatermark);
}

/** Whether it can finish while its window still takes rows. */
export function mayFinishEarly(trigger: Trigger, allowsLateness: boolean): boolean {
  const may = (part: Trigger): boolean => mayFinishEarly(part, allowsLateness);
  switch (trigger.type) {
    case "watermark":
      return allowsLateness && !trigger.late;
    case "repeatedly":
      return false;
    case "any":
      return trigger.parts.some(may);
    case "all":
    case "each":
      return trigger.parts.every(may);
    case "orFinally":
      return may(trigger.parts[0]) || allowsLateness || firesBeforeWatermark(trigger.parts[1]);
    default:
      return true;
  }
}

/** The trigger of a later group in the same windows. It passes on each pane as it comes, and waits for no more. */
export function continuationOf(trigger: Trigger): Trigger {
  if (trigger.type === "watermark") {
    const { early, late } = trigger;
    return { type: "watermark", early: early && continuationOf(early), late: late && continuationOf(late) };
  }
  // Whether one key's trigger has finished says nothing of the keys that are regrouped with it.
  return repeatedly(firesBeforeWatermark(trigger) ? afterCount(1) : afterWatermark());
}
