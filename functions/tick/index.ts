import pMap from "p-map";
import { backoffMs, HOUR_MS, MINUTE_MS } from "../../core/base/time.ts";
import { advanceLive, advanceRun } from "../../core/runtime/progress/advance.ts";
import { startLive, startRun } from "../../core/runtime/progress/runs.ts";
import { wake } from "../../core/runtime/protocol/delivery.ts";
import { PARALLEL_CALLS } from "../../core/runtime/protocol/garbage.ts";
import { tryCommit } from "../../core/runtime/protocol/records.ts";
import { isOpen, type LiveRecord, readRun } from "../../core/runtime/protocol/run-records.ts";
import { addressOf, FORMAT_VERSION, parseWork, setWork, type Work, workId } from "../../core/runtime/protocol/work.ts";
import type { Runtime } from "../../core/runtime/runtime.ts";
import { earliest } from "../../core/base/values.ts";
import { sweep } from "./sweep.ts";

const DUE_LIMIT = 500;
/** Work that has been sent this many times without a commit is reported. */
const STALLED_AFTER = 5;
const RETRY_LOOKUP_AFTER_MS = 5 * MINUTE_MS;

/** Runs once a minute, and does whatever time alone has made due. No lost message can outlast it. */
export async function handleTick(runtime: Runtime): Promise<void> {
  await advanceAll(runtime);
  await sweep(runtime);
}

/** All of the tick but its sweeps. */
export async function advanceAll(runtime: Runtime): Promise<void> {
  await republishOverdue(runtime);
  if (runtime.plan.isLive) await refreshLookups(runtime, await startLive(runtime));
  await advanceRun(runtime);
  if (runtime.plan.isLive) await advanceLive(runtime);
}

/** Whether this revision of the pipeline must leave the work as it is. */
export function isHeld({ plan }: Runtime, { id, envelope }: Work): boolean {
  return envelope.format > FORMAT_VERSION || plan.laneByKey(addressOf(id).laneKey) === undefined;
}

/** What a message must name to have this work done. */
export function wakeIdOf({ id }: Work): string {
  const address = addressOf(id);
  return address.kind === "entry" ? workId({ ...address, kind: "head" }) : id;
}

async function republishOverdue(runtime: Runtime): Promise<void> {
  const { documents, clock } = runtime;
  const now = clock.now();
  const due = await documents.list({ collection: "work", by: "dueAt", atMost: now, limit: DUE_LIMIT });
  const postpone = async (work: Work): Promise<string[]> => {
    const address = addressOf(work.id);
    const republished = (work.envelope.republished ?? 0) + 1;
    const dueAt = now + backoffMs(republished, MINUTE_MS, HOUR_MS);
    // Postponing comes first: it would spoil the lease of an attempt that the message had started.
    await tryCommit(documents, [
      setWork({ ...work, fields: { ...work.fields, dueAt }, envelope: { ...work.envelope, republished } }),
    ]);
    const where = { task: work.id, file: work.envelope.origin?.file?.uri };
    if (isHeld(runtime, work)) {
      const message = `Work for "${address.laneKey}" is held: this revision has no such step, or has changed its windows or partitions. Roll back to resume it.`;
      runtime.log({ severity: "ERROR", event: "held", message, ...where });
      return [];
    }
    if (republished >= STALLED_AFTER) {
      runtime.log({
        severity: "ERROR",
        event: "stalled",
        message: `Work has been sent ${republished} times and is not done.`,
        ...where,
      });
    }
    return [wakeIdOf(work)];
  };
  await wake(runtime, (await pMap(due.map(parseWork), postpone, { concurrency: PARALLEL_CALLS })).flat());
}

/** Starts the bounded run that reads an event-driven pipeline's lookups, if they are missing or stale. */
async function refreshLookups(runtime: Runtime, { lookup }: LiveRecord): Promise<void> {
  const { plan, clock, documents } = runtime;
  const views = plan.nodes.flatMap((node) => (node.role === "view" && node.traits.bounded ? [node] : []));
  if (views.length === 0) return;
  const refreshMs = earliest(views.map((view) => view.refreshMs)) ?? Infinity;
  if (lookup?.signature === plan.signature && clock.now() < lookup.startedAt + refreshMs) return;
  const { value: last } = await readRun(documents);
  const hasJustFailed =
    last?.state === "failed" &&
    last.signature === plan.signature &&
    clock.now() < last.startedAt + RETRY_LOOKUP_AFTER_MS;
  if (!hasJustFailed && !(isOpen(last) && last.signature === plan.signature)) await startRun(runtime);
}
