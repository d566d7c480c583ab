import { DAY_MS } from "../../base/time.ts";
import { getOrCreate } from "../../base/values.ts";

const MAX_KEPT_DAYS = 50_000;

/**
 * Gives, for a time on a zone's clocks (in milliseconds, as if it were UTC), the offsets that it may have: two in the
 * hour that repeats when clocks go back, and none in the hour that is skipped.
 */
export function zoneOffsets(timeZone: string): (localMs: number) => number[] {
  const format = new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" });
  const offsetAt = (instantMs: number): number => {
    const [, sign, hours = 0, minutes = 0, seconds = 0] =
      /GMT(?:([+-])(\d+):(\d+)(?::(\d+))?)?$/.exec(format.format(instantMs)) ?? [];
    return (sign === "-" ? -1000 : 1000) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
  };
  const byDay = new Map<number, number[]>();
  return (localMs) => {
    const day = Math.floor(localMs / DAY_MS);
    if (byDay.size > MAX_KEPT_DAYS) byDay.clear();
    const nearby = getOrCreate(byDay, day, () => [...new Set([-1, 2].map((days) => offsetAt((day + days) * DAY_MS)))]);
    return nearby.length === 1 ? nearby : nearby.filter((offset) => offsetAt(localMs - offset) === offset);
  };
}
