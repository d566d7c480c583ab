import { hashOf } from "../../base/hash.ts";

/** Each slot is a hash, a window's number, and the entry's number plus one. */
const SLOT = 3;
const GOLDEN = 0x9e3779b1;

/**
 * Numbers each pair of window and key as it first comes. A Map would leave JavaScript to hash every new string, which
 * is most of the work of a word count.
 */
export class KeyTable {
  /** By number. */
  readonly keys: (string | number)[] = [];
  #bits = 6;
  #slots = new Int32Array(SLOT << this.#bits);

  /** The pair's number, or the complement of a place to give to `add`. `key` must not be NaN. */
  find(window: number, key: string | number): number {
    const hash = hashOfPair(window, key);
    const slots = this.#slots;
    for (let at = (hash >>> (32 - this.#bits)) * SLOT; ; at = at + SLOT === slots.length ? 0 : at + SLOT) {
      const entry = slots[at + 2] - 1;
      if (entry < 0) return ~at;
      if (slots[at] === hash && slots[at + 1] === window && this.keys[entry] === key) return entry;
    }
  }

  add(missing: number, window: number, key: string | number): number {
    const at = ~missing;
    this.#slots[at] = hashOfPair(window, key);
    this.#slots[at + 1] = window;
    this.#slots[at + 2] = this.keys.push(key);
    if (this.keys.length > 1 << (this.#bits - 1)) this.#grow();
    return this.keys.length - 1;
  }

  #grow(): void {
    const old = this.#slots;
    const slots = (this.#slots = new Int32Array(SLOT << ++this.#bits));
    for (let from = 0; from < old.length; from += SLOT) {
      if (old[from + 2] === 0) continue;
      let at = (old[from] >>> (32 - this.#bits)) * SLOT;
      while (slots[at + 2] !== 0) at = (at + SLOT) % slots.length;
      for (let i = 0; i < SLOT; i++) slots[at + i] = old[from + i];
    }
  }
}

const double = new Float64Array(1);
const halves = new Int32Array(double.buffer);

function hashOfPair(window: number, key: string | number): number {
  if (typeof key === "number") double[0] = key + 0;
  const hash =
    (typeof key === "string" ? hashOf(key) : Math.imul(halves[0], GOLDEN) ^ halves[1]) + Math.imul(window, GOLDEN);
  return Math.imul(hash ^ (hash >>> 15), GOLDEN);
}
