import { WeirflowError } from "../core/base/errors.ts";
import type { Params, Pipeline } from "../core/model/pipeline.ts";
import { type GooglePlace, googlePorts } from "../core/ports/google/index.ts";
import { DEFAULT_SETTINGS, type LogEntry, type Runtime, type Settings } from "../core/runtime/runtime.ts";
import type { EventRoutes } from "./cloud-events.ts";
import { registerHandlers } from "./register.ts";

/** What `WEIRFLOW_CONFIG` holds, as JSON. */
export interface FunctionConfig extends GooglePlace, Partial<Omit<Settings, keyof GooglePlace>> {
  stagingLocation: string;
  params?: Params;
  subscriptionTopics?: EventRoutes["subscriptionTopics"];
}

/** Far below Cloud Logging's limit for one entry. */
const MAX_LOG_MESSAGE_LENGTH = 16_000;

/** The entry point of a deployed bundle. The Functions Framework then serves whichever function it is told to. */
export function registerFunctions(pipeline: Pipeline): void {
  const config = readConfig(process.env.WEIRFLOW_CONFIG);
  const { params = {}, endpoints, firestoreDatabase, subscriptionTopics, ...settings } = config;
  const plan = pipeline.plan(params);
  const runtime: Runtime = {
    ...googlePorts(config),
    plan,
    settings: { ...DEFAULT_SETTINGS, ...settings },
    log: (entry) => console.log(logLine(plan.name, entry)),
  };
  registerHandlers(runtime, subscriptionTopics);
}

function readConfig(text: string | undefined): FunctionConfig {
  // Terraform writes null for a setting that is not given.
  const config = JSON.parse(text || "{}", (_, value: unknown) => value ?? undefined) as FunctionConfig;
  const missing = (["projectId", "namespace", "stagingLocation"] as const).filter((name) => !config[name]);
  if (missing.length === 0) return config;
  throw new WeirflowError(
    "usage",
    `WEIRFLOW_CONFIG lacks ${missing.join(", ")}. The Terraform that "weirflow build" writes sets it for each function.`,
  );
}

/** Cloud Logging takes `severity` and `message` as its own, and puts the rest in `jsonPayload`. */
function logLine(pipeline: string, entry: LogEntry): string {
  return JSON.stringify({ ...entry, message: entry.message.slice(0, MAX_LOG_MESSAGE_LENGTH), pipeline });
}
