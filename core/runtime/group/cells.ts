import { mergesOf, type Window, type Windowing } from "../../model/windows.ts";

/** Where a cell lies in a run. Cells in one place are reduced together. */
export interface Place {
  /** The canonical form of its key. */
  id: string;
  start: number;
  end: number;
}

/** What goes with some of the values, or accumulators, of one key in one window. A run is a block of cells in order. */
export interface Cell extends Place {
  key: unknown;
  /** The time that its pane will have, or `END_OF_WINDOW`. */
  timestamp: number;
  /** How many rows it stands for that no pane has shown yet. */
  rows: number;
  /** Null for new input. In stored state, what the trigger remembers. */
  progress: unknown;
}

export function placeOf({ id, start, end }: Place): Place {
  return { id, start, end };
}

export type Order = (a: Place, b: Place) => number;

export function compareIds(a: string, b: string): number {
  return a < b ? -1 : a === b ? 0 : 1;
}

export function compareWindows(a: Window, b: Window): number {
  if (a.end !== b.end) return a.end < b.end ? -1 : 1;
  return a.start < b.start ? -1 : a.start === b.start ? 0 : 1;
}

const byKey: Order = (a, b) => compareIds(a.id, b.id);
const byWindowAndKey: Order = (a, b) => compareWindows(a, b) || compareIds(a.id, b.id);

/**
 * Windows that merge are reduced together for each key. Others sort by their end first, so that the windows which
 * close together lie together. Stored state is in this order, so it can never change.
 */
export function orderOf(windowing: Windowing): Order {
  return mergesOf(windowing) ? byKey : byWindowAndKey;
}

/** Stands for a window's last instant, which moves when windows merge. */
export const END_OF_WINDOW = NaN;

export function combineTimestamps({ timestampCombiner }: Windowing, a: number, b: number): number {
  if (Number.isNaN(a) || Number.isNaN(b)) return Number.isNaN(a) ? b : a;
  return timestampCombiner === "latest" ? Math.max(a, b) : Math.min(a, b);
}
