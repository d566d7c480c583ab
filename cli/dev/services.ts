import type { Plan } from "../../core/plan/plan.ts";
import type { StoredObject } from "../../core/ports/objects.ts";
import type { Warehouse } from "../../core/ports/warehouse.ts";
import type { LogEntry, Runtime } from "../../core/runtime/runtime.ts";
import type { Invocation } from "../../functions/host/queue.ts";
import type { LocalFolder } from "../host/local-folder.ts";
import type { Program } from "../host/program.ts";
import type { Delivery, InstanceHost } from "./instance.ts";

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
