// A worker thread: it runs invocations, and reaches the ports that cannot be shared through the main thread.
import { parentPort } from "node:worker_threads";
import { createBirpc } from "birpc";
import { systemClock } from "../../core/ports/index.ts";
import { FolderObjects } from "../../core/ports/local/folder-objects.ts";
import type { Runtime } from "../../core/runtime/runtime.ts";
import { invoke } from "../../functions/dispatch.ts";
import { outcomeOf, remotePort } from "./port-calls.ts";
import { importPipeline } from "./program.ts";
import type { MainCalls, WorkerCalls, WorkerSetup } from "./worker-pool.ts";

process.setSourceMapsEnabled(true);
let starting: Promise<Runtime>;

async function start({ program, settings, bucketsFolder }: WorkerSetup): Promise<Runtime> {
  return {
    plan: (await importPipeline(program)).plan(program.params),
    settings,
    clock: systemClock,
    objects: new FolderObjects(bucketsFolder),
    documents: remotePort(main.callPort, "documents"),
    messages: remotePort(main.callPort, "messages"),
    warehouse: remotePort(main.callPort, "warehouse"),
    log: (entry) => void main.log.asEvent(entry),
  };
}

const main = createBirpc<MainCalls, WorkerCalls>(
  {
    start: (setup) => outcomeOf(async () => void (await (starting = start(setup)))),
    invoke: ({ functionName, event }) => outcomeOf(async () => invoke(await starting, functionName, event)),
  },
  {
    post: (message) => parentPort!.postMessage(message),
    on: (listener) => parentPort!.on("message", listener),
    timeout: -1,
  },
);
