import type { Random } from "./random.ts";

const CALL_FAULTS = [
  "fail-before",
  "fail-after",
  /** The call fails, and takes effect some time later. */
  "fail-then-land",
  /** The client sends it twice, and the caller gets the second answer. */
  "repeat",
  "crash-before",
  "crash-after",
  /** Long enough for an attempt to run short of time. */
  "slow",
  /** Longer than the timeout, so the attempt goes on beside its own retry. */
  "stall-before",
  "stall-after",
] as const;
const MESSAGE_FAULTS = ["message-lost", "message-repeated", "message-delayed"] as const;
const JOB_FAULTS = ["job-slow", "job-throttled", "job-rate-limited", "job-rejected"] as const;

export type CallFault = (typeof CALL_FAULTS)[number];
export type Fault = CallFault | (typeof MESSAGE_FAULTS)[number] | (typeof JOB_FAULTS)[number];

const ALL_FAULTS: readonly Fault[] = [...CALL_FAULTS, ...MESSAGE_FAULTS, ...JOB_FAULTS];

/** Which faults a seed has, and how often. A few at a high rate find more than all of them at a low one. */
export class Faults {
  /** How many of each there have been. */
  readonly counts: Partial<Record<Fault, number>> = {};
  /** The most by which an instance's clock is wrong. */
  readonly skewMs: number;
  /** The most that a call takes each way. A wide range reorders much. */
  readonly latencyMs: number;
  readonly #random: Random;
  readonly #rates = new Map<Fault, number>();
  /** Jobs come last in a pipeline, and so have a budget that earlier calls cannot use up. */
  readonly #left = { calls: 0, jobs: 0 };

  constructor(random: Random, without: readonly Fault[] | "all" = []) {
    this.#random = random;
    this.skewMs = without === "all" ? 0 : random.pick([0, 1000, 45_000]);
    this.latencyMs = without === "all" ? 20 : random.pick([5, 50, 2000]);
    if (without !== "all") this.#left = { calls: random.pick([3, 10, 30, 80]), jobs: 4 };
    for (const fault of ALL_FAULTS) {
      const rates = (CALL_FAULTS as readonly Fault[]).includes(fault) ? [0.004, 0.015, 0.06] : [0.05, 0.15, 0.4];
      if (random.chance(0.5) && !without.includes(fault)) this.#rates.set(fault, random.pick(rates));
    }
  }

  /** A change is where a fault does most harm, so calls that make one meet more. */
  forCall(isChange: boolean): CallFault | undefined {
    return this.#draw(CALL_FAULTS, isChange ? 1 : 0.25);
  }

  forMessage(): (typeof MESSAGE_FAULTS)[number] | undefined {
    return this.#draw(MESSAGE_FAULTS, 1);
  }

  forJob(): (typeof JOB_FAULTS)[number] | undefined {
    return this.#draw(JOB_FAULTS, 1, "jobs");
  }

  stop(): void {
    this.#left.calls = this.#left.jobs = 0;
  }

  #draw<F extends Fault>(among: readonly F[], weight: number, budget: "calls" | "jobs" = "calls"): F | undefined {
    if (this.#left[budget] === 0) return undefined;
    let point = this.#random.fraction() / weight;
    const fault = among.find((each) => (point -= this.#rates.get(each) ?? 0) < 0);
    if (fault === undefined) return undefined;
    this.#left[budget]--;
    this.counts[fault] = (this.counts[fault] ?? 0) + 1;
    return fault;
  }
}
