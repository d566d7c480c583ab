import { START_OF_TIME } from "../../base/time.ts";
import type { SinkNode } from "../../plan/graph.ts";
import { type Lane, LIVE } from "../../plan/plan.ts";
import { documentPages, type Write } from "../../ports/documents.ts";
import { unless } from "../../ports/service-error.ts";
import { describeDeadLetter, firstDeadLetter } from "../bundle/dead-letters.ts";
import { address, type Addressed, commitWork, newTask } from "../protocol/delivery.ts";
import { deleteReleased, sweepAllStaging } from "../protocol/garbage.ts";
import { tryCommit, type Versioned } from "../protocol/records.ts";
import { isOpen, type LiveRecord, readLive, readRun, type RunRecord, tryFailRun } from "../protocol/run-records.ts";
import { stagedIn } from "../protocol/staging.ts";
import { readTallies, tallyPrefix } from "../protocol/tallies.ts";
import { laneField, listWork, loadWork } from "../protocol/work.ts";
import type { Runtime } from "../runtime.ts";
import type { Task } from "../task.ts";

export function isBehindSink(lane: Lane): boolean {
  return lane.node.role === "sink" || [...lane.upstream, ...lane.views].some(isBehindSink);
}

/** The first work of `lanes`: a task that enumerates each source, and what sinks need even with no input. */
export function firstWork(runtime: Runtime, scope: string, lanes: Lane[]): Addressed {
  const sender = { scope, hold: START_OF_TIME };
  const deliveries = lanes.flatMap((lane) =>
    lane.node.role === "sink" && lane.node.traits.bounded
      ? (lane.node.sink.initialDeliveries?.(lane as Lane<SinkNode>, runtime.settings.projectId) ?? [])
      : [],
  );
  const tasks = lanes
    .filter((lane) => lane.node.role === "source")
    .map((lane) => newTask(runtime, sender, lane.key, { type: "enumerate" } satisfies Task));
  return { create: [...tasks, ...address(runtime, sender, deliveries).create], wake: tasks.map((task) => task.id) };
}

export interface RunOptions {
  maxBadRows?: number;
  /** A run that started at or after this time will do, even if it is over. */
  dueAt?: number;
}

/** Starts a bounded run, unless one that must be finished is still going. Either way it gives the run that there now is. */
export async function startRun(runtime: Runtime, options: RunOptions = {}): Promise<RunRecord> {
  const { documents, clock, plan } = runtime;
  const id = `run-${clock.nonce()}`;
  const lanes = plan.lanesIn(id);
  for (;;) {
    const last = await readRun(documents);
    // A conflict may have been the echo of this very commit, and the run may be over by now.
    if (last.value?.id === id) return last.value;
    if (last.value?.state === "running" && last.value.signature !== plan.signature) {
      await tryFailRun(documents, last, "The pipeline changed before this run had written anything.");
      continue;
    }
    if (last.value && (isOpen(last.value) || last.value.startedAt >= (options.dueAt ?? Infinity))) return last.value;
    if (last.value?.discard) {
      await closeRun(runtime, last.value.id);
      continue;
    }
    const { maxBadRows = 0 } = options;
    const run: RunRecord = {
      id,
      state: "running",
      signature: plan.signature,
      laneKeys: lanes.map(({ key }) => key),
      startedAt: clock.now(),
      maxBadRows,
    };
    if (await commitWork(runtime, firstWork(runtime, id, lanes), [last.replace(run)])) return run;
  }
}

/** Records that an event-driven pipeline has begun, and starts its bounded branches, once each. */
export async function startLive(runtime: Runtime): Promise<LiveRecord> {
  for (;;) {
    const stored = await readLive(runtime.documents);
    const live = stored.value ?? { startedAt: runtime.clock.now(), seeded: [] };
    const fresh = runtime.plan
      .lanesIn(LIVE)
      .filter(({ key, node }) => node.traits.bounded && !live.seeded.includes(key));
    if (stored.value && fresh.length === 0) return live;
    const started = { ...live, seeded: [...live.seeded, ...fresh.map((lane) => lane.key)] };
    if (await commitWork(runtime, firstWork(runtime, LIVE, fresh), [stored.replace(started)])) return started;
  }
}

/** Lets each bounded source of an event-driven pipeline tidy up, once it has been read. */
export async function cleanUpLive(runtime: Runtime, live: LiveRecord): Promise<void> {
  for (const lane of runtime.plan.sources) {
    const { key, node } = lane;
    if (!node.source.cleanUp || !live.seeded.includes(key) || live.cleanedUp?.includes(key)) continue;
    const isRead = (await listWork(runtime, `${laneField(LIVE, key)}~`, 1)).length === 0;
    if (!isRead) continue;
    await node.source.cleanUp({ runtime, scope: LIVE, lane });
    const stored = await readLive(runtime.documents);
    const cleanedUp = [...(stored.value!.cleanedUp ?? []), key];
    await tryCommit(runtime.documents, [stored.replace({ ...stored.value!, cleanedUp })]);
  }
}

/** Takes in what has landed for the event-driven sources and is not in yet. No window closes meanwhile. */
export async function catchUp(runtime: Runtime): Promise<void> {
  const sources = runtime.plan.sources.filter((lane) => !lane.node.traits.bounded);
  await commitWork(runtime, firstWork(runtime, LIVE, sources));
}

/** With every row read and checked, decides whether the run may touch its destinations. */
export async function passBarrier(runtime: Runtime, run: Versioned<RunRecord>): Promise<void> {
  const { id, maxBadRows } = run.value!;
  const { deadLetters = 0 } = await readTallies(runtime.documents, id);
  if (deadLetters <= maxBadRows) {
    await tryCommit(runtime.documents, [run.replace({ ...run.value!, state: "committing" })]);
    return;
  }
  const first = await unless("not-found", firstDeadLetter(runtime, id));
  const example = first ? ` The first: ${describeDeadLetter(first)}` : "";
  await tryFailRun(runtime.documents, run, `${deadLetters} rows are bad, and ${maxBadRows} are allowed.${example}`);
}

/** Ends a run that has failed or has nothing left to do, and deletes what it leaves. */
export async function closeRun(runtime: Runtime, id: string): Promise<void> {
  const { documents, plan } = runtime;
  for (;;) {
    const stored = await readRun(documents);
    const run = stored.value;
    if (run?.id !== id || (run.counts && !run.discard)) return;
    if (run.counts) {
      for (const scope of run.discard!) await discardScope(runtime, scope);
      await discardTallies(runtime, id);
      // Otherwise a zombie of this run could still publish a lost file, over the next run's.
      if (!plan.isLive) await sweepAllStaging(runtime);
      const sources = plan.sources.filter(({ node }) => plan.runsIn(id, node));
      for (const lane of sources) await lane.node.source.cleanUp?.({ runtime, scope: id, lane });
      await tryCommit(documents, [stored.replace({ ...run, discard: undefined })]);
      continue;
    }
    const counts = await readTallies(documents, id);
    // A destination that refuses a batch records the error, and lets the other destinations settle.
    const isDone = run.error === undefined;
    // A replay with no scopes to delete took its letters at the start, so its own are the only ones.
    const hasEffect = isDone || counts.rowsWritten > 0 || run.replayed?.length === 0;
    // A run that wrote nothing loses its dead letters: replaying them and running again would double them.
    const lettersToDrop = !hasEffect ? [id] : run.state === "failed" ? [] : (run.replayed ?? []);
    let leftover: string | undefined = id;
    const writes: Write[] = [];
    if (isDone && plan.isLive) {
      await startLive(runtime);
      const live = await readLive(documents);
      leftover = live.value!.lookup?.runId;
      writes.push(
        live.replace({ ...live.value!, lookup: { runId: id, signature: run.signature, startedAt: run.startedAt } }),
      );
    }
    const discard = [...(leftover ? [leftover] : []), ...lettersToDrop.map((scope) => `dead~${scope}`)];
    await tryCommit(documents, [
      stored.replace({ ...run, state: isDone ? "done" : "failed", counts, discard }),
      ...writes,
    ]);
  }
}

async function discardScope(runtime: Runtime, scope: string): Promise<void> {
  // An attempt that is still running may add work behind the cursor, so each page starts from the top.
  for (let page; (page = await listWork(runtime, `${scope}~`, 200)).length > 0;) {
    const loaded = await Promise.all(page.map((work) => unless("not-found", loadWork(runtime, work))));
    await runtime.documents.commit(page.map(({ id }) => ({ op: "delete", collection: "work", id })));
    await deleteReleased(runtime, stagedIn(loaded.map((work) => [work?.data, work?.envelope.spilled])));
  }
}

async function discardTallies({ documents }: Runtime, scope: string): Promise<void> {
  for await (const page of documentPages(documents, "runs", tallyPrefix(scope))) {
    await documents.commit(page.map(({ id }) => ({ op: "delete", collection: "runs", id })));
  }
}
