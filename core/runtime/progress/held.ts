import { END_OF_TIME } from "../../base/time.ts";
import { LIVE } from "../../plan/plan.ts";
import { AFTER_ALL_IDS } from "../../ports/documents.ts";
import { addressOf, FORMAT_VERSION, laneField, listWork, type Work } from "../protocol/work.ts";
import type { Runtime } from "../runtime.ts";

/** Whether this revision of the pipeline must leave the work as it is. */
export function isHeld({ plan }: Runtime, { id, envelope }: Work): boolean {
  return envelope.format > FORMAT_VERSION || plan.laneByKey(addressOf(id).laneKey) === undefined;
}

export function reportHeld(runtime: Runtime, laneKey: string, where: { task?: string; file?: string } = {}): void {
  const message = `Work for "${laneKey}" is held: this revision has no such step, or has changed its windows or partitions. Roll back to resume it.`;
  runtime.log({ severity: "ERROR", event: "held", message, ...where });
}

/** Whether anything in a lane holds its watermark. It takes a key, so that it can ask about another revision's lane. */
export async function hasHold({ documents }: Runtime, scope: string, laneKey: string): Promise<boolean> {
  const query = { by: "hold", lane: laneField(scope, laneKey), atMost: END_OF_TIME - 1, limit: 1 } as const;
  return (await documents.list({ collection: "work", ...query })).length > 0;
}

/** Lanes with rows that this revision cannot run. An open window is never due, so nothing else would notice it. */
export async function heldLanes(runtime: Runtime): Promise<string[]> {
  const held: string[] = [];
  for (let after: string | undefined; ;) {
    const [first] = await listWork(runtime, `${LIVE}~`, 1, after);
    if (!first) return held;
    const { laneKey } = addressOf(first.id);
    if (!runtime.plan.laneByKey(laneKey) && (await hasHold(runtime, LIVE, laneKey))) held.push(laneKey);
    after = `${laneField(LIVE, laneKey)}~${AFTER_ALL_IDS}`;
  }
}
