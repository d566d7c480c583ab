import { START_OF_TIME } from "../../base/time.ts";
import { retryFile } from "../../io/files/file-commands.ts";
import { heldLetterId } from "../../io/files/ledger.ts";
import { FOLDER_TOO_LARGE } from "../../io/files/markers.ts";
import { LIVE } from "../../plan/plan.ts";
import { unless } from "../../ports/service-error.ts";
import { letterFrames } from "../../runtime/bundle/dead-letters.ts";
import { Watermarks } from "../../runtime/progress/watermarks.ts";
import { commitWork } from "../../runtime/protocol/delivery.ts";
import { unpark } from "../../runtime/protocol/parked.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import { laneOfLetters } from "./reentry.ts";
import { countOf, type Letters, NO_STAGE, ReplayReport, scopeOf } from "./report.ts";
import { replayInRun } from "./bounded.ts";
import { allLetters, redelivery, replayTask, started, survey } from "./work.ts";

const OTHER_KIND = "They come from a source that the pipeline now reads in another way, or only as a side input.";
const HELD = 'A file that changed after loading is held until "weirflow release" takes it in.';
const HELD_BY_LOAD = 'A file that changed after loading is held until "weirflow load --on-change" takes it in.';
const GONE = "A file that was set aside whole is no longer there, or is being read already.";

/** Sends every dead letter that can go through the pipeline again, once, however often and wherever this is called. */
export async function replay(runtime: Runtime): Promise<ReplayReport> {
  const report = new ReplayReport();
  const documents = await allLetters(runtime);
  const { isLive } = runtime.plan;
  const isOwn = (document: Letters): boolean => (scopeOf(document) === LIVE) === isLive;
  for (const other of documents.filter((document) => !isOwn(document)))
    report.stay(other.id.startsWith(heldLetterId("")) ? HELD_BY_LOAD : OTHER_KIND, countOf([other]));
  // What a document had staged is gone only if another replay has just finished with it.
  if (isLive) for (const each of documents.filter(isOwn)) await unless("not-found", replayLive(runtime, each, report));
  else await replayInRun(runtime, report);
  report.unparked = await unpark(runtime);
  return report;
}

async function replayLive(runtime: Runtime, document: Letters, report: ReplayReport): Promise<void> {
  const lane = laneOfLetters(runtime.plan, document.data.laneKey);
  if (!lane) return report.stay(NO_STAGE, countOf([document]));
  if (document.id.startsWith(heldLetterId("")))
    return report.stay((await rejectedFile(runtime, document))?.endsWith("/") ? FOLDER_TOO_LARGE : HELD, 1);
  if (document.data.redeliver) {
    const { removal, ...work } = redelivery(runtime, LIVE, lane, document);
    if (await commitWork(runtime, work, [removal])) report.rows += countOf([document]);
    return;
  }
  const { bounded } = lane.node.traits;
  const file = bounded ? undefined : await rejectedFile(runtime, document);
  if (file !== undefined) {
    if (await retryFile(runtime, file)) report.files++;
    else report.stay(GONE, countOf([document]));
    return;
  }

  const rows = await survey(runtime, document, lane, report);
  if (rows === 0) return;
  // Held at the present watermark, so a row whose window has expired stays a dead letter.
  const hold = bounded ? START_OF_TIME : await new Watermarks(runtime, LIVE).input(lane);
  if (await commitWork(runtime, started([replayTask(runtime, LIVE, hold, lane, document)]))) report.rows += rows;
}

/** The file, if the document says that all of it was set aside. */
async function rejectedFile(runtime: Runtime, { data }: Letters): Promise<string | undefined> {
  for await (const [{ file, element, row }] of letterFrames(runtime, data))
    return element === undefined && row === undefined ? file : undefined;
  return undefined;
}
