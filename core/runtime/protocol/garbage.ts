import pMap from "p-map";
import type { Runtime } from "../runtime.ts";
import { attemptOf, PIN_EVERYTHING, SHARED_EXTENSION, stagedName, stagingPrefix } from "./staging.ts";
import { findWork } from "./work.ts";

export const PARALLEL_CALLS = 16;

async function isNamed(runtime: Runtime, names: string[]): Promise<boolean> {
  return (await findWork(runtime, [...names, PIN_EVERYTHING], 1)).length > 0;
}

/** Deletes objects that a commit has just let go of, unless other work shares them. */
export async function deleteReleased(runtime: Runtime, uris: Iterable<string>): Promise<void> {
  const deleteUnlessShared = async (uri: string): Promise<void> => {
    if (uri.endsWith(SHARED_EXTENSION) && (await isNamed(runtime, [stagedName(uri)]))) return;
    await runtime.objects.delete(uri);
  };
  await pMap(uris, deleteUnlessShared, { concurrency: PARALLEL_CALLS });
}

/** Every prefix that this pipeline stages under. */
export function stagingPrefixes(runtime: Pick<Runtime, "plan" | "settings">): string[] {
  const locations = runtime.plan.nodes.map((node) => (node.role === "sink" ? node.sink.tempLocation : undefined));
  return [...new Set([undefined, ...locations].map((location) => stagingPrefix(runtime, location)))];
}

/**
 * Deletes what killed attempts left behind, a page at a time, and gives the cursor for the next page. A lease names
 * its attempt, and a commit swaps that name for the objects' own, so one query settles each object without a clock.
 */
export async function sweepStaging(runtime: Runtime, prefix: string, after?: string): Promise<string | undefined> {
  const limit = 200;
  const page = await runtime.objects.list(prefix, { after, limit });
  const deleteIfLost = async ({ uri }: { uri: string }): Promise<void> => {
    const attempt = uri.includes("/", prefix.length) ? undefined : attemptOf(uri);
    if (attempt && !(await isNamed(runtime, [stagedName(uri), attempt]))) await runtime.objects.delete(uri);
  };
  await pMap(page, deleteIfLost, { concurrency: PARALLEL_CALLS });
  return page.length === limit ? page[limit - 1].uri : undefined;
}

export async function sweepAllStaging(runtime: Runtime): Promise<void> {
  for (const prefix of stagingPrefixes(runtime)) {
    for (let after = await sweepStaging(runtime, prefix); after;) after = await sweepStaging(runtime, prefix, after);
  }
}
