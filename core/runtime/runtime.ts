import { MINUTE_MS } from "../base/time.ts";
import type { Plan } from "../plan/plan.ts";
import type { Ports } from "../ports/index.ts";

/** Where and how one deployment of a pipeline runs. */
export interface Settings {
  projectId: string;
  /** Keeps this deployment's documents and staged objects apart from every other's. */
  namespace: string;
  /** A `gs://` prefix, with no slash at its end. */
  stagingLocation: string;
  /** Goes before a function's name to make its topic. */
  topicPrefix: string;
  /** Where temporary tables go. By default, beside their destination. */
  tempDataset?: string;
  /** The SQL that the warehouse behind the port speaks. */
  sqlDialect: "googlesql" | "duckdb";
  /** The function's timeout. */
  timeoutMs: number;
  /** Whether loads are spread out to stay within BigQuery's quotas. A local user never waits for one. */
  paced: boolean;
  /** How much of a large file one task reads. */
  splitBytes: number;
  /** How many tasks can run at once for the price of one, as a local run's threads do. */
  threads: number;
}

export const DEFAULT_SETTINGS = {
  topicPrefix: "",
  sqlDialect: "googlesql",
  timeoutMs: 9 * MINUTE_MS,
  paced: true,
  splitBytes: 16 * 1024 * 1024,
  threads: 1,
} satisfies Partial<Settings>;

export interface LogEntry {
  severity: "DEBUG" | "INFO" | "WARNING" | "ERROR";
  /** What happened, as a stable word that alerts can match. */
  event: string;
  /** Never holds the contents of a row. */
  message: string;
  stage?: string;
  task?: string;
  file?: string;
}

/** All that a handler works with. */
export interface Runtime extends Ports {
  plan: Plan;
  settings: Settings;
  log(entry: LogEntry): void;
}
