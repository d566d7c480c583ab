import { createHash } from "node:crypto";

/** Chance that follows from a seed alone. */
export class Random {
  readonly #seed: string;
  #blocks = 0;
  #bytes = Buffer.alloc(0);
  #offset = 0;

  constructor(seed: string | number) {
    this.#seed = String(seed);
  }

  /** From 0 up to but not including 1. */
  fraction(): number {
    return this.#take(4).readUInt32LE() / 2 ** 32;
  }

  chance(probability: number): boolean {
    return probability > 0 && this.fraction() < probability;
  }

  /** A whole number, with both ends included. */
  between(least: number, most: number): number {
    return least + Math.floor(this.fraction() * (most - least + 1));
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.between(0, choices.length - 1)];
  }

  nonce(): string {
    return this.#take(8).toString("hex");
  }

  #take(length: number): Buffer {
    if (this.#offset + length > this.#bytes.length) {
      this.#bytes = createHash("shake128", { outputLength: 4096 }).update(`${this.#seed} ${this.#blocks++}`).digest();
      this.#offset = 0;
    }
    return this.#bytes.subarray(this.#offset, (this.#offset += length));
  }
}
