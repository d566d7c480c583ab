import { backoffMs, MINUTE_MS, SECOND_MS } from "../../core/base/time.ts";
import { INGEST_FUNCTION, type Plan } from "../../core/plan/plan.ts";
import { systemClock } from "../../core/ports/index.ts";
import type { StoredObject } from "../../core/ports/objects.ts";
import type { Warehouse } from "../../core/ports/warehouse.ts";
import type { LogEntry, Runtime } from "../../core/runtime/runtime.ts";
import { inProcessHost, localSettings } from "../../functions/host/in-process.ts";
import type { Invocation } from "../../functions/host/queue.ts";
import type { LocalFolder } from "../host/local-folder.ts";
import { servePorts } from "../host/port-calls.ts";
import type { Program } from "../host/program.ts";
import type { Delivery, InstanceHost } from "./instances.ts";

export interface DevPlace {
  folder: LocalFolder;
  warehouse: Warehouse;
  workers: number;
}

/** One version of the pipeline, as the services see it. */
export interface Functions {
  program: Program;
  plan: Plan;
  log: (entry: LogEntry) => void;
  /** Runs an invocation: as a CloudEvent, unless the very request is given. False if it should come again. */
  deliver: (invocation: Invocation, request?: Delivery) => Promise<boolean>;
}

/** How one version's functions are chained, and what they work on. */
export interface Wiring {
  runtime: Runtime;
  host: InstanceHost;
  /** The processes that run a function: a name for them, and how many there may be. */
  poolOf(functionName: string): { name: string; size: number };
  /** Does a bucket's part, for objects that have landed. */
  announce(objects: StoredObject[]): Promise<void>;
  close(): void;
}

/** What stands in for Google Cloud for as long as `dev` runs. */
export interface Services {
  description: string;
  /** The pause between ticks. The cloud's minute would be a long wait here. */
  tickMs: number;
  wire(functions: Functions): Promise<Wiring>;
  close(): Promise<void>;
}

/** How long a load waits for more files while others are still being read. */
const LOAD_PATIENCE_MS = 2000;

/** The folder's own stores and a queue in this process, which need nothing but Node. */
export async function localServices({ folder, warehouse, workers }: DevPlace): Promise<Services> {
  const wire = async ({ program, plan, log, deliver }: Functions): Promise<Wiring> => {
    const settings = localSettings(plan.name);
    const ports = {
      objects: folder.objects,
      documents: folder.documents(settings.namespace),
      warehouse,
      clock: systemClock,
    };
    const failures = new WeakMap<Invocation, number>();
    let isClosed = false;
    const { runtime, queue } = inProcessHost({
      plan,
      ports,
      settings,
      log,
      concurrency: workers,
      loadPatienceMs: LOAD_PATIENCE_MS,
      async deliver(invocation) {
        if (isClosed || (await deliver(invocation))) return;
        failures.set(invocation, (failures.get(invocation) ?? 0) + 1);
        setTimeout(() => queue.enqueue(invocation), backoffMs(failures.get(invocation)!, SECOND_MS, MINUTE_MS));
      },
    });
    folder.offer(program, runtime);
    return {
      runtime,
      host: {
        setup: { settings, bucketsFolder: folder.bucketsFolder },
        callPort: servePorts({ ...ports, messages: queue }),
        log,
      },
      poolOf: () => ({ name: "all", size: workers }),
      async announce(objects) {
        for (const object of objects)
          queue.enqueue({ functionName: INGEST_FUNCTION, event: { type: "object", object } });
      },
      close() {
        isClosed = true;
        queue.clear();
      },
    };
  };
  return { description: "on the local stand-ins", tickMs: 500, wire, close: async () => {} };
}
