// The work that a replay makes of one dead-letter document, in an event-driven pipeline and a bounded run alike.
import type { Lane } from "../../plan/plan.ts";
import type { Write } from "../../ports/documents.ts";
import { deadLetterDocuments, letterFrames } from "../../runtime/bundle/dead-letters.ts";
import { address, type Addressed, newTask } from "../../runtime/protocol/delivery.ts";
import type { NewWork } from "../../runtime/protocol/work.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { reentries } from "./reentry.ts";
import type { Letters, ReplayReport } from "./report.ts";

/** Listed in full before any is replayed, or rows that fail again would be met again. */
export async function allLetters(runtime: Runtime): Promise<Letters[]> {
  const documents: Letters[] = [];
  for await (const document of deadLetterDocuments(runtime)) documents.push(document);
  return documents;
}

/** Gives how many of a document's rows can go through again, and reports the others. */
export async function survey(runtime: Runtime, { data }: Letters, lane: Lane, report: ReplayReport): Promise<number> {
  const reentryOf = reentries(runtime.plan, lane);
  let rows = 0;
  for await (const frame of letterFrames(runtime, data)) {
    for (const letter of frame) {
      const reentry = reentryOf(letter);
      if (reentry.type === "stays") report.stay(reentry.why, letter.rows);
      else rows += letter.rows;
    }
  }
  return rows;
}

export function replayTask(runtime: Runtime, scope: string, hold: number, lane: Lane, { id, data }: Letters): NewWork {
  const sender = { scope, hold, origin: data.origin && { ...data.origin, isReplay: true } };
  return newTask(runtime, sender, lane.key, { type: "replay", letters: id }, `replay-${id.split("~")[2]}`);
}

export const started = (tasks: NewWork[]): Addressed => ({ create: tasks, wake: tasks.map(({ id }) => id) });

/** Hands a refused batch back to its destination. It must commit with `removal`, which passes its files on. */
export function redelivery(
  runtime: Runtime,
  scope: string,
  lane: Lane,
  { id, data }: Letters,
): Addressed & { removal: Write } {
  const all = data.redeliver!.map(({ delivery, origin }) =>
    address(runtime, { scope, hold: undefined, origin }, [{ ...delivery, laneKey: lane.key }]),
  );
  return {
    create: all.flatMap(({ create }) => create),
    wake: all.flatMap(({ wake }) => wake),
    removal: { op: "delete", collection: "work", id, if: "present" },
  };
}
