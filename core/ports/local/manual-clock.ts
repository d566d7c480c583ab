import { digest } from "../../base/hash.ts";
import type { Clock } from "../index.ts";

/** A clock that moves only when it is told to, or slept on. Its nonces follow from its seed. */
export class ManualClock implements Clock {
  #now: number;
  readonly #seed: string;
  #nonces = 0;

  constructor(now = Date.UTC(2027, 0, 1), seed = "") {
    this.#now = now;
    this.#seed = seed;
  }

  now(): number {
    return this.#now;
  }

  advance(durationMs: number): void {
    this.#now += durationMs;
  }

  async sleep(durationMs: number): Promise<void> {
    this.advance(durationMs);
  }

  nonce(): string {
    return digest(`${this.#seed} ${this.#nonces++}`, 16);
  }
}
