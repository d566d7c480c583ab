import { valuesOf } from "../../core/base/bag.ts";
import { END_OF_TIME, START_OF_TIME } from "../../core/base/time.ts";
import { earliest } from "../../core/base/values.ts";
import type { GroupNode } from "../../core/plan/graph.ts";
import { Bundle } from "../../core/runtime/bundle/bundle.ts";
import { deadLetterWork } from "../../core/runtime/bundle/dead-letters.ts";
import { naming } from "../../core/runtime/bundle/step-error.ts";
import { type Order, orderOf } from "../../core/runtime/group/cells.ts";
import { Merger } from "../../core/runtime/group/merger.ts";
import { combineTimers, type Page } from "../../core/runtime/group/pages.ts";
import { type Batch, Reducer } from "../../core/runtime/group/reducer.ts";
import { RunWriter } from "../../core/runtime/group/run-writer.ts";
import { Watermarks } from "../../core/runtime/progress/watermarks.ts";
import type { Actor, Step, Turn } from "../../core/runtime/protocol/actor.ts";
import type { Attempt } from "../../core/runtime/protocol/attempt.ts";
import { type Block, blockBytes, BlockWriter } from "../../core/runtime/protocol/blocks.ts";

/** One partition of a GroupByKey. */
interface Partition {
  /** `watermarkReached` reads this too. */
  watermark: number;
  pages: Page[];
  /** Runs taken from the inbox that have not been reduced yet. */
  backlog: Block[];
  /** The least hold of the entries that the backlog or the batch came from. */
  inputHold?: number;
  batch?: Batch;
}

const INBOX_LIMIT = 500;
/** The most runs that are open at once, each with a frame in memory. */
const MAX_OPEN_RUNS = 100;

export const groupActor: Actor<Partition, Block> = {
  async step(partition = { watermark: START_OF_TIME, pages: [], backlog: [] }, turn) {
    if (partition.batch) return reduce(partition, partition.batch, turn);
    const { attempt, lane } = turn;
    // Read before the inbox: whatever this watermark has passed is in the inbox by now. A bounded actor starts only
    // once its input is complete, and must not look again: a late duplicate upstream holds the watermark for a moment.
    const inputWatermark = lane.node.traits.bounded
      ? END_OF_TIME
      : await new Watermarks(attempt.runtime, attempt.scope).input(lane);
    const taken = partition.backlog.length > MAX_OPEN_RUNS ? undefined : await turn.inbox(INBOX_LIMIT);
    const runs = [...partition.backlog, ...(taken ?? []).flatMap((entry) => entry.data)];
    const inputHold = earliest([partition.inputHold, ...(taken ?? []).map((entry) => entry.fields.hold)]);

    if (!taken || taken.length === INBOX_LIMIT || runs.length > MAX_OPEN_RUNS) {
      const backlog = await mergeSmallest(attempt, runs, orderOf(lane.node.traits.windowing));
      const state = { ...partition, backlog, inputHold };
      return { state, taken, hold: earliest([combineTimers(partition.pages).hold, inputHold]), next: "now" };
    }
    const batch: Batch = {
      runs,
      arrivalWatermark: Math.max(partition.watermark, Math.min(inputWatermark, inputHold ?? END_OF_TIME)),
      watermark: Math.max(partition.watermark, inputWatermark),
      now: attempt.runtime.clock.now(),
    };
    // With no new input, nothing arrived while the watermark moved.
    if (runs.length === 0) batch.arrivalWatermark = partition.watermark;
    return { ...(await reduce({ ...partition, inputHold }, batch, turn)), taken };
  },
};

async function reduce(
  before: Partition,
  batch: Batch,
  { attempt, lane }: Turn<Block>,
): Promise<Step<Partition, Block>> {
  const bundle = await Bundle.open(attempt, lane);
  const reducer = new Reducer(bundle, lane.node as GroupNode, batch);
  const { pages, doneThrough } = await naming(
    lane.node,
    reducer.reduce(before.pages, () => attempt.timeIsShort()),
  );
  const { deliveries, deadLetters: blocks, counts } = await bundle.finish();
  const letters = { laneKey: lane.key, count: counts.deadLetters, blocks };
  const outputHold = earliest([combineTimers(before.pages).hold, before.inputHold, batch.watermark]);
  const outputs = { deliveries, counts, outputHold, create: deadLetterWork(attempt.runtime, attempt.scope, letters) };

  if (doneThrough !== undefined) {
    const state = { ...before, pages, backlog: [], batch: { ...batch, doneThrough } };
    return { ...outputs, state, hold: earliest([outputHold, combineTimers(pages).hold]), next: "now" };
  }
  if (lane.node.traits.bounded) return { ...outputs, state: undefined };
  const { hold, ...next } = combineTimers(pages);
  return { ...outputs, state: { watermark: batch.watermark, pages, backlog: [] }, hold, next };
}

/** One pass of a merge sort, for when there are more runs than can be open at once. */
async function mergeSmallest({ runtime, staging }: Attempt, runs: Block[], order: Order): Promise<Block[]> {
  if (runs.length <= MAX_OPEN_RUNS) return runs;
  const bySize = runs.toSorted((a, b) => blockBytes(a) - blockBytes(b));
  const merger = new Merger(runtime.objects, order);
  const writer = new RunWriter(new BlockWriter(staging));
  try {
    await Promise.all(bySize.slice(0, MAX_OPEN_RUNS).map((run, rank) => merger.add(run, rank)));
    while (await merger.refill()) {
      for (let cell = merger.peek(); cell; cell = merger.peek()) writer.add({ ...cell }, valuesOf(merger.take()));
      await writer.blocks.flush();
    }
  } finally {
    await merger.close();
  }
  writer.endFrame();
  const merged = await writer.blocks.endBlock();
  await writer.blocks.close();
  return [...bySize.slice(MAX_OPEN_RUNS), merged!];
}
