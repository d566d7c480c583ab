import { SECOND_MS } from "../../base/time.ts";
import type { Clock } from "../index.ts";
import { ServiceError } from "../service-error.ts";

export interface RateOptions {
  /** Enforces the service's write rates by this clock. By default there are none, so a local user never waits. */
  rateLimitsOn?: Clock;
}

/** Allows one write a second to each name, after a burst. */
export class WriteRate {
  readonly #clock: Clock;
  readonly #burst: number;
  /** When each name will have earned back all that it has spent. */
  readonly #restedAt = new Map<string, number>();

  constructor(clock: Clock, burst: number) {
    this.#clock = clock;
    this.#burst = burst;
  }

  /** Spends one write for each name, or throws and spends none. */
  spend(names: string[]): void {
    const now = this.#clock.now();
    const next = names.map((name) => Math.max(this.#restedAt.get(name) ?? now, now) + SECOND_MS);
    const hot = names.find((_, i) => next[i] - now > this.#burst * SECOND_MS);
    if (hot) throw new ServiceError("transient", `${hot} is being written too often.`, { reason: "rateLimitExceeded" });
    names.forEach((name, i) => this.#restedAt.set(name, next[i]));
  }
}
