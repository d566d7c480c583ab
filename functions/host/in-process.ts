import { INGEST_FUNCTION, type Plan } from "../../core/plan/plan.ts";
import type { Ports } from "../../core/ports/index.ts";
import { DEFAULT_SETTINGS, type LogEntry, type Runtime, type Settings } from "../../core/runtime/runtime.ts";
import { invoke } from "../dispatch.ts";
import type { Host } from "./drive.ts";
import { type Invocation, LocalQueue } from "./queue.ts";

/** The project of every local table that names none. */
export const LOCAL_PROJECT = "local";
export const LOCAL_STAGING_LOCATION = "gs://weirflow-staging";

export function localSettings(namespace: string): Settings {
  return {
    ...DEFAULT_SETTINGS,
    projectId: LOCAL_PROJECT,
    namespace,
    stagingLocation: LOCAL_STAGING_LOCATION,
    sqlDialect: "duckdb",
    paced: false,
  };
}

export interface InProcessOptions {
  plan: Plan;
  ports: Omit<Ports, "messages">;
  settings: Settings;
  log?: (entry: LogEntry) => void;
  concurrency?: number;
  loadPatienceMs?: number;
  /** Runs an invocation. By default, on this thread. */
  deliver?: (invocation: Invocation) => Promise<void>;
}

/** A pipeline's functions, chained by a queue in this process. */
export function inProcessHost(options: InProcessOptions): Host & { queue: LocalQueue } {
  const { plan, ports, settings, log = () => {}, concurrency = 4, loadPatienceMs = Infinity } = options;
  const functionNames = new Set(plan.functionNames);
  const queue = new LocalQueue({
    clock: ports.clock,
    subscribers: (topic) =>
      functionNames.has(topic) ? [topic] : plan.subscribesTo(topic, settings.projectId) ? [INGEST_FUNCTION] : [],
    deliver: options.deliver ?? (({ functionName, event }) => invoke(runtime, functionName, event)),
    concurrency,
    loadPatienceMs,
  });
  const runtime: Runtime = { ...ports, messages: queue, plan, settings, log };
  return { runtime, queue, idle: () => queue.idle() };
}
