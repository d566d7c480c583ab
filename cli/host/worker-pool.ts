import { availableParallelism } from "node:os";
import { Worker } from "node:worker_threads";
import { type BirpcReturn, createBirpc } from "birpc";
import type { LogEntry, Settings } from "../../core/runtime/runtime.ts";
import type { Invocation } from "../../functions/host/queue.ts";
import { describeError } from "../terminal/errors.ts";
import { distUrl } from "./dist.ts";
import { type Outcome, type PortCall, valueOf } from "./port-calls.ts";
import type { Program } from "./program.ts";
import { startOnBusyCores, tuneForRows } from "./v8-flags.ts";

export interface WorkerSetup {
  program: Program;
  /** That of the main thread's plan, which every thread must arrive at. */
  signature: string;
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
  /** What the user's code printed. */
  print: (stream: "stdout" | "stderr", chunk: string | Uint8Array) => void;
}

/** The user's code ended the thread that it ran on. */
export class WorkerCrash extends Error {}

interface Thread {
  worker: Worker;
  calls: BirpcReturn<WorkerCalls, MainCalls>;
  isBusy: boolean;
  /** Why it ended, if it has. */
  crash?: WorkerCrash;
}

/** Rows live briefly, and a young generation larger than the default lets far more of them die there. */
const YOUNG_GENERATION_MB = 48;

/** Threads that each run one invocation at a time, as a function's instance does. */
export class WorkerPool {
  readonly #threads: Thread[];
  #context: { setup: WorkerSetup; main: Omit<MainCalls, "print"> } | undefined;
  #isClosed = false;

  /** The threads boot at once, while the caller is still compiling the pipeline. */
  constructor(size: number) {
    const spawnAll = (): Thread[] => Array.from({ length: size }, () => this.#spawn());
    this.#threads = size >= availableParallelism() ? startOnBusyCores(spawnAll) : spawnAll();
  }

  get size(): number {
    return this.#threads.length;
  }

  start(setup: WorkerSetup, main: Omit<MainCalls, "print">): void {
    this.#context = { setup, main };
    const starts = this.#threads.filter(({ crash }) => !crash).map(({ calls }) => calls.start(setup));
    void Promise.allSettled(starts).then(tuneForRows);
  }

  /** No more than `size` calls may be outstanding. One that outlasts the function's timeout is ended, as it would be. */
  async invoke(invocation: Invocation): Promise<void> {
    if (this.#isClosed) throw new Error("The threads have been stopped.");
    const { setup } = this.#context!;
    const slot = this.#threads.findIndex(({ isBusy }) => !isBusy);
    if (this.#threads[slot].crash) {
      this.#threads[slot] = this.#spawn();
      void this.#threads[slot].calls.start.asEvent(setup);
    }
    const thread = this.#threads[slot];
    const { timeoutMs } = setup.settings;
    const timer = setTimeout(() => {
      thread.crash = new WorkerCrash(`${invocation.functionName} did not end within ${timeoutMs / 1000} seconds.`);
      void thread.worker.terminate();
    }, timeoutMs);
    thread.isBusy = true;
    try {
      valueOf(await thread.calls.invoke(invocation));
    } finally {
      thread.isBusy = false;
      clearTimeout(timer);
    }
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    await Promise.all(this.#threads.map(({ worker }) => worker.terminate()));
  }

  #spawn(): Thread {
    const resourceLimits = { maxYoungGenerationSizeMb: YOUNG_GENERATION_MB };
    const worker = new Worker(distUrl("cli/thread.js"), { resourceLimits });
    const calls = createBirpc<WorkerCalls, MainCalls>(
      {
        callPort: (...args) => this.#context!.main.callPort(...args),
        log: (entry) => this.#context!.main.log(entry),
        print: (stream, chunk) => void process[stream].write(chunk),
      },
      { post: (message) => worker.postMessage(message), on: (listener) => worker.on("message", listener), timeout: -1 },
    );
    const thread: Thread = { worker, calls, isBusy: false };
    worker.on("error", (cause) => {
      thread.crash = new WorkerCrash(`The pipeline's code ended its thread: ${describeError(cause)}`, { cause });
    });
    worker.on("exit", (code) => {
      thread.crash ??= new WorkerCrash(`The pipeline's code exited with status ${code}.`);
      if (this.#isClosed) return calls.$close(new Error("The threads have been stopped."));
      if (!thread.isBusy)
        this.#context?.main.log({ severity: "WARNING", event: "retry", message: thread.crash.message });
      calls.$close(thread.crash);
    });
    // While it works, the timer in `invoke` keeps the process alive.
    worker.unref();
    return thread;
  }
}
