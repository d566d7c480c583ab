import { digest } from "../../../core/base/hash.ts";
import { SECOND_MS } from "../../../core/base/time.ts";
import { earliest, getOrCreate } from "../../../core/base/values.ts";
import { FILE_ROUTER, type LoadItem, type VersionNotice } from "../../../core/bigquery/file-loads/load-items.ts";
import { Pacer } from "../../../core/bigquery/file-loads/quota.ts";
import { BUSY_TABLE } from "../../../core/bigquery/file-loads/status.ts";
import { baseTable, tableName } from "../../../core/bigquery/destinations/table-spec.ts";
import type { Actor, Entry, Step, Turn } from "../../../core/runtime/protocol/actor.ts";
import { addressOf, fileName } from "../../../core/runtime/protocol/work.ts";
import { advanceBatch, pay } from "./advance-batch.ts";
import { filesOf, type Head, type Part, partsOf, rowsIn } from "./batch.ts";
import { routeFiles } from "./file-router.ts";
import { finishBatch } from "./finish-batch.ts";
import { MAX_LIVE_PARTS, nextGroup, seal } from "./seal.ts";

const INBOX_PAGE = 2500;
/** A wait up to this long is slept through, since the next tick may be a minute off. */
const SHORT_WAIT_MS = 12 * SECOND_MS;
/** A waiting actor still empties its inbox this often, before the tick would take the entries for overdue. */
const LONGEST_SLEEP_MS = 100 * SECOND_MS;
/** A head can name no more files than this within Firestore's limits. */
const MAX_FILE_NAMES = 2 * MAX_LIVE_PARTS;

/** What a step comes to, before the parts that every step shares are filled in. */
type Outcome = Omit<Step<Head, LoadItem>, "state" | "next"> & { head: Head; waitUntil?: number };

/**
 * The actor of one table, with one batch in flight at a time:
 *
 *     collect → seal → partition files → load → update the schema → copy → delete temporary tables and files
 */
export const destinationActor: Actor<Head, LoadItem | VersionNotice> = {
  async step(stored, anyTurn) {
    if (addressOf(anyTurn.attempt.work.id).name === FILE_ROUTER) return routeFiles(anyTurn);
    const turn = anyTurn as Turn<LoadItem>;
    const head = stored ?? { waiting: [] };
    return toStep(turn, head.batch ? await continueBatch(turn, head) : await startBatch(turn, head));
  },
};

/** Moves entries from the inbox into the head. `isAll` is false if more may be left. */
async function collect(
  turn: Turn<LoadItem>,
  head: Head,
): Promise<{ head: Head; taken: Entry<LoadItem>[]; isAll: boolean }> {
  const taken = await turn.inbox(INBOX_PAGE);
  const since = turn.attempt.runtime.clock.now();
  const groups = new Map(head.waiting.map((group) => [group.key, { ...group, parts: [...group.parts] }]));
  for (const entry of taken) {
    const parts = new Map<string, Part>();
    for (const { target, retry, files, partitions } of entry.data) {
      const key = digest(JSON.stringify([target, retry]));
      const part = getOrCreate(parts, key, () => {
        const added: Part = { files: [], origin: entry.envelope.origin };
        getOrCreate(groups, key, () => ({ key, target, retry, since, parts: [] })).parts.push(added);
        return added;
      });
      part.files = part.files.concat(files);
      if (partitions) part.partitions = [...new Set([...(part.partitions ?? []), ...partitions])];
    }
  }
  const hold = earliest([head.hold, ...taken.map(({ fields }) => fields.hold)]);
  return { head: { ...head, waiting: [...groups.values()], hold }, taken, isAll: taken.length < INBOX_PAGE };
}

/** A bounded run, a folder that waited for its marker and a parked batch each go in whole, however many entries they are. */
function wantsMore({ lane }: Turn<LoadItem>, { waiting }: Head): boolean {
  const parts = partsOf(waiting);
  const isIndivisible = waiting.some(({ retry }) => retry) || parts.some(({ origin }) => origin?.batch !== undefined);
  return lane.node.traits.bounded || isIndivisible || parts.length < MAX_LIVE_PARTS;
}

async function startBatch(turn: Turn<LoadItem>, stored: Head): Promise<Outcome> {
  const { attempt, lane } = turn;
  const { runtime } = attempt;
  const { head, taken, isAll } = wantsMore(turn, stored)
    ? await collect(turn, stored)
    : { head: stored, taken: [], isAll: true };
  if (head.waiting.length === 0 || (!isAll && wantsMore(turn, head))) return { head, taken };

  // Waiting comes before sealing, so that all that arrives meanwhile shares the job.
  const { target, since } = nextGroup(head.waiting, lane.node.traits.bounded);
  const frequencyMs =
    runtime.settings.paced && !lane.node.traits.bounded ? target.options.triggeringFrequencyMs : undefined;
  const triggerAt = frequencyMs ? (Math.floor(since / frequencyMs) + 1) * frequencyMs : 0;
  const pacer = await Pacer.read(runtime, target.table, target.options);
  const waitUntil = Math.max(triggerAt, pacer.jobAt);
  if (waitUntil > runtime.clock.now()) return { head, taken, waitUntil };

  const { batch, waiting, rowsSuperseded } = await seal(turn, head.waiting);
  const paid = batch.route === "load" && !batch.end && !batch.isWritten ? await pay(attempt, batch, pacer) : { batch };
  return { head: { ...head, waiting, batch: paid.batch }, taken, writes: paid.writes, counts: { rowsSuperseded } };
}

async function continueBatch(turn: Turn<LoadItem>, head: Head): Promise<Outcome> {
  const stored = head.batch!;
  const { batch, writes, waitUntil } = stored.end ? { batch: stored } : await advanceBatch(turn.attempt, stored);
  // Temporary tables are deleted only once it is stored that nothing needs them.
  if (stored.end ?? (batch.end && batch.route === "load")) {
    const { batch: unfinished, ...finished } = await finishBatch(turn, batch, head.hold);
    return { ...finished, head: { ...head, batch: unfinished }, outputHold: head.hold };
  }
  const advanced = { ...head, batch };
  if (waitUntil === undefined || turn.lane.node.traits.bounded || !wantsMore(turn, head))
    return { head: advanced, writes, waitUntil };
  const { head: fuller, taken } = await collect(turn, advanced);
  return { head: fuller, taken, writes, waitUntil };
}

async function toStep(
  { attempt }: Turn<LoadItem>,
  { head, waitUntil, ...step }: Outcome,
): Promise<Step<Head, LoadItem>> {
  const { clock } = attempt.runtime;
  const { batch } = head;
  const groups = [...(batch?.groups ?? []), ...head.waiting];
  if (groups.length === 0) return { ...step, state: undefined };

  const waitMs = Math.ceil((waitUntil ?? 0) - clock.now());
  const isBrief = waitMs <= 0 || (waitMs <= SHORT_WAIT_MS && !batch?.running && !attempt.timeIsShort());
  if (isBrief && waitMs > 0) await clock.sleep(waitMs);
  const files = new Set(partsOf(groups).flatMap(({ origin }) => origin?.file?.uri ?? []));
  const activity = {
    table: tableName(baseTable(groups[0].target.table)),
    rowsWaiting: rowsIn(filesOf(groups)),
    waitingUntil: batch?.running ? undefined : waitUntil,
    jobId: batch?.running,
  };
  return {
    ...step,
    state: { ...head, activity },
    hold: head.hold,
    names: [BUSY_TABLE, ...[...files].slice(0, MAX_FILE_NAMES).map(fileName)],
    next: isBrief ? "now" : { sleepUntil: clock.now() + Math.min(waitMs, LONGEST_SLEEP_MS) },
  };
}
