import ms from "ms";
import { invalidPipeline, preview } from "./errors.ts";

/** Milliseconds, or a number with a unit: `"500ms"`, `"30s"`, `"5m"`, `"1h"`, `"7d"`. */
export type Duration = number | string;

export const SECOND_MS = 1000;
export const MINUTE_MS = 60 * SECOND_MS;
export const HOUR_MS = 60 * MINUTE_MS;
export const DAY_MS = 24 * HOUR_MS;

/** The ends of event time. They are finite so that they survive JSON. A watermark at `END_OF_TIME` means "done". */
export const START_OF_TIME = -8.64e15;
export const END_OF_TIME = 8.64e15;

export function toMilliseconds(duration: Duration, option: string): number {
  // "60" may be meant as seconds, so text needs its unit.
  const value =
    typeof duration === "string" && /[a-z]$|^0$/i.test(duration) ? ms(duration as ms.StringValue) : duration;
  if (typeof value === "number" && value >= 0 && Number.isFinite(value)) return value;
  throw invalidPipeline(`${option}: ${preview(duration)} is not a duration. Write it like "30s", "5m", "1h" or "7d".`);
}

/** Doubles from `firstMs` with each failure, up to `longestMs`. */
export function backoffMs(failures: number, firstMs: number, longestMs: number): number {
  return Math.min(firstMs * 2 ** Math.max(failures - 1, 0), longestMs);
}
