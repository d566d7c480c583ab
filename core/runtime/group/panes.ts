import { END_OF_TIME } from "../../base/time.ts";
import type { Pane } from "../../model/context.ts";
import type { Windowing } from "../../model/windows.ts";
import type { Bag } from "../../base/bag.ts";
import type { Cell } from "./cells.ts";

/** The cells of one key in one window, joined. */
export interface Group extends Omit<Cell, "values"> {
  bag: Bag;
}

/** The times at which one batch is reduced. */
export interface BatchTimes {
  /** The watermark when the batch's input arrived, which decides what is late. */
  arrivalWatermark: number;
  /** The watermark once the batch is in. */
  watermark: number;
  now: number;
}

/** When stored state next needs attention, and what it holds back until then. */
export interface Timers {
  wakeAt?: number;
  dueAt?: number;
  hold?: number;
}

export interface PaneOutput {
  emit(group: Group, pane: Pane): void;
  /** Its `progress` must not be null. */
  keep(group: Group, timers: Timers): void;
  tooLate(group: Group): void;
}

interface Progress {
  panes: number;
}

const ONLY_PANE: Pane = { timing: "onTime", index: 0, nonSpeculativeIndex: 0, isLast: true };

/** Decides what becomes of the stored and the new groups that share one cell ID. */
export function reduceGroups(windowing: Windowing, groups: Group[], times: BatchTimes, output: PaneOutput): void {
  const expiryOf = (group: Group): number => Math.min(group.end + windowing.allowedLatenessMs, END_OF_TIME);
  const accepted = groups.filter((group) => {
    const isTooLate = group.progress === null && expiryOf(group) <= times.arrivalWatermark;
    if (isTooLate) output.tooLate(group);
    return !isTooLate;
  });
  for (const group of mergeWindows(accepted, windowing.windowFn.merges === true)) {
    let { panes } = (group.progress as Progress | null) ?? { panes: 0 };
    const isLast = expiryOf(group) <= times.watermark;
    if (group.end > times.watermark) {
      output.keep({ ...group, progress: { panes } }, { wakeAt: group.end, hold: group.timestamp });
      continue;
    }
    if (group.rows > 0) {
      const timing = group.end <= times.arrivalWatermark ? "late" : "onTime";
      const isOnly = isLast && panes === 0 && timing === "onTime";
      output.emit(group, isOnly ? ONLY_PANE : { timing, index: panes, nonSpeculativeIndex: panes, isLast });
      panes++;
    }
    if (!isLast) output.keep({ ...group, rows: 0, progress: { panes } }, { wakeAt: expiryOf(group) });
  }
}

function mergeWindows(groups: Group[], overlapsMerge: boolean): Group[] {
  if (groups.length < 2) return groups;
  const merged: Group[] = [];
  for (const group of groups.sort((a, b) => a.start - b.start)) {
    const last = merged.at(-1);
    if (!last || (overlapsMerge && group.start >= last.end)) {
      merged.push(group);
      continue;
    }
    last.end = Math.max(last.end, group.end);
    last.timestamp = last.end - 1;
    last.rows += group.rows;
    last.progress ??= group.progress;
    for (const chunk of group.bag.chunks()) last.bag.add(chunk);
  }
  return merged;
}
