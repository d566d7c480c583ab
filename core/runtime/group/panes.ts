import { Bag } from "../../base/bag.ts";
import { earliest } from "../../base/values.ts";
import type { Pane } from "../../model/context.ts";
import { afterWatermark, repeatedly } from "../../model/triggers.ts";
import { expiryOf, mergesOf, type Window, type Windowing } from "../../model/windows.ts";
import { type Cell, combineTimestamps, END_OF_WINDOW } from "./cells.ts";
import { compileTrigger, type Slots, type TriggerMachine } from "./trigger-machine.ts";

/** The cells of one key in one window, joined. */
export interface Group extends Cell {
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
  /** With `isKept`, the group's values are kept for later panes too. */
  emit(group: Group, pane: Pane, isKept: boolean): void;
  /** Its `progress` must not be null. */
  keep(group: Group, timers: Timers): void;
  setAside(group: Group, reason: string): void;
}

/** What is stored of a window beside its values. A stored format. */
interface Progress {
  panes: number;
  /** How many of those came after the window had ended. */
  nonSpeculativePanes: number;
  hasEnded: boolean;
  /** Null once the trigger has finished. */
  slots: Slots | null;
}

const ONLY_PANE: Pane = Object.freeze({ timing: "onTime", index: 0, nonSpeculativeIndex: 0, isLast: true });

export function tooLateFor({ end }: Window): string {
  return `It came too late: its window ended at ${new Date(end).toISOString()}, and its allowed lateness has passed.`;
}

export function timestampOf({ timestamp, end }: Group): number {
  return Number.isNaN(timestamp) ? end - 1 : timestamp;
}

function progressOf(group: Group): Progress | null {
  return group.progress as Progress | null;
}

/** Decides what becomes of windows: which merge, which fire, and which are kept. Each fires at most once a batch. */
export class Panes {
  readonly #windowing: Windowing;
  readonly #trigger: TriggerMachine;
  readonly #times: BatchTimes;
  readonly #output: PaneOutput;

  constructor(windowing: Windowing, times: BatchTimes, output: PaneOutput) {
    this.#windowing = windowing;
    this.#trigger = compileTrigger(windowing.trigger ?? repeatedly(afterWatermark()));
    this.#times = times;
    this.#output = output;
  }

  /** The stored and the new groups that share one cell ID, as sets that are each one window from now on. */
  windowsOf(groups: Group[]): Group[][] {
    const isClosed = (group: Group): boolean => progressOf(group)?.slots === null;
    if (!groups.some(isClosed)) return this.#merging(groups);
    const closed = groups.filter(isClosed);
    const open = groups.filter((group) => {
      if (group.progress !== null) return !isClosed(group);
      if (!closed.some(({ start, end }) => start < group.end && group.start < end)) return true;
      this.#output.setAside(group, "It came after the trigger of its window had finished.");
      return false;
    });
    return [...closed.map((group) => [group]), ...this.#merging(open)];
  }

  /** Joins the parts of one window, and moves it on to the batch's watermark. */
  advance(parts: Group[]): void {
    const { arrivalWatermark, watermark, now } = this.#times;
    const stored: Group[] = [];
    let newRows = 0;
    for (const part of parts) {
      if (part.progress === null) newRows += part.rows;
      else stored.push({ ...part });
    }
    const group = this.#joined(parts);
    const expiry = expiryOf(this.#windowing, group);
    const hasExpired = expiry <= watermark;
    const isLate = group.end <= arrivalWatermark && stored.every((part) => progressOf(part)!.hasEnded);
    if (hasExpired && !isLate && stored.length === 0) return this.#output.emit(group, ONLY_PANE, false);

    const moment = { hasEnded: group.end <= watermark, now };
    const progress = (group.progress = this.#mergedProgress(group, stored, moment.hasEnded));
    const { slots } = progress;
    if (slots) {
      if (newRows > 0) this.#trigger.onRows(slots, newRows, moment);
      const fires = this.#trigger.isReady(slots, moment);
      if (fires && this.#trigger.fire(slots, moment)) progress.slots = null;
      const timing = !moment.hasEnded ? "early" : isLate ? "late" : "onTime";
      const isDue = group.rows > 0 ? fires || hasExpired : fires && timing === "onTime";
      if (isDue) this.#emit(group, progress, timing, hasExpired || !progress.slots);
      if (!progress.slots) group.bag = new Bag();
    }
    if (!hasExpired) this.#output.keep(group, this.#timers(group, progress, expiry));
  }

  #emit(group: Group, progress: Progress, timing: Pane["timing"], isLast: boolean): void {
    const nonSpeculativeIndex = timing === "early" ? -1 : progress.nonSpeculativePanes++;
    const isKept = !isLast && this.#windowing.accumulation === "accumulating";
    this.#output.emit(group, { timing, index: progress.panes++, nonSpeculativeIndex, isLast }, isKept);
    group.rows = 0;
    group.timestamp = END_OF_WINDOW;
    if (!isKept) group.bag = new Bag();
  }

  #timers(group: Group, { slots, hasEnded }: Progress, expiry: number): Timers {
    if (!slots) return { wakeAt: expiry };
    const dueAt = earliest(this.#trigger.dueTimes(slots).filter((time) => time > this.#times.now));
    if (!hasEnded) return { wakeAt: group.end, dueAt, hold: Math.min(timestampOf(group), group.end - 1) };
    // Late rows cannot hold the watermark at their own time, but their window must still be open downstream.
    return { wakeAt: expiry, dueAt, hold: group.rows > 0 ? expiry - 1 : undefined };
  }

  /** A window that has grown is a new one, so its panes count from 0 again. */
  #mergedProgress({ start, end }: Window, stored: Group[], hasEnded: boolean): Progress {
    const same = stored.find((part) => part.start === start && part.end === end);
    const { panes, nonSpeculativePanes } = same ? progressOf(same)! : { panes: 0, nonSpeculativePanes: 0 };
    const [slots = [], ...others] = stored.map((part) => progressOf(part)!.slots);
    if (stored.length === 0) this.#trigger.reset(slots!);
    for (const other of others) this.#trigger.merge(slots!, other!);
    return { panes, nonSpeculativePanes, hasEnded, slots };
  }

  #joined(parts: Group[]): Group {
    const group = parts[0];
    for (let i = 1; i < parts.length; i++) {
      const part = parts[i];
      group.start = Math.min(group.start, part.start);
      group.end = Math.max(group.end, part.end);
      group.timestamp = combineTimestamps(this.#windowing, group.timestamp, part.timestamp);
      group.rows += part.rows;
      for (const chunk of part.bag.chunks()) group.bag.add(chunk);
    }
    return group;
  }

  #merging(groups: Group[]): Group[][] {
    const merges = mergesOf(this.#windowing);
    if (groups.length === 0) return [];
    if (!merges || groups.length === 1) return [groups];
    const sets: Group[][] = [];
    let end = -Infinity;
    for (const group of groups.sort((a, b) => a.start - b.start || a.end - b.end)) {
      const set = sets.at(-1);
      if (set && (merges === true ? group.start < end : group.start === set[0].start && group.end === set[0].end)) {
        set.push(group);
      } else sets.push([group]);
      end = Math.max(end, group.end);
    }
    return merges === true ? sets : mergedByUser(sets, merges);
  }
}

/** `sets` has one member for each distinct window. Those that `merges` does not mention stay as they are. */
function mergedByUser(sets: Group[][], merges: (windows: Window[]) => Iterable<readonly Window[]>): Group[][] {
  const nameOf = ({ start, end }: Window): string => `${start}/${end}`;
  const left = new Map(sets.map((set) => [nameOf(set[0]), set]));
  const merged = [...merges(sets.map(([{ start, end }]) => ({ start, end })))].map((windows) =>
    windows.flatMap((window) => {
      const set = left.get(nameOf(window)) ?? [];
      left.delete(nameOf(window));
      return set;
    }),
  );
  return [...merged.filter((set) => set.length > 0), ...left.values()];
}
