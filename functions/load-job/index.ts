import { BIGQUERY_SINK } from "../../core/bigquery/to-bigquery.ts";
import { FILES_SINK } from "../../core/io/files/to-files.ts";
import { PUBSUB_SINK } from "../../core/io/pubsub/to-pubsub.ts";
import { advanceFrom, mayStart } from "../../core/runtime/progress/advance.ts";
import { type Actor, runActor } from "../../core/runtime/protocol/actor.ts";
import { addressOf } from "../../core/runtime/protocol/work.ts";
import type { Runtime } from "../../core/runtime/runtime.ts";
import { destinationActor } from "./file-loads/destination.ts";
import { publishFilesActor } from "./publish-files.ts";
import { publishMessagesActor } from "./publish-messages.ts";
import { STREAM_ACTORS } from "./streams/index.ts";

const ACTORS: Record<string, Actor<unknown, unknown>> = {
  [BIGQUERY_SINK]: destinationActor,
  [FILES_SINK]: publishFilesActor,
  [PUBSUB_SINK]: publishMessagesActor,
  ...STREAM_ACTORS,
};

/** The load-job function: steps the actor of the destination that a message names. */
export async function handleLoadJob(runtime: Runtime, id: string): Promise<void> {
  const { scope, laneKey } = addressOf(id);
  const lane = runtime.plan.laneByKey(laneKey);
  if (lane?.node.role !== "sink") return;
  const hasRun = await runActor(runtime, lane, id, ACTORS[lane.node.sink.kind], () => mayStart(runtime, scope, lane));
  if (hasRun) await advanceFrom(runtime, scope, lane);
}
