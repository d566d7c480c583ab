import pMap from "p-map";
import { START_OF_TIME } from "../../base/time.ts";
import type { Lane } from "../../plan/plan.ts";
import type { Write } from "../../ports/documents.ts";
import { modeIn } from "../progress/mode.ts";
import type { Runtime } from "../runtime.ts";
import { Attempt, isUnavailable } from "./attempt.ts";
import { address, type Delivery, wake } from "./delivery.ts";
import { PARALLEL_CALLS } from "./garbage.ts";
import type { Counts } from "./tallies.ts";
import {
  addressOf,
  filesCarriedBy,
  FORMAT_VERSION,
  getWork,
  laneField,
  listWork,
  type LoadedWork,
  loadWork,
  type NewWork,
  REPUBLISH_AFTER_MS,
  type Work,
  workId,
} from "./work.ts";

export type Entry<Item> = LoadedWork<Item[]>;

/** What an actor can see and do during one step. */
export interface Turn<Item> {
  attempt: Attempt;
  lane: Lane;
  /** Its oldest entries. Fewer than `limit` means that this is all of them. */
  inbox(limit: number): Promise<Entry<Item>[]>;
}

/** What one step commits, all at once. */
export interface Step<State, Item> {
  /** Undefined deletes the head, and ends the turn. */
  state: State | undefined;
  /** Entries that leave the inbox. Staged objects that the new state does not name are deleted. */
  taken?: Entry<Item>[];
  deliveries?: Delivery[];
  /** The hold on the watermark that the deliveries take with them. */
  outputHold?: number;
  create?: NewWork[];
  writes?: Write[];
  counts?: Counts;
  /** The event time that this state keeps the lane's watermark from passing. */
  hold?: number;
  /** The names of the files whose rows the head holds. By default, one that goes on at once keeps those that it has. */
  names?: string[];
  /** When to step again. By default, when an entry comes. */
  next?:
    | "now"
    /** Not before this time, even if entries come. */
    | { sleepUntil: number }
    /** Also at this time, or when the input watermark reaches `wakeAt`. */
    | { dueAt?: number; wakeAt?: number };
}

/**
 * Stateful work: a GroupByKey partition, a destination table. Its steps apply strictly in order. A step may be run
 * again, or beside a zombie of itself, so its effects on the outside may rest only on the `state` that it was given.
 */
export interface Actor<State, Item> {
  step(state: State | undefined, turn: Turn<Item>): Promise<Step<State, Item>>;
}

/** Steps the actor whose head is `id` for as long as it has something to do. Says whether it got to run. */
export async function runActor<State, Item>(
  runtime: Runtime,
  lane: Lane,
  id: string,
  actor: Actor<State, Item>,
  /** Whether a bounded actor's input is complete. */
  mayStart: () => Promise<boolean>,
): Promise<boolean> {
  const { scope, name } = addressOf(id);
  const inboxPrefix = workId({ scope, laneKey: lane.key, kind: "entry", name }, "");
  const hasEntries = async (): Promise<boolean> => (await listWork(runtime, inboxPrefix, 1)).length > 0;
  const boundedHold = lane.node.traits.bounded ? START_OF_TIME : undefined;
  const laneName = laneField(scope, lane.key);

  const stored = await getWork(runtime, id);
  if (stored && isUnavailable(stored, runtime.clock.now())) return false;
  const isWaiting = stored?.fields.dueAt !== undefined || stored?.fields.wakeAt !== undefined;
  if (!isWaiting && !((await hasEntries()) && (await mayStart()))) return false;
  if ((await modeIn(runtime, scope)).mode === "paused") return false;
  const fresh = {
    id,
    version: "",
    fields: { lane: laneName, hold: boundedHold },
    envelope: { format: FORMAT_VERSION },
  };
  const head: Work = stored ?? fresh;

  await Attempt.run<State | undefined>(runtime, head, async (attempt, first) => {
    const inbox = async (limit: number): Promise<Entry<Item>[]> =>
      pMap(await listWork(runtime, inboxPrefix, limit), (entry) => loadWork<Item[]>(runtime, entry), {
        concurrency: PARALLEL_CALLS,
      });
    for (let state = first, keepLease = true; keepLease;) {
      const step = await actor.step(state, { attempt, lane, inbox });
      const next = step.state === undefined ? {} : (step.next ?? {});
      const outputs = address(runtime, { scope, hold: step.outputHold }, step.deliveries ?? []);
      const notBefore = next !== "now" && "sleepUntil" in next ? next.sleepUntil : undefined;
      const timing =
        next === "now"
          ? { dueAt: runtime.clock.now() + REPUBLISH_AFTER_MS }
          : "sleepUntil" in next
            ? { dueAt: notBefore }
            : next;
      const names = step.names ?? (next === "now" ? filesCarriedBy([attempt.work, ...(step.taken ?? [])]) : undefined);
      const fields = { lane: laneName, hold: boundedHold ?? step.hold, names, ...timing };
      keepLease = next === "now" && !attempt.timeIsShort();
      state = step.state;
      await attempt.commit({
        self: state === undefined ? undefined : { data: state, fields, notBefore },
        keepLease,
        create: [...outputs.create, ...(step.create ?? [])],
        remove: step.taken,
        writes: step.writes,
        counts: step.counts,
        wake: outputs.wake,
      });
      // The message for an entry that came during the lease was ignored, so look once more after letting go.
      if (!keepLease && notBefore === undefined && (next === "now" || (await hasEntries()))) await wake(runtime, [id]);
    }
  });
  return true;
}
