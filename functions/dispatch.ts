import { INGEST_FUNCTION, LOAD_JOB_FUNCTION, TICK_FUNCTION } from "../core/plan/plan.ts";
import type { StoredObject } from "../core/ports/objects.ts";
import { usingDoFns } from "../core/runtime/bundle/do-fns.ts";
import type { Runtime } from "../core/runtime/runtime.ts";
import { ingestMessage, ingestObjects } from "./ingest/index.ts";
import { handleLoadJob } from "./load-job/index.ts";
import { handleStage } from "./stage/index.ts";
import { handleTick } from "./tick/index.ts";
import { RUN_ATTRIBUTE, startScheduledRun } from "./tick/scheduled-run.ts";

/** What sets a function off. */
export type FunctionEvent =
  | { type: "object"; object: StoredObject }
  | {
      type: "message";
      /** `projects/P/topics/T`, or the topic ID alone. */
      topic: string;
      id: string;
      data: Uint8Array;
      attributes: Record<string, string>;
      publishedAt: number;
    };

/** One invocation of one function: the same in the cloud, on the emulators, in a local run and in the simulation. */
export async function invoke(runtime: Runtime, functionName: string, event: FunctionEvent): Promise<void> {
  if (functionName === TICK_FUNCTION) {
    const startsRun = event.type === "message" && RUN_ATTRIBUTE in event.attributes;
    return startsRun ? startScheduledRun(runtime, event) : handleTick(runtime);
  }
  if (functionName === INGEST_FUNCTION) {
    if (event.type === "object") return ingestObjects(runtime, [event.object]);
    const { topic, id, data, attributes, publishedAt } = event;
    return ingestMessage(runtime, topic, { id, data, attributes, publishedAt });
  }
  if (event.type !== "message") return;
  const id = Buffer.from(event.data).toString();
  return functionName === LOAD_JOB_FUNCTION
    ? handleLoadJob(runtime, id)
    : usingDoFns(runtime, id, () => handleStage(runtime, id));
}
