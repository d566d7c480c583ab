import { partitionOf } from "../../base/hash.ts";
import { documentPages, type Documents, type Write } from "../../ports/documents.ts";
import { FORMAT_VERSION } from "./work.ts";

/** Counts by name. A user's counters are kept under `USER_COUNTER` and their own name. */
export type Counts = Record<string, number>;

export const USER_COUNTER = "user:";

/** Spreads the writes so that no document is hot. */
const SHARDS = 32;

export function tallyPrefix(scope: string): string {
  return `tally~${scope}~`;
}

/** Part of a commit that can succeed only once, so a retry counts nothing twice. Its ID holds its format. */
export function tallyWrites(scope: string, workId: string, counts: Counts): Write[] {
  const amounts = Object.fromEntries(Object.entries(counts).filter(([, amount]) => amount !== 0));
  if (Object.keys(amounts).length === 0) return [];
  return [
    {
      op: "add",
      collection: "runs",
      id: `${tallyPrefix(scope)}${partitionOf(workId, SHARDS)}~${FORMAT_VERSION}`,
      amounts,
    },
  ];
}

export function sumCounts(all: Iterable<Counts>): Counts {
  const totals: Counts = {};
  for (const counts of all)
    for (const [name, amount] of Object.entries(counts)) totals[name] = (totals[name] ?? 0) + amount;
  return totals;
}

export async function readTallies(documents: Documents, scope: string): Promise<Counts> {
  const shards: Counts[] = [];
  for await (const page of documentPages(documents, "runs", tallyPrefix(scope))) {
    shards.push(...page.map(({ body }) => JSON.parse(body) as Counts));
  }
  return sumCounts(shards);
}

/** What has been counted between two readings. */
export function countsSince(before: Counts, now: Counts): Counts {
  return Object.fromEntries(Object.entries(now).map(([name, amount]) => [name, amount - (before[name] ?? 0)]));
}
