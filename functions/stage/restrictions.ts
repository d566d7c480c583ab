import { WeirflowError } from "../../core/base/errors.ts";
import type { SplittableDoFn } from "../../core/model/splittable.ts";
import type { SourceNode } from "../../core/plan/graph.ts";
import type { Lane } from "../../core/plan/plan.ts";
import type { Bundle } from "../../core/runtime/bundle/bundle.ts";
import { letterFor } from "../../core/runtime/bundle/dead-letters.ts";
import type { Attempt } from "../../core/runtime/protocol/attempt.ts";
import type { SourceProcess } from "../../core/runtime/source.ts";
import type { StoredElement } from "../../core/runtime/task.ts";

/** Part of an element's work that is left for another task. */
export interface Residual {
  restriction: unknown;
  resumeAfterMs?: number;
  /** Nothing that it emits will be earlier than this. */
  watermark?: number;
}

/** One task's commit holds them all. */
const MAX_SPLITS = 2000;

/**
 * Runs a splittable DoFn on one element, and gives what is left to do. An element that is new is split first, and is
 * processed here only if it stays in one piece.
 */
export async function processRestriction(
  attempt: Attempt,
  bundle: Bundle,
  element: StoredElement,
  resumed?: { restriction: unknown },
): Promise<Residual[]> {
  const { node } = bundle.lane;
  const fn = (node.role === "source" ? node.source.reader : "splittable" in node && node.splittable) as SplittableDoFn<
    unknown,
    unknown,
    unknown,
    unknown,
    SourceProcess
  >;
  let rowsRead = 0;
  const abilities: SourceProcess = {
    runtime: attempt.runtime,
    scope: attempt.scope,
    lane: bundle.lane as Lane<SourceNode>,
    timeIsShort: () => attempt.timeIsShort(),
    reject({ error, line, raw, rawContext }) {
      rowsRead++;
      bundle.setAside({ ...letterFor(node.name, error), file: bundle.origin?.file?.uri, line, row: raw, rawContext });
    },
  };

  let restriction = resumed ? resumed.restriction : await fn.initialRestriction(element.value);
  if (!resumed && fn.split) {
    const parts: Residual[] = [];
    for await (const part of fn.split(element.value, restriction, abilities)) {
      if (parts.push({ restriction: part }) > MAX_SPLITS) {
        throw new WeirflowError(
          "failed",
          `Step "${node.name}" split one element into over ${MAX_SPLITS} parts. Make them larger.`,
        );
      }
    }
    if (parts.length !== 1) return parts;
    restriction = parts[0].restriction;
  }

  const tracker = fn.createTracker(restriction);
  const next = bundle.output(node);
  const { value, ...place } = element;
  const context = Object.assign(bundle.newContext(), place);
  let residual: unknown;
  let watermark: number | undefined;
  let hasClaimed = false;
  let isStopped = false;
  const outcome = await fn.process(value, {
    ...abilities,
    restriction,
    context,
    emit(output) {
      rowsRead++;
      next(output, context);
    },
    reportWatermark: (timestamp) => void (watermark = timestamp),
    async tryClaim(position) {
      await bundle.drain();
      if (!isStopped && hasClaimed && attempt.timeIsShort()) {
        residual = tracker.checkpoint(position);
        isStopped = true;
      }
      hasClaimed = true;
      return !isStopped && tracker.tryClaim(position);
    },
  });
  if (outcome && !isStopped) residual = tracker.checkpoint();
  tracker.checkDone();
  if (node.role === "source") bundle.count("rowsRead", rowsRead);
  return residual === undefined ? [] : [{ restriction: residual, resumeAfterMs: outcome?.resumeAfterMs, watermark }];
}
