import { LIVE } from "../../plan/plan.ts";
import { readRun } from "../../runtime/protocol/run-records.ts";
import { type Counts, readTallies, USER_COUNTER } from "../../runtime/protocol/tallies.ts";
import { addressOf, laneField, listWork } from "../../runtime/protocol/work.ts";
import type { Runtime } from "../../runtime/runtime.ts";

/** A piece is a small file, or one split of a large one. */
export interface Progress {
  rowsRead: number;
  rowsWritten: number;
  filesRead: number;
  filesLeft: number;
  piecesRead: number;
  piecesLeft: number;
  /** Whether more is left than was counted. */
  hasMore: boolean;
}

const LIST_LIMIT = 5000;
const ALWAYS_COUNTED = { rowsRead: 0, rowsWritten: 0, deadLetters: 0, loadJobs: 0, copyJobs: 0, filesHeld: 0 };

/** Tells weirflow's own counts from the user's counters. */
export function splitCounts(all: Counts): { totals: Counts; counters: Counts } {
  const entries = Object.entries(all);
  const users = entries.filter(([name]) => name.startsWith(USER_COUNTER));
  return {
    totals: { ...ALWAYS_COUNTED, ...Object.fromEntries(entries.filter((entry) => !users.includes(entry))) },
    counters: Object.fromEntries(users.map(([name, amount]) => [name.slice(USER_COUNTER.length), amount])),
  };
}

/** How far the sources have got. `"before"` gives what earlier runs account for, to be taken from later readings. */
export async function readProgress(runtime: Runtime, when: "before" | "now" = "now"): Promise<Progress> {
  const { plan, documents } = runtime;
  const scope = plan.isLive ? LIVE : when === "now" ? (await readRun(documents)).value?.id : undefined;
  const { rowsRead = 0, rowsWritten = 0, filesRead = 0 } = scope ? await readTallies(documents, scope) : {};
  const progress = {
    rowsRead,
    rowsWritten,
    filesRead,
    filesLeft: 0,
    piecesRead: filesRead,
    piecesLeft: 0,
    hasMore: false,
  };
  if (scope === undefined || when === "before") return progress;

  for (const lane of plan.sources) {
    const open = await listWork(runtime, `${laneField(scope, lane.key)}~`, LIST_LIMIT);
    progress.hasMore ||= open.length === LIST_LIMIT;
    progress.filesLeft += new Set(open.flatMap(({ envelope }) => envelope.origin?.file?.uri ?? [])).size;
    for (const { id, envelope } of open) {
      const { kind } = addressOf(id);
      const data = envelope.data as { type?: string; counts?: Counts } | undefined;
      if (kind === "task" && data?.type !== "gather" && !envelope.parked) progress.piecesLeft++;
      if (kind !== "part" || !data?.counts?.rowsRead) continue;
      progress.piecesRead++;
      progress.rowsRead += data.counts.rowsRead;
    }
  }
  return progress;
}
