import { replacesPerFile } from "../../core/io/files/ledger.ts";
import { reachedFrom } from "../../core/operations/replay/reentry.ts";
import type { SourceNode } from "../../core/plan/graph.ts";
import type { Lane } from "../../core/plan/plan.ts";
import { Bundle, type BundleResult } from "../../core/runtime/bundle/bundle.ts";
import { type DeadLetter, letterFor } from "../../core/runtime/bundle/dead-letters.ts";
import type { Attempt } from "../../core/runtime/protocol/attempt.ts";
import { readFrames } from "../../core/runtime/protocol/blocks.ts";
import { sumCounts } from "../../core/runtime/protocol/tallies.ts";

/** What reading some of an element came to. With a `failure`, none of the element's rows go on. */
export interface Part extends BundleResult {
  failure?: string;
}

/** Up to this many, rows that only a later step refused keep their own letters, each with its line. */
const MAX_LETTERS_FOR_A_WHOLE_FILE = 100;

/** An element's parts put together, or one dead letter in place of them all. */
export async function wholeOrNothing(attempt: Attempt, lane: Lane<SourceNode>, parts: Part[]): Promise<Part> {
  const whole: BundleResult = {
    deliveries: parts.flatMap((part) => part.deliveries),
    deadLetters: parts.flatMap((part) => part.deadLetters),
    counts: sumCounts(parts.map((part) => part.counts)),
  };
  const failure =
    parts.find((part) => part.failure !== undefined)?.failure ?? (await whyAllIsSetAside(attempt, lane, whole));
  if (failure === undefined) return whole;
  const bundle = await Bundle.open(attempt, lane);
  const rows = whole.counts.rowsRead || 1;
  bundle.count("rowsRead", rows);
  bundle.setAside({ ...letterFor(lane.node.name, failure), file: bundle.origin?.file?.uri, rows });
  return { ...(await bundle.finish()), failure };
}

async function whyAllIsSetAside(
  attempt: Attempt,
  lane: Lane<SourceNode>,
  whole: BundleResult,
): Promise<string | undefined> {
  const { rowsRead = 0, rowsUnreadable = 0, deadLetters = 0 } = whole.counts;
  if (!attempt.work.envelope.origin?.file) return undefined;
  const isSnapshot = replacesPerFile(lane);
  if (isSnapshot && rowsRead === 0) return "It has no rows, so the table was left as it was.";
  if (deadLetters === 0) return undefined;

  // What goes only to those who read `p.deadLetters()` is letters, not rows.
  const { plan } = attempt.runtime;
  const takeRows = new Set(reachedFrom(plan, lane.node));
  const noneWentOn =
    deadLetters >= rowsRead &&
    whole.deliveries.every(({ laneKey }) => laneKey === lane.key || !takeRows.has(plan.laneByKey(laneKey)!.node));
  const isAllBad =
    (rowsRead > 1 && rowsUnreadable === rowsRead) || (rowsRead > MAX_LETTERS_FOR_A_WHOLE_FILE && noneWentOn);
  if (!isSnapshot && !isAllBad && !lane.node.source.isAllOrNothing) return undefined;
  const extent = isAllBad
    ? `All ${rowsRead} of its rows are bad.`
    : `${deadLetters} of its ${rowsRead} rows ${deadLetters === 1 ? "is" : "are"} bad, so none is taken.`;
  for await (const [first] of readFrames<DeadLetter>(attempt.runtime.objects, whole.deadLetters[0]))
    return `${extent} The first, at line ${first.line}, step "${first.step}": ${first.reason}`;
  return extent;
}
