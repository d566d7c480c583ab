import { setImmediate as endOfTurn } from "node:timers/promises";
import TinyQueue from "tinyqueue";
import type { ManualClock } from "../../core/ports/local/manual-clock.ts";

interface ScheduledEvent {
  at: number;
  order: number;
  /** Cleared when it has happened or been called off. */
  happen: (() => unknown) | undefined;
}

/** Simulated time. One event happens at a time, and is over before the next begins, so their order is all there is. */
export class Scheduler {
  readonly #clock: ManualClock;
  readonly #events = new TinyQueue<ScheduledEvent>([], (a, b) => a.at - b.at || a.order - b.order);
  #scheduled = 0;
  #pending = 0;

  constructor(clock: ManualClock) {
    this.#clock = clock;
  }

  get isIdle(): boolean {
    return this.#pending === 0;
  }

  /** Gives a function that calls the event off, and says whether that was in time. */
  after(delayMs: number, happen: () => unknown): () => boolean {
    const event: ScheduledEvent = { at: this.#clock.now() + delayMs, order: this.#scheduled++, happen };
    this.#events.push(event);
    this.#pending++;
    return () => this.#take(event) !== undefined;
  }

  /** Lets the next event happen. If there is none until `until`, moves the clock there and answers false. */
  async step(until: number): Promise<boolean> {
    const event = (this.#events.peek()?.at ?? Infinity) <= until ? this.#events.pop() : undefined;
    this.#clock.advance(Math.max((event?.at ?? until) - this.#clock.now(), 0));
    if (event) await this.#take(event)?.();
    return event !== undefined;
  }

  #take(event: ScheduledEvent): ScheduledEvent["happen"] {
    const { happen } = event;
    if (happen) this.#pending--;
    event.happen = undefined;
    return happen;
  }
}

/** One run of production code. It moves only when the scheduler answers one of its calls. */
export class Process {
  /** It was killed: none of its calls is answered any more, and so none of its clean-up runs. */
  isDead = false;
  #outcome: { error?: unknown } | undefined;
  #unanswered = 0;
  #onBlocked: (() => void) | undefined;

  /** How it ended, once it has. */
  get outcome(): { error?: unknown } | undefined {
    return this.#outcome;
  }

  /** Runs it up to its first call. */
  start(body: () => Promise<unknown>): Promise<void> {
    const end = (outcome: { error?: unknown }): void => {
      this.#outcome = outcome;
      this.#onBlocked?.();
    };
    body().then(
      () => end({}),
      (error: unknown) => end({ error }),
    );
    return this.#untilBlocked();
  }

  /** Blocks the caller. `schedule` is given the function that answers it, and then runs it up to its next call. */
  wait<T>(schedule: (answer: (result: PromiseSettledResult<T>) => Promise<void>) => void): Promise<T> {
    this.#unanswered++;
    this.#onBlocked?.();
    return new Promise((resolve, reject) => {
      schedule(async (result) => {
        if (this.isDead) return;
        this.#unanswered--;
        if (result.status === "fulfilled") resolve(result.value);
        else reject(result.reason as Error);
        await this.#untilBlocked();
      });
    });
  }

  async #untilBlocked(): Promise<void> {
    await endOfTurn();
    if (this.#unanswered > 0 || this.#outcome) return;
    // It waits for something real, such as an import or the user's own promise.
    await new Promise<void>((resolve) => (this.#onBlocked = resolve));
    await endOfTurn();
  }
}
