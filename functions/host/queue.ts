import { LOAD_JOB_FUNCTION } from "../../core/plan/plan.ts";
import type { Clock } from "../../core/ports/index.ts";
import { checkMessages, type Message, type Messages } from "../../core/ports/messages.ts";
import type { FunctionEvent } from "../dispatch.ts";

export interface Invocation {
  functionName: string;
  event: FunctionEvent;
}

export interface QueueOptions {
  clock: Clock;
  /** The functions that a topic sets off. A message to a topic with none is dropped, as Pub/Sub would. */
  subscribers(topic: string): string[];
  /** Runs one invocation. */
  deliver(invocation: Invocation): Promise<void>;
  concurrency: number;
  /** How long loads may be put off while other work goes on, so that files which land together share a job. */
  loadPatienceMs: number;
}

/** Pub/Sub within one process. It is not durable: the tick publishes again whatever a restart loses. */
export class LocalQueue implements Messages {
  readonly #options: QueueOptions;
  /** A Map keeps its order, and drops a wake-up that is already waiting. */
  readonly #work = new Map<string, Invocation>();
  readonly #loads = new Map<string, Invocation>();
  #loadsSince = 0;
  #running = 0;
  #runningLoads = 0;
  #published = 0;
  #idleWaiters: (() => void)[] = [];
  #failure: { error: unknown } | undefined;

  constructor(options: QueueOptions) {
    this.#options = options;
  }

  async publish(topic: string, messages: Message[]): Promise<void> {
    checkMessages(topic, messages);
    for (const functionName of this.#options.subscribers(topic)) {
      for (const { data, attributes = {} } of messages) {
        const id = `${this.#options.clock.nonce()}-${++this.#published}`;
        const event = { type: "message", topic, id, data, attributes, publishedAt: this.#options.clock.now() } as const;
        this.enqueue({ functionName, event }, topic === functionName ? Buffer.from(data).toString() : id);
      }
    }
  }

  enqueue(invocation: Invocation, identity = String(++this.#published)): void {
    const isLoad = invocation.functionName === LOAD_JOB_FUNCTION;
    if (isLoad && this.#loads.size === 0) this.#loadsSince = this.#options.clock.now();
    (isLoad ? this.#loads : this.#work).set(`${invocation.functionName} ${identity}`, invocation);
    this.#pump();
  }

  /** Resolves when nothing is waiting or running. It rejects with the first error that a delivery threw meanwhile. */
  async idle(): Promise<void> {
    if (this.#running > 0) await new Promise<void>((resolve) => this.#idleWaiters.push(resolve));
    const failure = this.#failure;
    this.#failure = undefined;
    if (failure) throw failure.error;
  }

  /** Forgets what has not started. */
  clear(): void {
    this.#work.clear();
    this.#loads.clear();
  }

  #pump(): void {
    const { clock, concurrency, loadPatienceMs } = this.#options;
    while (this.#running < concurrency) {
      const othersAreDone = this.#work.size === 0 && this.#running === this.#runningLoads;
      const isLoad = this.#loads.size > 0 && (othersAreDone || clock.now() - this.#loadsSince > loadPatienceMs);
      const waiting = isLoad ? this.#loads : this.#work;
      const [next] = waiting;
      if (!next) break;
      waiting.delete(next[0]);
      void this.#run(next[1], Number(isLoad));
    }
    if (this.#running === 0) for (const resolve of this.#idleWaiters.splice(0)) resolve();
  }

  async #run(invocation: Invocation, loads: number): Promise<void> {
    this.#running++;
    this.#runningLoads += loads;
    await this.#options.deliver(invocation).catch((error: unknown) => (this.#failure ??= { error }));
    this.#running--;
    this.#runningLoads -= loads;
    this.#pump();
  }
}
