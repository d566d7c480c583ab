import type { Ports } from "../../ports/index.ts";
import { unless } from "../../ports/service-error.ts";
import { findWork, loadWork } from "../../runtime/protocol/work.ts";
import { readQuotas, type TableQuota, UNSPENT } from "./quota.ts";

/** Among the `names` of the head of every table that has rows waiting or on their way in. */
export const BUSY_TABLE = "busy-table";

const LIST_LIMIT = 10_000;

/** What a table's head says of itself, for people. */
export interface TableActivity {
  table: string;
  rowsWaiting: number;
  /** Set while it waits for its `triggeringFrequency`, for quota, or to try a job again. */
  waitingUntil?: number;
  /** The first of the jobs that are in flight. */
  jobId?: string;
}

export type DestinationStatus = TableQuota & TableActivity;

/** Each table that this pipeline has loaded: its quota left, and what it is doing now. */
export async function readDestinations(
  state: Pick<Ports, "documents" | "objects" | "clock">,
): Promise<DestinationStatus[]> {
  const tables = new Map((await readQuotas(state)).map((quota) => [quota.table, { ...quota, rowsWaiting: 0 }]));
  for (const head of await findWork(state as Ports, [BUSY_TABLE], LIST_LIMIT)) {
    const activity = (await unless("not-found", loadWork<{ activity: TableActivity }>(state as Ports, head)))?.data
      .activity;
    if (!activity) continue;
    const known = tables.get(activity.table) ?? { ...UNSPENT, rowsWaiting: 0 };
    tables.set(activity.table, { ...known, ...activity, rowsWaiting: known.rowsWaiting + activity.rowsWaiting });
  }
  return [...tables.values()];
}
