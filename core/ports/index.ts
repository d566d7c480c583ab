import { randomBytes } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { Documents } from "./documents.ts";
import type { Messages } from "./messages.ts";
import type { Objects } from "./objects.ts";
import type { Warehouse } from "./warehouse.ts";

/** Time and chance, which a simulation replaces. */
export interface Clock {
  now(): number;
  sleep(durationMs: number): Promise<void>;
  /** Sixteen random hexadecimal digits. */
  nonce(): string;
}

/** Everything that differs between the cloud, the emulators, a local run and the simulation. */
export interface Ports {
  objects: Objects;
  messages: Messages;
  documents: Documents;
  warehouse: Warehouse;
  clock: Clock;
}

export const systemClock: Clock = {
  now: () => Date.now(),
  sleep: (durationMs) => sleep(durationMs),
  nonce: () => randomBytes(8).toString("hex"),
};
