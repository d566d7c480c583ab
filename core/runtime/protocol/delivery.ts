import { START_OF_TIME } from "../../base/time.ts";
import { getOrCreate } from "../../base/values.ts";
import type { Write } from "../../ports/documents.ts";
import type { Runtime } from "../runtime.ts";
import type { Origin } from "../source.ts";
import { tryCommit } from "./records.ts";
import {
  addressOf,
  laneField,
  type NewWork,
  packWork,
  REPUBLISH_AFTER_MS,
  setWork,
  uniqueName,
  type Work,
  workId,
} from "./work.ts";

/** Output on its way to a lane. */
export interface Delivery {
  laneKey: string;
  /** The actor whose inbox gets the items, as one entry. With none, each item becomes a task. */
  actor?: string;
  items: unknown[];
  /** Replaces the sender's hold on the watermark. */
  hold?: number;
  /** Replaces the sender's origin. */
  origin?: Origin;
  /** Tasks wait for their side inputs to reach this time. */
  wakeAt?: number;
}

/** What new work inherits from the work that made it. */
export interface Sender {
  scope: string;
  hold: number | undefined;
  origin?: Origin;
}

export interface Addressed {
  create: NewWork[];
  /** The IDs to publish once that work is committed. */
  wake: string[];
}

export function newTask(
  { clock }: Runtime,
  { scope, hold, origin }: Sender,
  laneKey: string,
  data: unknown,
  name = uniqueName(clock),
): NewWork {
  const fields = { lane: laneField(scope, laneKey), hold, dueAt: clock.now() + REPUBLISH_AFTER_MS };
  return { id: workId({ scope, laneKey, kind: "task", name }), fields, data, origin };
}

/** Turns deliveries into tasks and inbox entries, with one entry for each actor and origin. */
export function address(runtime: Runtime, sender: Sender, deliveries: Delivery[]): Addressed {
  const { scope } = sender;
  const addressed: Addressed = { create: [], wake: [] };
  const entries = new Map<string, unknown[]>();
  for (const { laneKey, actor, items, hold: ownHold, wakeAt, origin: ownOrigin } of deliveries) {
    const origin = ownOrigin ?? sender.origin;
    const node = runtime.plan.laneByKey(laneKey)?.node;
    const bounded = node?.traits.bounded ?? false;
    // Bounded work is either all done or not, so any that is left holds the watermark at the start.
    const hold = bounded ? START_OF_TIME : (ownHold ?? sender.hold);
    if (actor === undefined) {
      for (const item of items) {
        const task = newTask(runtime, { scope, hold, origin }, laneKey, item);
        if (wakeAt === undefined) addressed.wake.push(task.id);
        else task.fields = { ...task.fields, dueAt: undefined, wakeAt };
        addressed.create.push(task);
      }
      continue;
    }
    const head = workId({ scope, laneKey, kind: "head", name: actor });
    const data = getOrCreate(entries, head + JSON.stringify(ownOrigin ?? null), () => {
      const id = workId({ scope, laneKey, kind: "entry", name: actor }, uniqueName(runtime.clock));
      // A side input's entries are its contents, and a bounded actor is woken when all its input is there.
      const isView = node?.role === "view";
      const dueAt = isView || bounded ? undefined : runtime.clock.now() + REPUBLISH_AFTER_MS;
      const fields = { lane: laneField(scope, laneKey), hold: isView ? undefined : hold, dueAt };
      const entry = { id, fields, data: [] as unknown[], origin };
      addressed.create.push(entry);
      if (dueAt !== undefined) addressed.wake.push(head);
      return entry.data;
    });
    for (const item of items) data.push(item);
  }
  return addressed;
}

/** Creates and publishes work that no attempt made. False if a precondition of `writes` failed. */
export async function commitWork(runtime: Runtime, work: Addressed, writes: Write[] = []): Promise<boolean> {
  const created = await Promise.all(work.create.map((each) => packWork(each)));
  if (!(await tryCommit(runtime.documents, [...writes, ...created.map(setWork)]))) return false;
  await wake(runtime, work.wake);
  return true;
}

/** What a message must name to have this work done. */
export function wakeIdOf({ id }: Work): string {
  const address = addressOf(id);
  return address.kind === "entry" ? workId({ ...address, kind: "head" }) : id;
}

/** A message only names work. Work in a lane that this revision does not know is left for one that does. */
export async function wake({ plan, settings, messages }: Runtime, ids: Iterable<string>): Promise<void> {
  const byFunction = new Map<string, string[]>();
  for (const id of new Set(ids)) {
    const lane = plan.laneByKey(addressOf(id).laneKey);
    if (lane) getOrCreate(byFunction, lane.functionName, () => []).push(id);
  }
  const publishing = [...byFunction].map(([functionName, named]) =>
    messages.publish(
      settings.topicPrefix + functionName,
      named.map((id) => ({ data: Buffer.from(id) })),
    ),
  );
  await Promise.all(publishing);
}
