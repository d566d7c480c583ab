import { invalidPipeline } from "../base/errors.ts";
import { DAY_MS, type Duration, END_OF_TIME, START_OF_TIME, toMilliseconds } from "../base/time.ts";

/** The event times from `start` up to but not including `end`, in milliseconds since 1970. */
export interface Window {
  readonly start: number;
  readonly end: number;
}

export interface WindowFn {
  /** Says which windows these are, sizes included. Stored state is kept under it. */
  readonly name: string;
  assign(timestamp: number): readonly Window[];
  /** Whether windows of one key that overlap become one. */
  readonly merges?: boolean;
}

/** How a collection is divided in time, and when its groups are emitted. */
export interface Windowing {
  windowFn: WindowFn;
  allowedLatenessMs: number;
}

export const GLOBAL_WINDOW: Window = Object.freeze({ start: START_OF_TIME, end: END_OF_TIME - DAY_MS });

const globalWindows = [GLOBAL_WINDOW];
const globalWindowFn: WindowFn = { name: "global", assign: () => globalWindows };

export const DEFAULT_WINDOWING: Windowing = { windowFn: globalWindowFn, allowedLatenessMs: 0 };

export function isGlobal(windowing: Windowing): boolean {
  return windowing.windowFn === globalWindowFn;
}

/** Everything about a windowing that its stored state depends on. */
export function describeWindowing(windowing: Windowing): string {
  return windowing.windowFn.name;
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
  const offsetMs = toMilliseconds(options.offset ?? 0, "window offset") % periodMs;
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
