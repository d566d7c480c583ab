import { invalidPipeline, preview } from "../core/base/errors.ts";
import { digest } from "../core/base/hash.ts";
import { type Duration, END_OF_TIME, START_OF_TIME, toMilliseconds } from "../core/base/time.ts";
import { LIVE } from "../core/plan/plan.ts";
import { readRecord, recordWrite } from "../core/runtime/protocol/records.ts";
import type { Runtime } from "../core/runtime/runtime.ts";
import type { Source, SourcePlace } from "../core/runtime/source.ts";
import { commitAdmission } from "../functions/ingest/index.ts";

/** Milliseconds since 1970, a Date, or text like `"2026-01-02T03:04:05Z"`. */
export type Time = number | Date | string;

interface Arrival<T> {
  values: T[];
  timestamp: number;
}

type StreamEvent<T> = Arrival<T> | { watermark: number } | { clockMs: number };

/** What plays a test stream. Each call returns once all that follows from it at once has been done. */
export interface StreamPlayer {
  command: (body: (runtime: Runtime) => Promise<void>) => Promise<void>;
  pass: (durationMs: number) => Promise<void>;
}

function toTimestamp(time: Time): number {
  const timestamp = new Date(time).getTime();
  if (Number.isNaN(timestamp)) throw invalidPipeline(`${preview(time)} is not a time.`);
  return timestamp;
}

function watermarkId({ lane }: SourcePlace): string {
  return `stream~${digest(lane.key)}`;
}

/** An unbounded source that plays a script. Each method gives a new stream with one more event. */
export class TestStream<T> implements Source<T, Arrival<T>> {
  readonly name = "testStream";
  readonly label = "testStream";
  readonly fingerprint = "testStream";
  readonly bounded = false;
  readonly #events: StreamEvent<T>[];

  readonly reader: Source<T, Arrival<T>>["reader"] = {
    initialRestriction: () => null,
    createTracker: () => ({ tryClaim: () => true, checkpoint: () => undefined, checkDone() {} }),
    async process({ values, timestamp }, process) {
      process.context.timestamp = timestamp;
      for (const value of values) process.emit(value);
    },
  };

  constructor(events: StreamEvent<T>[]) {
    this.#events = events;
  }

  /** These elements arrive together, with this event time. */
  add(time: Time, ...values: T[]): TestStream<T> {
    return new TestStream([...this.#events, { values, timestamp: toTimestamp(time) }]);
  }

  /** Promises that no earlier element is to come, which fires the windows that end by then. It cannot go back. */
  advanceWatermarkTo(time: Time): TestStream<T> {
    const watermark = toTimestamp(time);
    if (this.#events.some((event) => "watermark" in event && event.watermark > watermark))
      throw invalidPipeline(`A watermark cannot go back to ${preview(time)}.`);
    return new TestStream([...this.#events, { watermark }]);
  }

  /** Closes every window. */
  advanceWatermarkToEnd(): TestStream<T> {
    return this.advanceWatermarkTo(END_OF_TIME);
  }

  /** Moves processing time on. The watermark stays where it is. */
  advanceClock(duration: Duration): TestStream<T> {
    return new TestStream([...this.#events, { clockMs: toMilliseconds(duration, "advanceClock") }]);
  }

  /** @internal */
  async enumerate(): Promise<{ seeds: [] }> {
    return { seeds: [] };
  }

  /** @internal */
  async watermark(place: SourcePlace): Promise<number> {
    const { value } = await readRecord<{ watermark: number }>(place.runtime.documents, "runs", watermarkId(place));
    return value?.watermark ?? START_OF_TIME;
  }

  /** @internal */
  async play(laneKey: string, player: StreamPlayer): Promise<void> {
    for (const event of this.#events) {
      if ("clockMs" in event) await player.pass(event.clockMs);
      else {
        await player.command(async (runtime) => {
          const place = { runtime, scope: LIVE, lane: runtime.plan.sources.find(({ key }) => key === laneKey)! };
          if ("watermark" in event) await runtime.documents.commit([recordWrite("runs", watermarkId(place), event)]);
          else
            await commitAdmission(place, async () => ({ seeds: [{ element: event, landedAt: runtime.clock.now() }] }));
        });
      }
    }
  }
}

/** An empty stream, to `add` elements to and to give to `p.read`. */
export function testStream<T>(): TestStream<T> {
  return new TestStream<T>([]);
}
