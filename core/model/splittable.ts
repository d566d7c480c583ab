import type { Context } from "./context.ts";
import { checkCount } from "./transforms/step.ts";

/** Hands out the positions of one restriction, so that the runner can stop between two of them. */
export interface RestrictionTracker<Restriction, Position> {
  /** Whether the work at `position` belongs to this restriction. */
  tryClaim(position: Position): boolean;
  /** Gives up all that is not yet claimed, and returns it. `next` is the position being asked for, if one is. */
  checkpoint(next?: Position): Restriction | undefined;
  /** Throws if work is left that was neither claimed nor given up. */
  checkDone(): void;
}

/** What a splittable DoFn's `process` works with. */
export interface SplittableProcess<Out, Restriction, Position> {
  /** The part of the work that this call is to do. */
  readonly restriction: Restriction;
  /** The element's context. What is emitted takes its timestamp and line as they stand then. */
  readonly context: Context;
  /** Ask before each piece of work, and return when the answer is false. It waits while later steps catch up. */
  tryClaim(position: Position): Promise<boolean>;
  /** Passes an output on at once. */
  emit(value: Out): void;
  /** Promises that the rest of this restriction will emit nothing earlier than this. */
  reportWatermark(timestamp: number): void;
}

/** A DoFn whose work on one element can be divided, and stopped and resumed in another invocation. */
export interface SplittableDoFn<In, Out, Restriction, Position, Process = unknown> {
  /** All the work on one element. It must be able to cross a shuffle. */
  initialRestriction(element: In): Restriction | Promise<Restriction>;
  /** Parts that can run in parallel. */
  split?(element: In, restriction: Restriction, process: Process): Iterable<Restriction> | AsyncIterable<Restriction>;
  /** Called for each restriction that is processed. For an `OffsetRange`, use `offsetRangeTracker`. */
  createTracker(restriction: Restriction): RestrictionTracker<Restriction, Position>;
  /** What is still to be done of a restriction once the pipeline is draining. The rest is given up for good. */
  truncate?(element: In, restriction: Restriction): Restriction | undefined;
  /** Returning `resumeAfterMs` takes a checkpoint, and goes on from it later. */
  process(
    element: In,
    process: SplittableProcess<Out, Restriction, Position> & Process,
  ): Promise<void | { resumeAfterMs: number }>;
}

/** The offsets from `start` up to but not including `end`. */
export interface OffsetRange {
  /** The first offset. */
  start: number;
  /** The offset after the last. */
  end: number;
}

/** Tracks a range whose offsets are claimed in rising order. */
export function offsetRangeTracker(range: OffsetRange): RestrictionTracker<OffsetRange, number> {
  let { start: next, end } = range;
  return {
    tryClaim(offset) {
      if (offset < next)
        throw new RangeError(`Offset ${offset} was claimed out of order: the next free one is ${next}.`);
      next = offset + 1;
      return offset < end;
    },
    checkpoint(wanted = next) {
      const residual = wanted < end ? { start: wanted, end } : undefined;
      end = Math.min(next, end);
      return residual;
    },
    checkDone() {
      if (next < end) throw new RangeError(`Offsets ${next} to ${end} were neither claimed nor checkpointed.`);
    },
  };
}

/** Divides a range into parts of at most `size` offsets. */
export function* splitOffsetRange({ start, end }: OffsetRange, size: number): Generator<OffsetRange> {
  checkCount(size, "The size given to splitOffsetRange");
  for (let from = start; from < end; from += size) yield { start: from, end: Math.min(from + size, end) };
}
