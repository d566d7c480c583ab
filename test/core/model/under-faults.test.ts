import { expect, test } from "vitest";
import {
  combiners,
  type DoFn,
  fixedWindows,
  globalWindow,
  offsetRangeTracker,
  type Root,
  splitOffsetRange,
  type WindowedValue,
} from "weirflow";
import { testStream, valuesOf } from "weirflow/testing";
import { range, sorted } from "../../support/collections.ts";

const simulate = 4;

/** Two numbers in each of four windows of 10, as their own event times, with the watermark close behind. */
const numbers = (p: Root) =>
  p
    .read(
      range(4)
        .reduce(
          (stream, n) => stream.add(n * 10, n * 10 + 1, n * 10 + 2).advanceWatermarkTo(n * 10 + 10),
          testStream<number>(),
        )
        .advanceWatermarkToEnd(),
    )
    .withTimestamps((n) => n);

test("state and timers have their effect once", async () => {
  const totals = await valuesOf(
    (p) =>
      numbers(p)
        .keyBy((n) => n % 2)
        .statefulParDo({
          initialState: () => 0,
          process([, n], context) {
            context.state += n;
            context.setTimer("total", { at: 100 });
          },
          onTimer: (_, { state }) => [state],
        }),
    { simulate },
  );
  expect(sorted(totals)).toEqual([64, 68]);
});

test("a windowed side input, made with fan-out, is whole when it is read and is not deleted too soon", async () => {
  const shares = await valuesOf(
    (p) => {
      const windowed = numbers(p).windowInto(fixedWindows(10));
      const total = windowed.combineGlobally(combiners.sum, { withoutDefaults: true, fanOut: 2 }).asSingleton();
      return windowed.map((n, { sides }) => sides.total - n, { sides: { total } });
    },
    { simulate },
  );
  expect(sorted(shares)).toEqual([1, 2, 11, 12, 21, 22, 31, 32]);
});

test("a splittable DoFn's checkpoints and a DoFn's bundles lose and double nothing", async () => {
  class Subtotals implements DoFn<number, number> {
    #sum = 0;
    startBundle() {
      this.#sum = 0;
    }
    process(n: number) {
      this.#sum += n;
    }
    *finishBundle(): Iterable<WindowedValue<number>> {
      yield { value: this.#sum, timestamp: 0, window: globalWindow().assign(0)[0] };
    }
  }
  const total = await valuesOf(
    (p) =>
      p
        .create([20])
        .splittableParDo<number, { start: number; end: number }, number>({
          initialRestriction: (end) => ({ start: 0, end }),
          split: (_, whole) => splitOffsetRange(whole, 7),
          createTracker: offsetRangeTracker,
          async process(_, process) {
            for (let n = process.restriction.start; await process.tryClaim(n); n++) {
              process.emit(n);
              if (n % 5 === 0) return { resumeAfterMs: 0 };
            }
          },
        })
        .parDo(new Subtotals())
        .combineGlobally(combiners.sum),
    { simulate },
  );
  expect(total).toEqual([190]);
});
