import type { Plan } from "../../core/plan/plan.ts";
import { systemClock } from "../../core/ports/index.ts";
import type { Warehouse } from "../../core/ports/warehouse.ts";
import type { LogEntry } from "../../core/runtime/runtime.ts";
import { expireLease } from "../../functions/host/drive.ts";
import { inProcessHost, localSettings } from "../../functions/host/in-process.ts";
import type { Invocation } from "../../functions/host/queue.ts";
import type { LocalFolder } from "./local-folder.ts";
import { servePorts } from "./port-calls.ts";
import type { Program } from "./program.ts";
import { WorkerCrash, type WorkerPool } from "./worker-pool.ts";

export interface ThreadedOptions {
  folder: LocalFolder;
  warehouse: Warehouse;
  pool: WorkerPool;
  program: Program;
  plan: Plan;
  log: (entry: LogEntry) => void;
  /** Whether it ends once its own work is done, so that other commands should wait for it rather than use it. */
  isBrief?: boolean;
}

/** A pipeline's functions on the local folder, run by a pool of threads. */
export function threadedHost({
  folder,
  warehouse,
  pool,
  program,
  plan,
  log,
  isBrief,
}: ThreadedOptions): ReturnType<typeof inProcessHost> {
  const settings = { ...localSettings(plan.name), threads: pool.size };
  const documents = folder.documents(settings.namespace);
  const deliver = async (invocation: Invocation): Promise<void> => {
    try {
      await pool.invoke(invocation);
    } catch (error) {
      if (!(error instanceof WorkerCrash && (await expireLease(host.runtime, invocation, error.message)))) throw error;
      log({ severity: "WARNING", event: "retry", message: error.message });
    }
  };
  const ports = { objects: folder.objects, documents, warehouse, clock: systemClock };
  const host = inProcessHost({ plan, ports, settings, log, concurrency: pool.size, deliver });
  pool.start(
    { program, signature: plan.signature, settings, bucketsFolder: folder.bucketsFolder },
    { callPort: servePorts({ documents, warehouse, messages: host.queue }), log },
  );
  if (isBrief) folder.remember(plan.name, program);
  else folder.offer(program, host.runtime);
  return host;
}
