// A worker thread: it runs invocations, and reaches the ports that cannot be shared through the main thread.
import { parentPort } from "node:worker_threads";
import { createBirpc } from "birpc";
import { invalidPipeline } from "../../core/base/errors.ts";
import { systemClock } from "../../core/ports/index.ts";
import { FolderObjects } from "../../core/ports/local/folder-objects.ts";
import type { Runtime } from "../../core/runtime/runtime.ts";
import { invoke } from "../../functions/dispatch.ts";
import { distUrl } from "./dist.ts";
import { outcomeOf, type PortCall, remotePort } from "./port-calls.ts";
import { importPipeline } from "./program.ts";
import type { MainCalls, WorkerCalls, WorkerSetup } from "./worker-pool.ts";

const port = parentPort!;
let starting: Promise<Runtime>;
let hasStarted = false;
let isInvoking = false;
let openCalls = 0;

/** The thread stays alive only for what can still happen, so a promise that nothing will settle is noticed at once. */
function holdOpen(): void {
  if (isInvoking && openCalls === 0) port.unref();
  else port.ref();
}

process.on("beforeExit", () => {
  throw new Error("A step returned a promise that nothing will ever settle. Resolve or reject it on every path.");
});

// Sent in order with results, so none is lost when the thread ends. The main thread has printed what loading prints.
for (const stream of ["stdout", "stderr"] as const) {
  process[stream].write = (chunk: string | Uint8Array, ...rest: unknown[]) => {
    if (hasStarted) void main.print.asEvent(stream, chunk);
    const done = rest.at(-1);
    if (typeof done === "function") process.nextTick(done);
    return true;
  };
}

const callPort: PortCall = async (...call) => {
  openCalls++;
  holdOpen();
  try {
    return await main.callPort(...call);
  } finally {
    openCalls--;
    holdOpen();
  }
};

async function start({ program, signature, settings, bucketsFolder }: WorkerSetup): Promise<Runtime> {
  const plan = (await importPipeline(program)).plan(program.params);
  if (plan.signature !== signature) {
    throw invalidPipeline(
      `"${plan.name}" comes out differently each time it is built, so its functions would disagree. Keep the time and random values out of names, globs and tables, and pass them with --param.`,
    );
  }
  hasStarted = true;
  return {
    plan,
    settings,
    clock: systemClock,
    objects: new FolderObjects(bucketsFolder),
    documents: remotePort(callPort, "documents"),
    messages: remotePort(callPort, "messages"),
    warehouse: remotePort(callPort, "warehouse"),
    log: (entry) => void main.log.asEvent(entry),
  };
}

const main = createBirpc<MainCalls, WorkerCalls>(
  {
    start: (setup) => outcomeOf(async () => void (await (starting = start(setup)))),
    async invoke({ functionName, event }) {
      isInvoking = true;
      holdOpen();
      const outcome = await outcomeOf(async () => invoke(await starting, functionName, event));
      isInvoking = false;
      holdOpen();
      return outcome;
    },
  },
  { post: (message) => port.postMessage(message), on: (listener) => port.on("message", listener), timeout: -1 },
);

// Every pipeline imports this, and the thread has nothing else to do until the pipeline has been compiled.
void import(distUrl("core/index.js").href);
