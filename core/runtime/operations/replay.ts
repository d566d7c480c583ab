import { START_OF_TIME } from "../../base/time.ts";
import { retryFile } from "../../io/files/file-commands.ts";
import { heldLetterId } from "../../io/files/ledger.ts";
import { type Lane, LIVE, type Plan } from "../../plan/plan.ts";
import type { Write } from "../../ports/documents.ts";
import { type DeadLetter, deadLetterDocuments, type DeadLetters, letterFrames } from "../bundle/dead-letters.ts";
import { closeRun, firstWork } from "../progress/runs.ts";
import { Watermarks } from "../progress/watermarks.ts";
import { address, type Addressed, commitWork, newTask } from "../protocol/delivery.ts";
import { unpark } from "../protocol/parked.ts";
import { isOpen, readRun, type RunRecord } from "../protocol/run-records.ts";
import type { LoadedWork, NewWork } from "../protocol/work.ts";
import type { Runtime } from "../runtime.ts";
import { laneOfLetters, overwrites, reachedFrom, reentries } from "./reentry.ts";

type Letters = LoadedWork<DeadLetters>;

/** What a replay has set going. The functions do the rest. */
export class ReplayReport {
  /** Rows that were sent through again. */
  rows = 0;
  /** Files that were set aside whole, and are being read again. */
  files = 0;
  /** Parked tasks that were woken. */
  unparked = 0;
  /** Dead letters that cannot be replayed, by the reason. */
  readonly staying: Record<string, number> = {};
  /** The bounded run that is doing it. */
  runId?: string;

  stay(why: string, rows: number): void {
    this.staying[why] = (this.staying[why] ?? 0) + rows;
  }
}

const HELD = 'A file that changed after loading is held until "weirflow release" takes it in.';
const GONE = "A file that was set aside whole is no longer there, or is being read already.";
const NO_STAGE = "The pipeline no longer has the stage that set them aside. Give its first step its old name.";

/** Sends every dead letter that can go through the pipeline again, once, however often and wherever this is called. */
export async function replay(runtime: Runtime): Promise<ReplayReport> {
  const report = new ReplayReport();
  // Listed in full first, or rows that fail again would be met again.
  const documents: Letters[] = [];
  for await (const document of deadLetterDocuments(runtime)) documents.push(document);
  const isReplayed = (document: Letters): boolean => (scopeOf(document) === LIVE) === runtime.plan.isLive;
  for (const document of documents.filter((each) => !isReplayed(each)))
    report.stay(
      "They come from a source that the pipeline now reads in another way, or only as a side input.",
      document.data.count,
    );

  if (!runtime.plan.isLive) await replayInRun(runtime, documents.filter(isReplayed), report);
  else for (const document of documents.filter(isReplayed)) await replayLive(runtime, document, report);
  report.unparked = await unpark(runtime);
  return report;
}

const scopeOf = ({ id }: Letters): string => id.split("~")[1];

/** What can be done with one document's letters. */
async function survey(
  runtime: Runtime,
  { data }: Letters,
  lane: Lane,
): Promise<{ rows: number; staying: [string, number][]; wholeFile?: DeadLetter }> {
  const reentryOf = reentries(runtime.plan, lane);
  const staying = new Map<string, number>();
  let rows = 0;
  for await (const frame of letterFrames(runtime, data)) {
    for (const letter of frame) {
      const isWholeFile = letter.file !== undefined && !letter.line && !letter.element && letter.row === undefined;
      if (isWholeFile && lane.node.role === "source" && !lane.node.traits.bounded)
        return { rows: 0, staying: [], wholeFile: letter };
      const reentry = reentryOf(letter);
      if (reentry.type === "stays") staying.set(reentry.why, (staying.get(reentry.why) ?? 0) + letter.rows);
      else rows += letter.rows;
    }
  }
  return { rows, staying: [...staying] };
}

function replayTask(runtime: Runtime, scope: string, hold: number, lane: Lane, { id, data }: Letters): NewWork {
  const origin = data.origin && { ...data.origin, isReplay: true };
  return newTask(
    runtime,
    { scope, hold, origin },
    lane.key,
    { type: "replay", letters: id },
    `replay-${id.split("~")[2]}`,
  );
}

const started = (tasks: NewWork[]): Addressed => ({ create: tasks, wake: tasks.map(({ id }) => id) });

async function replayLive(runtime: Runtime, document: Letters, report: ReplayReport): Promise<void> {
  const { count, laneKey, redeliver } = document.data;
  const lane = laneOfLetters(runtime.plan, laneKey);
  if (!lane) return report.stay(NO_STAGE, count);
  const remove: Write = { op: "delete", collection: "work", id: document.id, if: "present" };
  if (redeliver) {
    const all = redeliver.map(({ delivery, origin }) =>
      address(runtime, { scope: LIVE, hold: undefined, origin }, [{ ...delivery, laneKey: lane.key }]),
    );
    const work = { create: all.flatMap(({ create }) => create), wake: all.flatMap(({ wake }) => wake) };
    if (await commitWork(runtime, work, [remove])) report.rows += count;
    return;
  }

  const { rows, staying, wholeFile } = await survey(runtime, document, lane);
  if (wholeFile) {
    const isHeld = document.id.startsWith(heldLetterId(""));
    if (!isHeld && (await retryFile(runtime, wholeFile.file!))) report.files++;
    else report.stay(isHeld ? HELD : GONE, 1);
    return;
  }
  for (const [why, amount] of staying) report.stay(why, amount);
  if (rows === 0) return;
  // Held at the present watermark, so a row whose window has expired stays a dead letter.
  const hold = lane.node.traits.bounded ? START_OF_TIME : await new Watermarks(runtime, LIVE).input(lane);
  if (await commitWork(runtime, started([replayTask(runtime, LIVE, hold, lane, document)]))) report.rows += rows;
}

/** The lanes that must run again to give `lanes` their side inputs. */
function sideLanes(plan: Plan, lanes: Lane[]): Lane[] {
  const below = new Set(lanes);
  for (const lane of below) for (const next of lane.downstream) below.add(next);
  const needed = new Set([...below].flatMap((lane) => lane.views));
  for (const lane of needed) for (const before of [...lane.upstream, ...lane.views]) needed.add(before);
  return plan.lanes.filter((lane) => needed.has(lane));
}

/** A bounded run's letters go through in a run of their own, which takes all of that run's letters or none. */
async function replayInRun(runtime: Runtime, documents: Letters[], report: ReplayReport): Promise<void> {
  const { plan, clock } = runtime;
  const last = await readRun(runtime.documents);
  if (isOpen(last.value)) {
    if (last.value.isReplay && last.value.signature === plan.signature) return void (report.runId = last.value.id);
    return report.stay('A run is not finished. Let it end, or resume it with "weirflow run".', rowsIn(documents));
  }
  if (last.value?.discard) {
    await closeRun(runtime, last.value.id);
    const left: Letters[] = [];
    for await (const document of deadLetterDocuments(runtime)) if (scopeOf(document) !== LIVE) left.push(document);
    return replayInRun(runtime, left, report);
  }

  const id = `run-${clock.nonce()}`;
  const tasks: NewWork[] = [];
  const lanes = new Set<Lane>();
  const replayed: string[] = [];
  let rows = 0;
  for (const scope of new Set(documents.map(scopeOf))) {
    const own = documents.filter((document) => scopeOf(document) === scope);
    const ownLanes = own.map(({ data }) => laneOfLetters(plan, data.laneKey));
    const obstacle = obstacleTo(plan, ownLanes, scope === last.value?.id);
    if (obstacle !== undefined) {
      report.stay(obstacle, rowsIn(own));
      continue;
    }
    const before = rows;
    for (const [i, document] of own.entries()) {
      const surveyed = await survey(runtime, document, ownLanes[i]!);
      for (const [why, amount] of surveyed.staying) report.stay(why, amount);
      rows += surveyed.rows;
    }
    if (rows === before) continue;
    replayed.push(scope);
    for (const [i, document] of own.entries()) {
      lanes.add(ownLanes[i]!);
      tasks.push(replayTask(runtime, id, START_OF_TIME, ownLanes[i]!, document));
    }
  }
  if (tasks.length === 0) return;

  const sides = firstWork(runtime, id, sideLanes(plan, [...lanes]));
  const run: RunRecord = {
    id,
    state: "running",
    signature: plan.signature,
    laneKeys: plan.lanesIn(id).map(({ key }) => key),
    startedAt: clock.now(),
    maxBadRows: Number.MAX_SAFE_INTEGER,
    isReplay: true,
    replayed,
  };
  if (await commitWork(runtime, started([...sides.create, ...tasks]), [last.replace(run)]))
    Object.assign(report, { rows, runId: id });
  else report.stay("Another run has just started. Try again when it has ended.", rows);
}

const rowsIn = (documents: Letters[]): number => documents.reduce((sum, { data }) => sum + data.count, 0);

function obstacleTo(plan: Plan, lanes: (Lane | undefined)[], isLatestRun: boolean): string | undefined {
  const found = [...new Set(lanes)].filter((lane) => lane !== undefined);
  if (lanes.includes(undefined) || found.some(({ node }) => node.role === "sink")) return NO_STAGE;
  const reached = (lane: Lane): ReturnType<typeof reachedFrom> => reachedFrom(plan, lane.node);
  if (!isLatestRun && found.flatMap(reached).some(overwrites))
    return "A later run may have replaced the output that they were missing from. Running the pipeline again takes them in.";
  if (
    sideLanes(plan, found)
      .flatMap(reached)
      .some(({ role }) => role === "sink")
  )
    return "They need a side input that cannot be read again without writing its rows twice. Run the pipeline again.";
  return undefined;
}
