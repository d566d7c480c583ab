import { WeirflowError } from "../../core/base/errors.ts";
import type { Context } from "../../core/model/context.ts";
import type { SplittableDoFn } from "../../core/model/splittable.ts";
import type { ReshuffleNode, SourceNode } from "../../core/plan/graph.ts";
import type { Lane } from "../../core/plan/plan.ts";
import { ServiceError } from "../../core/ports/service-error.ts";
import type { Bundle } from "../../core/runtime/bundle/bundle.ts";
import { letterFor } from "../../core/runtime/bundle/dead-letters.ts";
import { keepInput } from "../../core/runtime/bundle/keep-input.ts";
import { naming } from "../../core/runtime/bundle/step-error.ts";
import { modeIn } from "../../core/runtime/progress/mode.ts";
import type { Attempt } from "../../core/runtime/protocol/attempt.ts";
import type { SourceProcess } from "../../core/runtime/source.ts";
import type { StoredElement } from "../../core/runtime/task.ts";

/** Part of an element's work that is left for another task. */
export interface Residual {
  restriction: unknown;
  resumeAfterMs?: number;
  /** Nothing that it emits will be earlier than this. */
  watermark?: number;
  /** Whether it waits for a drain to be over. */
  isShelved?: boolean;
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
  const run = new RestrictionRun(attempt, bundle, element);
  if (node.role === "source") {
    // The rows before a fault in a file were read too, and its dead letter covers them.
    const countRows = (): void => bundle.count("rowsRead", node.source.isImpulse ? 0 : run.rows);
    return run.process(node.source.reader, resumed).finally(countRows);
  }
  const given = keepInput(element.value);
  const processing = run.process((node as ReshuffleNode).splittable as Splittable, resumed).catch((error: unknown) => {
    // Outputs cannot be taken back, so once there are any the whole task must fail.
    if (resumed || !run.canBeSetAside || error instanceof ServiceError) throw error;
    bundle.reject(node.name, error, given, run.context);
    return [];
  });
  return naming(node, processing);
}

type Splittable = SplittableDoFn<unknown, unknown, unknown, unknown, SourceProcess>;

/** One call of a splittable DoFn's `process`, with the runner's half of its claims and checkpoints. */
class RestrictionRun {
  rows = 0;
  canBeSetAside = true;
  readonly context: Context;
  readonly #attempt: Attempt;
  readonly #bundle: Bundle;
  readonly #value: unknown;

  constructor(attempt: Attempt, bundle: Bundle, { value, ...place }: StoredElement) {
    this.#attempt = attempt;
    this.#bundle = bundle;
    this.#value = value;
    this.context = Object.assign(bundle.newContext(), place);
  }

  async process(fn: Splittable, resumed: { restriction: unknown } | undefined): Promise<Residual[]> {
    const abilities = this.#abilities();
    let restriction = resumed ? resumed.restriction : await fn.initialRestriction(this.#value);
    const { node } = this.#bundle.lane;
    const neverEnds = node.role === "reshuffle" && node.neverEnds;
    if ((neverEnds || fn.truncate) && (await modeIn(abilities.runtime, abilities.scope)).mode === "draining") {
      if (!fn.truncate) return [{ restriction, isShelved: true }];
      restriction = fn.truncate(this.#value, restriction);
      if (restriction === undefined) return [];
    }
    if (!resumed && fn.split) {
      const parts: Residual[] = [];
      for await (const part of fn.split(this.#value, restriction, abilities)) {
        if (parts.push({ restriction: part }) > MAX_SPLITS) {
          throw new WeirflowError("failed", `It split one element into over ${MAX_SPLITS} parts. Make them larger.`);
        }
      }
      if (parts.length !== 1) return parts;
      restriction = parts[0].restriction;
    }

    const [attempt, bundle, { context }] = [this.#attempt, this.#bundle, this];
    const tracker = fn.createTracker(restriction);
    const next = bundle.output(node);
    let residual: unknown;
    let watermark: number | undefined;
    let hasClaimed = false;
    let isStopped = false;
    let draining: Promise<void> | undefined;
    const call = async (): ReturnType<Splittable["process"]> =>
      fn.process(this.#value, {
        ...abilities,
        restriction,
        emit: (output) => {
          this.rows++;
          this.canBeSetAside = false;
          next(output, context);
        },
        reportWatermark: (timestamp) => void (watermark = Math.max(timestamp, watermark ?? bundle.hold ?? timestamp)),
        async tryClaim(position) {
          // Chained, so that a failure to write is not lost even if the DoFn catches it.
          await (draining = (draining ?? Promise.resolve()).then(() => bundle.drain()));
          if (!isStopped && hasClaimed && attempt.timeIsShort()) {
            residual = tracker.checkpoint(position);
            isStopped = true;
          }
          hasClaimed = true;
          return !isStopped && tracker.tryClaim(position);
        },
      });
    const outcome = await call().finally(() => draining?.catch((error: unknown) => this.#failTask(error)));
    this.canBeSetAside = false;
    if (outcome && !isStopped) residual = tracker.checkpoint();
    tracker.checkDone();
    return residual === undefined ? [] : [{ restriction: residual, resumeAfterMs: outcome?.resumeAfterMs, watermark }];
  }

  #failTask(error: unknown): never {
    this.canBeSetAside = false;
    throw error;
  }

  #abilities(): SourceProcess & { context: Context } {
    const [attempt, bundle, { context }] = [this.#attempt, this.#bundle, this];
    const { node } = bundle.lane;
    if (node.role === "reshuffle" && node.sides) context.sides = bundle.contextFor(node.sides)(context).sides as object;
    return {
      runtime: attempt.runtime,
      scope: attempt.scope,
      lane: bundle.lane as Lane<SourceNode>,
      context,
      timeIsShort: () => attempt.timeIsShort(),
      reject: ({ error, line, raw, rawContext }) => {
        this.rows++;
        bundle.count("rowsUnreadable");
        bundle.setAside({ ...letterFor(node.name, error), file: bundle.origin?.file?.uri, line, row: raw, rawContext });
      },
    };
  }
}
