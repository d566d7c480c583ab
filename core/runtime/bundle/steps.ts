import { preview, WeirflowError } from "../../base/errors.ts";
import { END_OF_TIME } from "../../base/time.ts";
import type { Receiver } from "../../model/context.ts";
import { isGlobal, isWindow, type Window } from "../../model/windows.ts";
import type { StepNode } from "../../plan/graph.ts";
import type { Bundle } from "./bundle.ts";
import { allOutputs, callEach, type Check, type Deliver, sendAll } from "./calls.ts";
import { openParDo } from "./do-fns.ts";
import { copyOutput } from "./step-error.ts";

/** The function that takes a step's elements, and calls the steps behind it directly. */
export function openStep(node: StepNode, bundle: Bundle): Receiver {
  const { operation } = node;
  if (operation.type === "parDo") return openParDo(node, bundle);
  const next = bundle.output(node);
  if (operation.type === "windowInto") return assignWindows(node, bundle, next);
  const calling = <Result>(check: Check<Result> | undefined, deliver: Deliver<Result>): Receiver =>
    callEach(node, bundle, operation.fn, check, deliver);

  switch (operation.type) {
    case "map":
      return calling(undefined, (result, _, at) => next(result, at));
    case "filter":
      return calling(undefined, (keep, value, at) => void (keep && next(value, at)));
    case "keyBy":
      return calling(undefined, (key, value, at) => next([key, value], at));
    case "flatMap": {
      const send = sendAll(node, bundle, next);
      return calling(allOutputs, (outputs, _, at) => send(outputs, at));
    }
    case "partition": {
      const parts = Array.from({ length: operation.count }, (_, index) => bundle.output(node, String(index)));
      return calling(toIndex(operation.count), (index, value, at) => parts[index](value, at));
    }
    case "withTimestamps": {
      const rewindowed = isGlobal(node.traits.windowing) ? next : assignWindows(node, bundle, next);
      return calling(toTimestamp, (timestamp, value, at) => {
        const before = at.timestamp;
        at.timestamp = timestamp;
        rewindowed(value, at);
        at.timestamp = before;
      });
    }
  }
}

function toIndex(count: number): Check<number> {
  return (index) => {
    if (typeof index === "number" && Number.isInteger(index) && index >= 0 && index < count) return index;
    throw new WeirflowError("bad-row", `It gave the partition ${preview(index)}. Give one from 0 to ${count - 1}.`);
  };
}

const CANONICAL_TIME = /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d(?::?\d\d)?|UTC)?)?$/;

function parseTime(text: string): number {
  const [, date, time = "00:00", zone = "UTC"] = CANONICAL_TIME.exec(text) ?? [];
  // Date.parse would take 30 February for a day in March, and read a time with no zone in the machine's own.
  if (!date || (date.slice(8) > "28" && new Date(date).getUTCDate() !== Number(date.slice(8)))) return NaN;
  return Date.parse(`${date}T${time}${zone === "UTC" ? "Z" : zone.length === 3 ? `${zone}:00` : zone}`);
}

function toTimestamp(returned: unknown): number {
  const timestamp =
    typeof returned === "string" ? parseTime(returned) : returned instanceof Date ? returned.getTime() : returned;
  // Event time has whole milliseconds, so that a window's last instant is its end less one.
  if (typeof timestamp === "number" && Math.abs(timestamp) < END_OF_TIME / 2) return Math.floor(timestamp);
  throw new WeirflowError(
    "bad-row",
    `${preview(returned)} is not a timestamp. Return milliseconds since 1970, a Date, or text like "2026-01-02T03:04:05Z".`,
  );
}

function assignWindows(node: StepNode, bundle: Bundle, next: Receiver): Receiver {
  const { windowFn } = node.traits.windowing;
  let windows: readonly Window[] = [];
  return (value, at) => {
    try {
      const assigned = windowFn.assign(at.timestamp, value);
      if (assigned !== windows) windows = checkWindows(assigned);
    } catch (error) {
      return bundle.reject(node.name, error, value, at);
    }
    const before = at.window;
    for (let i = 0; i < windows.length; i++) {
      at.window = windows[i];
      next(i < windows.length - 1 ? copyOutput(node, value) : value, at);
    }
    at.window = before;
  };
}

function checkWindows(windows: readonly Window[]): readonly Window[] {
  if (windows instanceof Array && windows.every(isWindow)) return windows;
  throw new WeirflowError(
    "bad-row",
    `assign gave ${preview(windows)}. Give an array of { start, end }, with start first.`,
  );
}
