import { Worker } from "node:worker_threads";
import { type BirpcReturn, createBirpc } from "birpc";
import type { LogEntry, Settings } from "../../core/runtime/runtime.ts";
import type { Invocation } from "../../functions/host/queue.ts";
import { distUrl } from "./dist.ts";
import { type Outcome, type PortCall, valueOf } from "./port-calls.ts";
import type { Program } from "./program.ts";

export interface WorkerSetup {
  program: Program;
  settings: Settings;
  bucketsFolder: string;
}

export interface WorkerCalls {
  start: (setup: WorkerSetup) => Promise<Outcome>;
  invoke: (invocation: Invocation) => Promise<Outcome>;
}

export interface MainCalls {
  callPort: PortCall;
  log: (entry: LogEntry) => void;
}

/** The user's code ended the thread that it ran on. */
export class WorkerCrash extends Error {}

interface Thread {
  worker: Worker;
  calls: BirpcReturn<WorkerCalls, MainCalls>;
  isBusy: boolean;
}

/** Rows live briefly, and a young generation larger than the default lets far more of them die there. */
const YOUNG_GENERATION_MB = 64;

/** Threads that each run one invocation at a time, as a function's instance does. */
export class WorkerPool {
  readonly #threads: Thread[];
  #context: { setup: WorkerSetup; main: MainCalls } | undefined;
  #isClosed = false;

  /** The threads boot at once, while the caller is still compiling the pipeline. */
  constructor(size: number) {
    this.#threads = Array.from({ length: size }, (_, slot) => this.#spawn(slot));
  }

  get size(): number {
    return this.#threads.length;
  }

  start(setup: WorkerSetup, main: MainCalls): void {
    this.#context = { setup, main };
    for (const { calls } of this.#threads) void calls.start.asEvent(setup);
  }

  /** No more than `size` calls may be outstanding. */
  async invoke(invocation: Invocation): Promise<void> {
    const thread = this.#threads.find(({ isBusy }) => !isBusy)!;
    thread.isBusy = true;
    try {
      valueOf(await thread.calls.invoke(invocation));
    } finally {
      thread.isBusy = false;
    }
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all(this.#threads.map(({ worker }) => worker.terminate()));
  }

  #spawn(slot: number): Thread {
    const resourceLimits = { maxYoungGenerationSizeMb: YOUNG_GENERATION_MB };
    const worker = new Worker(distUrl("cli/host/worker.js"), { resourceLimits });
    const calls = createBirpc<WorkerCalls, MainCalls>(
      { callPort: (...args) => this.#context!.main.callPort(...args), log: (entry) => this.#context!.main.log(entry) },
      { post: (message) => worker.postMessage(message), on: (listener) => worker.on("message", listener), timeout: -1 },
    );
    let cause: Error | undefined;
    worker.on("error", (error) => (cause = error));
    worker.on("exit", (code) => {
      if (this.#isClosed) return;
      // A thread that dies with nothing to do could not start, and neither would another.
      if (this.#threads[slot].isBusy) {
        this.#threads[slot] = this.#spawn(slot);
        void this.#threads[slot].calls.start.asEvent(this.#context!.setup);
      }
      calls.$close(new WorkerCrash(cause?.message ?? `The pipeline's code exited with status ${code}.`, { cause }));
    });
    return { worker, calls, isBusy: false };
  }
}
