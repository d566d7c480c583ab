import { hashOf } from "../../base/hash.ts";
import { arrayOfAnything } from "../../base/values.ts";

/** Each slot is two words of the key, a word for its window and kind, and the entry's number plus one. */
const SLOT = 4;
const GOLDEN = 0x9e3779b1;
const NUMBER = 0;
const SHORT_TEXT = 1;
const LONG_TEXT = 2;
const SHORT_LENGTH = 7;

const double = new Float64Array(1);
const halves = new Int32Array(double.buffer);

/**
 * Numbers each pair of window and key as it first comes. A Map would leave JavaScript to hash every new string, which
 * is most of the work of a word count. A number or a short word fits in its slot, so finding it touches nothing else.
 */
export class KeyTable {
  /** By number. */
  readonly #keys = arrayOfAnything<string | number>();
  #bits = 6;
  #slots = new Int32Array(SLOT << this.#bits);
  /** The words of the pair that was last looked for in vain. */
  readonly #missing = new Int32Array(SLOT);

  /** The pair's number, or -1. `key` must not be NaN. */
  find(window: number, key: string | number): number {
    let low = 0;
    let high = 0;
    let kind = LONG_TEXT;
    if (typeof key === "number") {
      double[0] = key + 0;
      low = halves[0];
      high = halves[1];
      kind = NUMBER;
    } else {
      let seen = key.length > SHORT_LENGTH ? 0x100 : 0;
      for (let i = 0; i < key.length && seen < 0x100; i++) {
        const code = key.charCodeAt(i);
        seen |= code;
        if (i < 4) low = (low << 8) | code;
        else high = (high << 8) | code;
      }
      if (seen < 0x100) kind = SHORT_TEXT;
      else low = hashOf(key);
      high |= key.length << 24;
    }
    const tag = (window << 2) | kind;
    const slots = this.#slots;
    for (let at = this.#home(low, high, tag); slots[at + 3] !== 0; at = (at + SLOT) & (slots.length - 1)) {
      if (slots[at] !== low || slots[at + 1] !== high || slots[at + 2] !== tag) continue;
      if (kind !== LONG_TEXT || this.#keys[slots[at + 3] - 1] === key) return slots[at + 3] - 1;
    }
    const missing = this.#missing;
    missing[0] = low;
    missing[1] = high;
    missing[2] = tag;
    return -1;
  }

  /** Adds the pair that `find` has just failed to find, and gives its number. */
  add(key: string | number): number {
    this.#missing[3] = this.#keys.push(key);
    this.#place(this.#missing, 0);
    if (this.#keys.length > 3 << (this.#bits - 2)) {
      const old = this.#slots;
      this.#slots = new Int32Array(SLOT << ++this.#bits);
      for (let from = 0; from < old.length; from += SLOT) if (old[from + 3] !== 0) this.#place(old, from);
    }
    return this.#keys.length - 1;
  }

  #home(low: number, high: number, tag: number): number {
    const hash = Math.imul(low, GOLDEN) ^ Math.imul(high + Math.imul(tag, GOLDEN), 0x85ebca6b);
    return (Math.imul(hash ^ (hash >>> 15), GOLDEN) >>> (32 - this.#bits)) * SLOT;
  }

  #place(words: Int32Array, from: number): void {
    const slots = this.#slots;
    let at = this.#home(words[from], words[from + 1], words[from + 2]);
    while (slots[at + 3] !== 0) at = (at + SLOT) & (slots.length - 1);
    for (let i = 0; i < SLOT; i++) slots[at + i] = words[from + i];
  }
}
