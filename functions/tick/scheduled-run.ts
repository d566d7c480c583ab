import { MINUTE_MS } from "../../core/base/time.ts";
import { startRun } from "../../core/runtime/progress/runs.ts";
import type { Runtime } from "../../core/runtime/runtime.ts";

/** Marks a message to the tick as Cloud Scheduler's request for a run. Its value is the run's `maxBadRows`. */
export const RUN_ATTRIBUTE = "weirflow-run";

/** Starts a bounded run, unless one is still going or has started since the minute for which this one was scheduled. */
export async function startScheduledRun(
  runtime: Runtime,
  request: { attributes: Record<string, string>; publishedAt: number },
): Promise<void> {
  // Scheduler and Pub/Sub may each repeat a request, and a second run would append every row again.
  const options = {
    maxBadRows: Number(request.attributes[RUN_ATTRIBUTE]),
    dueAt: Math.floor(request.publishedAt / MINUTE_MS) * MINUTE_MS,
  };
  const { id, startedAt } = await startRun(runtime, options);
  if (startedAt >= options.dueAt) return;
  const message = `A scheduled run was skipped, because ${id} is still going.`;
  runtime.log({ severity: "WARNING", event: "run-skipped", message });
}
