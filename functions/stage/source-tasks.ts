import { decodeValue } from "../../core/base/codec.ts";
import { WeirflowError } from "../../core/base/errors.ts";
import type { SourceNode } from "../../core/plan/graph.ts";
import { type Lane, LIVE } from "../../core/plan/plan.ts";
import { receiptWrite } from "../../core/io/files/receipts.ts";
import { documentPages, type Write } from "../../core/ports/documents.ts";
import { Bundle } from "../../core/runtime/bundle/bundle.ts";
import type { Attempt } from "../../core/runtime/protocol/attempt.ts";
import { type Addressed, newTask } from "../../core/runtime/protocol/delivery.ts";
import { readRun } from "../../core/runtime/protocol/run-records.ts";
import { sumCounts } from "../../core/runtime/protocol/tallies.ts";
import {
  addressOf,
  listWork,
  type LoadedWork,
  loadWork,
  parseWork,
  type Work,
  workId,
} from "../../core/runtime/protocol/work.ts";
import type { Runtime } from "../../core/runtime/runtime.ts";
import type { Origin, SourcePlace } from "../../core/runtime/source.ts";
import { type ReadTask, seedTasks, type StoredElement, type Task } from "../../core/runtime/task.ts";
import { passOn, residualTasks, resumedAfter, senderOf, together } from "./outputs.ts";
import { processRestriction, type Residual } from "./restrictions.ts";
import { type Part, wholeOrNothing } from "./whole-files.ts";

type SourceLane = Lane<SourceNode>;

interface WholeElement {
  element: string;
  origin: Origin | undefined;
  result: Part;
}

/** Starts a task for each thing in one page of the source, and goes on to the next page. */
export async function enumerate(attempt: Attempt, lane: SourceLane, after: string | undefined): Promise<void> {
  const { runtime, scope } = attempt;
  const sender = senderOf(attempt);
  const { seeds, writes, cursor, resumeAfterMs } = await lane.node.source.enumerate({ runtime, scope, lane }, after);
  const next =
    cursor === undefined ? [] : [newTask(runtime, sender, lane.key, { type: "enumerate", cursor } satisfies Task)];
  const rest = next.map((task) => resumedAfter(attempt, task, resumeAfterMs));
  await attempt.commit({ self: undefined, writes, ...together(seedTasks(runtime, sender, lane.key, seeds), ...rest) });
}

/**
 * Reads a source's element, or one split of it. If one task cannot read it all, that task becomes the gatherer of a
 * family, whose members each leave their outputs in a part.
 */
export async function readElement(attempt: Attempt, lane: SourceLane, task: ReadTask): Promise<void> {
  const { part, residuals } = await readPart(attempt, lane, task);
  if (task.family === undefined && residuals.length === 0)
    return finishElement(attempt, lane, task.element, [part], []);

  const address = addressOf(attempt.work.id);
  const family = task.family ?? address.name;
  const [split, sequence] = task.family === undefined ? ["0000", "0"] : address.name.split(".").slice(-2);
  const memberName = (index: number): string =>
    `${family}.${task.family === undefined ? String(index).padStart(4, "0") : split}.${String(Number(sequence) + 1).padStart(6, "0")}`;
  const members = residualTasks(attempt, lane, { element: task.element, family }, residuals, memberName);
  const partWork = {
    id: workId({ ...address, kind: "part", name: family }, `${split}.${sequence.padStart(6, "0")}`),
    fields: {},
    data: part,
  };
  const gatherer = newTask(
    attempt.runtime,
    senderOf(attempt),
    lane.key,
    { type: "gather", element: task.element } satisfies Task,
    family,
  );
  await attempt.commit({
    self: task.family === undefined ? gatherer : undefined,
    create: [...members.create, partWork],
    wake: residuals.length > 0 ? members.wake : [gatherer.id],
  });
}

export async function giveAftercare(attempt: Attempt, place: SourcePlace, subject: unknown): Promise<void> {
  await place.lane.node.source.aftercare?.run(place, subject);
  await attempt.commit({ self: undefined });
}

/** The members of a gatherer's family that have not committed. */
export function openMembers(runtime: Runtime, gatherer: Work, limit: number): Promise<Work[]> {
  return listWork(runtime, `${gatherer.id}.`, limit);
}

/** Finishes an element that was read in splits or, given no element, a batch. */
export async function gather(attempt: Attempt, lane: SourceLane, element: string | undefined): Promise<void> {
  const { runtime } = attempt;
  const parts: LoadedWork<unknown>[] = [];
  const prefix = workId({ ...addressOf(attempt.work.id), kind: "part" }, "");
  for await (const page of documentPages(runtime.documents, "work", prefix)) {
    for (const document of page) parts.push(await loadWork(runtime, parseWork(document)));
  }
  const contents = parts.map((part) => part.data);
  if (element === undefined) await passOnElements(attempt, lane, contents as WholeElement[], parts);
  else await finishElement(attempt, lane, element, contents as Part[], parts);
}

async function readPart(
  attempt: Attempt,
  lane: SourceLane,
  task: ReadTask,
): Promise<{ part: Part; residuals: Residual[] }> {
  const bundle = await Bundle.open(attempt, lane);
  const resumed = task.restriction === undefined ? undefined : { restriction: decodeValue(task.restriction) };
  try {
    const residuals = await processRestriction(attempt, bundle, decodeValue<StoredElement>(task.element), resumed);
    return { part: await bundle.finish(), residuals };
  } catch (error) {
    if (!(error instanceof WeirflowError) || error.code !== "bad-file") throw error;
    if (attempt.scope !== LIVE && !(await readRun(attempt.runtime.documents)).value?.maxBadRows) {
      throw new WeirflowError("failed", `${bundle.origin?.file?.uri ?? lane.node.name}: ${error.message}`, {
        cause: error,
      });
    }
    const counts = { rowsRead: bundle.counts.rowsRead ?? 0 };
    return { part: { deliveries: [], deadLetters: [], counts, failure: error.message }, residuals: [] };
  }
}

/** Puts an element's parts together: all of their outputs, or none. One of a batch then waits for the others. */
async function finishElement(
  attempt: Attempt,
  lane: SourceLane,
  element: string,
  parts: Part[],
  remove: LoadedWork<unknown>[],
): Promise<void> {
  const result = await wholeOrNothing(attempt, lane, parts);
  const { origin } = attempt.work.envelope;
  const whole: WholeElement = { element, origin, result };
  if (origin?.batch === undefined) return passOnElements(attempt, lane, [whole], remove);

  const member = addressOf(attempt.work.id);
  const batch = { ...member, name: origin.batch };
  const create = [{ id: workId({ ...batch, kind: "part" }, member.name), fields: {}, data: whole, origin }];
  await attempt.commit({ self: undefined, remove, create, wake: [workId(batch)] });
}

/** One commit hands on the outputs of these elements, and records that they were read. */
async function passOnElements(
  attempt: Attempt,
  lane: SourceLane,
  elements: WholeElement[],
  remove: LoadedWork<unknown>[],
): Promise<void> {
  const { runtime, scope } = attempt;
  const outputs: Addressed[] = [];
  const writes: Write[] = [];
  for (const { element, origin, result } of elements) {
    const sender = { ...senderOf(attempt), origin };
    const { rowsRead = 0, deadLetters = 0 } = result.counts;
    const summary = { rowsRead, deadLetters, failure: result.failure };
    const { value } = decodeValue<StoredElement>(element);
    const followUp = await lane.node.source.finish?.({ runtime, scope, lane }, value, summary);
    outputs.push(passOn(attempt, lane, result, sender), seedTasks(runtime, sender, lane.key, followUp?.seeds ?? []));
    writes.push(...(followUp?.writes ?? []));
    if (origin?.file && !followUp) {
      const { uri, generation, checksum } = origin.file;
      writes.push(
        receiptWrite({ type: "read", uri, generation, checksum, at: runtime.clock.now(), ...summary }, "run"),
      );
    }
  }
  const counts = sumCounts(
    elements.map(({ origin, result }) => ({ ...result.counts, filesRead: origin?.file ? 1 : 0 })),
  );
  await attempt.commit({ self: undefined, remove, writes, counts, ...together(...outputs) });
  if (!counts.deadLetters) return;
  const isWholeFile = elements.length === 1 && elements[0].result.failure !== undefined;
  attempt.log(
    "WARNING",
    "dead-letters",
    `${isWholeFile ? "The file was" : `${counts.deadLetters} rows were`} set aside.`,
  );
}
