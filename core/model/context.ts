import type { Window } from "./windows.ts";

/** One version of a file that rows are read from. */
export interface FileInfo {
  /** `gs://bucket/name`, or an absolute path. */
  uri: string;
  /** The object's name within its bucket, or the last part of a plain path. */
  name: string;
  /** Grows each time the file is written. */
  generation: string;
  /** When it was last written, in milliseconds since 1970. */
  updated: number;
  /** The object's custom metadata. A local file has none. */
  metadata: Record<string, string>;
}

/** Which firing of its window an element comes from. */
export interface Pane {
  /** When it fired, against the watermark passing the end of the window. `"unknown"` before any group. */
  timing: "early" | "onTime" | "late" | "unknown";
  /** Counts a window's panes from 0. */
  index: number;
  /** Counts from the on-time pane, and is -1 before it. */
  nonSpeculativeIndex: number;
  /** Whether the window will fire no more. */
  isLast: boolean;
}

export const NO_FIRING: Pane = Object.freeze({ timing: "unknown", index: 0, nonSpeculativeIndex: 0, isLast: true });

/** What a callback knows about its element. */
export interface Context<Sides = Record<never, never>> {
  /** Event time, in milliseconds since 1970. */
  timestamp: number;
  /** The global window, until `windowInto` gives another. */
  window: Window;
  /** The firing of the last group that it came from. */
  pane: Pane;
  /** The side inputs, under the names in the option `sides`. */
  sides: Sides;
  /** The file that the element was read from. Set from a file source until the first shuffle. */
  file: FileInfo;
  /** The line, from 1, on which its row starts. Set as long as `file` is. */
  line: number;
  /** Adds `amount`, by default 1, to a named counter, once however often the work is retried. */
  count: (name: string, amount?: number) => void;
}

/** Takes the next element. The caller reuses `at`, so whoever keeps it must copy it. */
export type Receiver<T = unknown> = (value: T, at: Context<unknown>) => void;
