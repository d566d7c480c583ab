import pMap from "p-map";
import { backoffMs, HOUR_MS, MINUTE_MS } from "../../core/base/time.ts";
import { getOrCreate } from "../../core/base/values.ts";
import { unless } from "../../core/ports/service-error.ts";
import { isHeld, reportHeld } from "../../core/runtime/progress/held.ts";
import { wake, wakeIdOf } from "../../core/runtime/protocol/delivery.ts";
import { PARALLEL_CALLS } from "../../core/runtime/protocol/garbage.ts";
import { tryCommit } from "../../core/runtime/protocol/records.ts";
import {
  addressOf,
  AFTERCARE,
  dueWork,
  getWork,
  REPUBLISH_AFTER_MS,
  setWork,
  type Work,
} from "../../core/runtime/protocol/work.ts";
import type { Runtime } from "../../core/runtime/runtime.ts";

const DUE_LIMIT = 500;
/** Work that has been sent this many times without a commit is reported. */
const STALLED_AFTER = 5;

/** Sends a message for whatever is overdue, and waits twice as long before the next. */
export async function republishOverdue(runtime: Runtime): Promise<void> {
  const now = runtime.clock.now();
  const heads = new Map<string, Promise<Work | undefined>>();
  const postpone = (work: Work, dueAt: number, republished = work.envelope.republished): Promise<unknown> => {
    const postponed = { ...work, fields: { ...work.fields, dueAt }, envelope: { ...work.envelope, republished } };
    return unless("transient", tryCommit(runtime.documents, [setWork(postponed)]));
  };

  const idsToWake = async (work: Work): Promise<string[]> => {
    const id = wakeIdOf(work);
    // An entry is not overdue while its actor sleeps, as one that batches its loads does.
    const head = id === work.id ? undefined : await getOrCreate(heads, id, () => getWork(runtime, id));
    const { notBefore = 0, parked } = head?.envelope ?? {};
    if (parked || notBefore > now) {
      await postpone(work, parked ? now + HOUR_MS : notBefore + REPUBLISH_AFTER_MS);
      return [];
    }
    const republished = (work.envelope.republished ?? 0) + 1;
    // Postponing comes first: it would spoil the lease of an attempt that the message had started.
    await postpone(work, now + backoffMs(republished, MINUTE_MS, HOUR_MS), republished);
    const where = { task: work.id, file: work.envelope.origin?.file?.uri };
    if (isHeld(runtime, work)) {
      reportHeld(runtime, addressOf(work.id).laneKey, where);
      return [];
    }
    if (republished >= STALLED_AFTER && !work.fields.names?.includes(AFTERCARE)) {
      const message = `Work has been sent ${republished} times and is not done.`;
      runtime.log({ severity: "ERROR", event: "stalled", message, ...where });
    }
    return [id];
  };
  const due = await dueWork(runtime, now, DUE_LIMIT);
  await wake(runtime, (await pMap(due, idsToWake, { concurrency: PARALLEL_CALLS })).flat());
}
