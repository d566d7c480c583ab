import { MINUTE_MS } from "../../core/base/time.ts";
import { watchedSource } from "../../core/io/files/ledger.ts";
import { reportSilence } from "../../core/io/files/silence.ts";
import { isWatched } from "../../core/io/files/watch-files.ts";
import { LIVE } from "../../core/plan/plan.ts";
import { ServiceError } from "../../core/ports/service-error.ts";
import { heldLanes, reportHeld } from "../../core/runtime/progress/held.ts";
import { startLive } from "../../core/runtime/progress/runs.ts";
import { stagingPrefixes, sweepStaging } from "../../core/runtime/protocol/garbage.ts";
import { readRecord, tryCommit } from "../../core/runtime/protocol/records.ts";
import type { Runtime } from "../../core/runtime/runtime.ts";
import type { SourcePlace } from "../../core/runtime/source.ts";
import { commitAdmission } from "../ingest/index.ts";

/**
 * Listings are billed, with 5,000 a month free. So a pass rests this long after each page that it lists, times the
 * number of passes that list, which comes to at most 3,000 listings a month however full the buckets are.
 */
const REST_PER_LISTING_MS = 15 * MINUTE_MS;
const REPORT_EVERY_MS = 10 * MINUTE_MS;
const PAGE_SIZE = 1000;
/** Allows for the clocks of the bucket and of the function to differ. */
const CLOCK_MARGIN_MS = 5 * MINUTE_MS;
/** A new deployment's first tick comes a little after it is ready, and a new notification may miss its first files. */
const BEFORE_FIRST_TICK_MS = 5 * MINUTE_MS;

interface Position {
  /** When the last whole pass began. */
  coveredUntil?: number;
  restUntil?: number;
  current?: { after: string; startedAt: number; pages: number };
}

interface SweepRecord {
  passes: Record<string, Position>;
}

interface Pass {
  name: string;
  /** Looks at one page, and gives the cursor of the next. */
  page(after: string | undefined, coveredUntil: number | undefined): Promise<string | undefined | void>;
  /** For one that lists no bucket. */
  restMs?: number;
}

function passesOf(runtime: Runtime): Pass[] {
  const passes = stagingPrefixes(runtime).map((prefix): Pass => ({
    name: prefix,
    page: (after) => sweepStaging(runtime, prefix, after),
  }));
  for (const lane of runtime.plan.sources) {
    const { source } = lane.node;
    if (!isWatched(source)) continue;
    const place = { runtime, scope: LIVE, lane };
    const name = [lane.node.name, source.glob.text, source.sinceMs, source.waitFor].join(" ");
    passes.push({ name, page: (after, coveredUntil) => sweepLanded(place, after, coveredUntil) });
    if (source.silentAfterMs !== undefined)
      passes.push({ name: `silence ${lane.node.name}`, page: () => reportSilence(place), restMs: REPORT_EVERY_MS });
  }
  const reportHeldLanes = async (): Promise<void> => {
    for (const laneKey of await heldLanes(runtime)) reportHeld(runtime, laneKey);
  };
  if (runtime.plan.isLive) passes.push({ name: "held", page: reportHeldLanes, restMs: 3 * REPORT_EVERY_MS });
  return passes;
}

/** Takes in files whose event never came. Only those that landed since the last pass cost a read of the ledger. */
async function sweepLanded(
  place: SourcePlace,
  after: string | undefined,
  coveredUntil = -Infinity,
): Promise<string | undefined> {
  const source = watchedSource(place);
  const { prefix, isShallow } = source.glob;
  const watchedFrom = source.sinceMs ?? (await startLive(place.runtime)).startedAt - BEFORE_FIRST_TICK_MS;
  const since = Math.max(watchedFrom, coveredUntil - CLOCK_MARGIN_MS);
  // A marker need not start as the glob's files do.
  const listed = source.waitFor === undefined ? prefix : prefix.replace(/[^/]*$/, "");
  const page = await place.runtime.objects.list(listed, { after, limit: PAGE_SIZE, shallow: isShallow });
  const recent = page.filter(({ created }) => created >= since);
  await commitAdmission(place, () => source.admit(place, recent));
  return page[PAGE_SIZE - 1]?.uri;
}

/** Takes each pass that is not resting one page further. */
export async function sweep(runtime: Runtime): Promise<void> {
  const stored = await readRecord<SweepRecord>(runtime.documents, "runs", "sweep");
  const now = runtime.clock.now();
  const all = passesOf(runtime);
  const restPerPageMs = REST_PER_LISTING_MS * all.filter((pass) => pass.restMs === undefined).length;
  const passes: SweepRecord["passes"] = {};
  let hasMoved = false;
  for (const pass of all) {
    const { coveredUntil, restUntil = 0, current } = (passes[pass.name] = stored.value?.passes[pass.name] ?? {});
    if (now < restUntil) continue;
    try {
      const after = await pass.page(current?.after, coveredUntil);
      const { startedAt = now, pages = 0 } = current ?? {};
      const restMs = pass.restMs ?? restPerPageMs;
      // The first pass may be a backfill, so it takes all its rest at the end.
      const isFirst = coveredUntil === undefined;
      passes[pass.name] = after
        ? { coveredUntil, restUntil: isFirst ? now : now + restMs, current: { after, startedAt, pages: pages + 1 } }
        : { coveredUntil: startedAt, restUntil: isFirst ? startedAt + (pages + 1) * restMs : now + restMs };
      hasMoved = true;
    } catch (error) {
      // One bucket that cannot be listed must not hold up the other passes.
      if (!(error instanceof ServiceError)) throw error;
      const isPassing = error.kind === "transient" || error.kind === "conflict";
      const message = `The sweep of ${pass.name} failed: ${error.message}`;
      runtime.log({ severity: isPassing ? "WARNING" : "ERROR", event: isPassing ? "retry" : "stalled", message });
    }
  }
  if (hasMoved) await tryCommit(runtime.documents, [stored.replace({ passes })]);
}
