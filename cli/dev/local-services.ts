import { backoffMs, MINUTE_MS, SECOND_MS } from "../../core/base/time.ts";
import { INGEST_FUNCTION } from "../../core/plan/plan.ts";
import { systemClock } from "../../core/ports/index.ts";
import { inProcessHost, localSettings } from "../../functions/host/in-process.ts";
import type { Invocation } from "../../functions/host/queue.ts";
import { servePorts } from "../host/port-calls.ts";
import type { DevPlace, Functions, Services, Wiring } from "./services.ts";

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
