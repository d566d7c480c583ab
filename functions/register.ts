import { cloudEvent } from "@google-cloud/functions-framework";
import { WeirflowError } from "../core/base/errors.ts";
import { INGEST_FUNCTION } from "../core/plan/plan.ts";
import { topicPath } from "../core/ports/messages.ts";
import { ServiceError } from "../core/ports/service-error.ts";
import type { Runtime } from "../core/runtime/runtime.ts";
import { type CloudEvent, type EventRoutes, type Push, toFunctionEvent } from "./cloud-events.ts";
import { type FunctionEvent, invoke } from "./dispatch.ts";

/** Registers each of the pipeline's functions with the Functions Framework, under its own name. */
export function registerHandlers(runtime: Runtime, subscriptionTopics?: EventRoutes["subscriptionTopics"]): void {
  const { plan, settings, clock } = runtime;
  const landingTopic = topicPath(settings.projectId, settings.topicPrefix + INGEST_FUNCTION);
  for (const name of plan.functionNames) {
    cloudEvent(name, (received: CloudEvent | Push) =>
      handle(runtime, name, toFunctionEvent(received, { landingTopic, subscriptionTopics }, clock.now())),
    );
  }
}

async function handle(runtime: Runtime, functionName: string, event: FunctionEvent | undefined): Promise<void> {
  if (!event) {
    const message = `${functionName} ignored an event that is neither a new object nor a message on a known topic.`;
    return runtime.log({ severity: "WARNING", event: "ignored", message });
  }
  try {
    await invoke(runtime, functionName, event);
  } catch (error) {
    const message = `${functionName} failed, and its event will come again: ${withoutRows(error)}`;
    const severity = error instanceof ServiceError && error.kind === "transient" ? "WARNING" : "ERROR";
    runtime.log({ severity, event: "failed", message, file: event.type === "object" ? event.object.uri : undefined });
    // The framework answers 500 to this, and prints its stack.
    throw Object.assign(new Error(`${functionName} failed.`), { stack: `${functionName} failed.` });
  }
}

/** Most messages may quote a row. Of those errors, only the class and the call stack are logged. */
function withoutRows(error: unknown): string {
  if (error instanceof ServiceError) return error.message;
  if (error instanceof WeirflowError && (error.code === "usage" || error.code === "invalid-pipeline"))
    return error.message;
  if (!(error instanceof Error)) return `a thrown ${typeof error}`;
  const frames = (error.stack ?? "").replace(error.message, "").split("\n");
  return [error.name, ...frames.filter((line) => line.startsWith("    at "))].join("\n");
}
