import { LIVE } from "../../plan/plan.ts";
import type { Documents } from "../../ports/documents.ts";
import { readRecord, tryCommit, type Versioned } from "./records.ts";
import type { Counts } from "./tallies.ts";

/** The pipeline's latest bounded run. */
export interface RunRecord {
  id: string;
  /** No table is touched before `committing`, which starts once every row has been read and checked. */
  state: "running" | "committing" | "done" | "failed";
  signature: string;
  /** The lanes of the graph that started it, each after those that it reads. */
  laneKeys?: string[];
  startedAt: number;
  maxBadRows: number;
  /** Whether it only sends dead letters through again, and so must add to what is there. */
  isReplay?: boolean;
  /** The scopes whose dead letters a replay sends again. They are deleted once it is done. */
  replayed?: string[];
  error?: string;
  /** Set once it has ended. */
  counts?: Counts;
  /** Scopes whose leftovers are still to be deleted. The run is over when there are none. */
  discard?: string[];
}

/** The state of an event-driven pipeline as a whole. */
export interface LiveRecord {
  /** When it first ran. */
  startedAt: number;
  /** The bounded sources that have been started. */
  seeded: string[];
  /** Those of them that have been read, and have tidied up. */
  cleanedUp?: string[];
  /** The finished run whose side inputs event-driven stages read. */
  lookup?: { runId: string; signature: string; startedAt: number };
}

export function readRun(documents: Documents): Promise<Versioned<RunRecord>> {
  return readRecord(documents, "runs", "run");
}

export function readLive(documents: Documents): Promise<Versioned<LiveRecord>> {
  return readRecord(documents, "runs", LIVE);
}

export function isOpen(run: RunRecord | undefined): run is RunRecord & { state: "running" | "committing" } {
  return run?.state === "running" || run?.state === "committing";
}

/** Ends a run with its first error. Whoever next advances it deletes its work. */
export async function failRun(documents: Documents, runId: string, error: string): Promise<void> {
  for (;;) {
    const run = await readRun(documents);
    if (!isOpen(run.value) || run.value.id !== runId) return;
    if (await tryFailRun(documents, run, error)) return;
  }
}

/** Fails a run only if it is still as it was read: by now it may have begun to write. */
export function tryFailRun(documents: Documents, run: Versioned<RunRecord>, error: string): Promise<boolean> {
  return tryCommit(documents, [run.replace({ ...run.value!, state: "failed", error, discard: [run.value!.id] })]);
}
