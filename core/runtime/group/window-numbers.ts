import { getOrCreate } from "../../base/values.ts";
import type { Window } from "../../model/windows.ts";
import { compareWindows } from "./cells.ts";

/** Numbers windows as they first come. */
export class WindowNumbers {
  /** By number. */
  readonly #windows: Window[] = [];
  /** By end, and then by start. */
  readonly #numbers = new Map<number, Map<number, number>>();
  #last: Window | undefined;
  #lastNumber = 0;

  get count(): number {
    return this.#windows.length;
  }

  numberOf(window: Window): number {
    return window === this.#last ? this.#lastNumber : this.#lookUp(window);
  }

  /** By number, each window's place in the order of a run. */
  ranks(): Uint32Array {
    const windows = this.#windows;
    const ranks = new Uint32Array(windows.length);
    [...windows.keys()].sort((a, b) => compareWindows(windows[a], windows[b])).forEach((n, rank) => (ranks[n] = rank));
    return ranks;
  }

  #lookUp(window: Window): number {
    const byStart = getOrCreate(this.#numbers, window.end, () => new Map<number, number>());
    this.#last = window;
    return (this.#lastNumber = getOrCreate(byStart, window.start, () => this.#windows.push(window) - 1));
  }
}
