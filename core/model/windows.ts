import { invalidPipeline } from "../base/errors.ts";
import { DAY_MS, type Duration, END_OF_TIME, START_OF_TIME, toMilliseconds } from "../base/time.ts";
import { describeTrigger, type Trigger } from "./triggers.ts";
import { known } from "./option-names.ts";

/** The event times from `start` up to but not including `end`, in milliseconds since 1970. */
export interface Window {
  /** The first instant. */
  readonly start: number;
  /** The instant after the last. */
  readonly end: number;
}

/** Says which windows an element is in. `fixedWindows` and its kin give one, or write your own. */
export interface WindowFn<in T = unknown> {
  /** Says which windows these are, sizes included. Stored state is kept under it. */
  readonly name: string;
  /** An element's windows. For a side input's windows it is also asked with no element. */
  readonly assign: (timestamp: number, element?: T) => readonly Window[];
  /**
   * `true` makes one window of those that overlap, within each key. A function is given a key's windows, and gives
   * the sets that are each to become one, from their first start to their last end.
   */
  readonly merges?: boolean | ((windows: readonly Window[]) => Iterable<readonly Window[]>);
  /** The time that the `"earliestTransformed"` timestamp combiner takes in place of an element's own. */
  readonly outputTime?: (timestamp: number, window: Window) => number;
}

export const ACCUMULATIONS = ["discarding", "accumulating"] as const;
export const TIMESTAMP_COMBINERS = ["endOfWindow", "earliest", "latest", "earliestTransformed"] as const;

/** How a collection is divided in time, and when its groups are emitted. */
export interface Windowing {
  windowFn: WindowFn;
  /** Set behind a group that has merged them. Merging again would give results that depend on timing. */
  hasMerged?: boolean;
  /** Undefined for the default trigger. */
  trigger?: Trigger;
  allowUnsafeTrigger?: boolean;
  accumulation: (typeof ACCUMULATIONS)[number];
  allowedLatenessMs: number;
  timestampCombiner: (typeof TIMESTAMP_COMBINERS)[number];
}

export const GLOBAL_WINDOW: Window = Object.freeze({ start: START_OF_TIME, end: END_OF_TIME - DAY_MS });

const MAX_OVERLAP = 100_000;

const globalWindows = [GLOBAL_WINDOW];
const globalWindowFn: WindowFn = { name: "global", assign: () => globalWindows };

export const DEFAULT_WINDOWING: Windowing = {
  windowFn: globalWindowFn,
  accumulation: "discarding",
  allowedLatenessMs: 0,
  timestampCombiner: "endOfWindow",
};

export function isGlobal(windowing: Windowing): boolean {
  return windowing.windowFn === globalWindowFn;
}

/** Everything about a windowing that its stored state depends on. */
export function describeWindowing({ windowFn, hasMerged, trigger }: Windowing): string {
  return `${windowFn.name}${hasMerged ? " merged" : ""}${trigger ? ` on ${describeTrigger(trigger)}` : ""}`;
}

/** How a group is to merge these windows, if at all. */
export function mergesOf({ windowFn, hasMerged }: Windowing): WindowFn["merges"] {
  return !hasMerged && windowFn.merges;
}

/** The watermark at which a window stops taking rows, and its state is dropped. */
export function expiryOf({ allowedLatenessMs }: Windowing, { end }: Window): number {
  return Math.min(end + allowedLatenessMs, END_OF_TIME);
}

export function isWindow(window: Window | undefined): window is Window {
  return (
    typeof window?.start === "number" &&
    typeof window.end === "number" &&
    window.start < window.end &&
    window.start >= START_OF_TIME &&
    window.end < END_OF_TIME
  );
}

/** One window for all time, which is where every element starts. */
export function globalWindow(): WindowFn {
  return globalWindowFn;
}

/** Windows of one size, end to end, aligned to 1970 plus `offset`. */
export function fixedWindows(size: Duration, options: { offset?: Duration } = {}): WindowFn {
  return slidingWindows(size, size, options);
}

/** Windows of `size`, with a new one starting every `period`. */
export function slidingWindows(size: Duration, period: Duration, options: { offset?: Duration } = {}): WindowFn {
  const sizeMs = positive(size, "window size");
  const periodMs = positive(period, "window period");
  const offsetMs = toMilliseconds(known("windows", options).offset ?? 0, "window offset") % periodMs;
  if (sizeMs / periodMs > MAX_OVERLAP) {
    throw invalidPipeline(`slidingWindows would put each row in over ${MAX_OVERLAP} windows. Give it a longer period.`);
  }
  // Neighbouring elements mostly share their windows, so the last answer is kept with the times it holds for.
  let last = { from: 0, until: 0, windows: [] as Window[] };
  return {
    name: sizeMs === periodMs ? `fixed(${sizeMs}+${offsetMs})` : `sliding(${sizeMs}/${periodMs}+${offsetMs})`,
    assign(timestamp) {
      if (timestamp >= last.from && timestamp < last.until) return last.windows;
      const newest = Math.floor((timestamp - offsetMs) / periodMs) * periodMs + offsetMs;
      last = { from: newest, until: newest + periodMs, windows: [] };
      let start = newest;
      for (; start + sizeMs > timestamp; start -= periodMs) {
        last.windows.push({ start, end: start + sizeMs });
        last.until = Math.min(last.until, start + sizeMs);
      }
      last.from = Math.max(last.from, start + sizeMs);
      return last.windows;
    },
  };
}

/** Per key, runs of elements that are less than `gap` apart. */
export function sessions(gap: Duration): WindowFn {
  const gapMs = positive(gap, "session gap");
  return { name: `sessions(${gapMs})`, merges: true, assign: (start) => [{ start, end: start + gapMs }] };
}

function positive(duration: Duration, option: string): number {
  const milliseconds = toMilliseconds(duration, option);
  if (milliseconds === 0) throw invalidPipeline(`A ${option} must be more than zero.`);
  return milliseconds;
}
