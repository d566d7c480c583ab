import { type OffsetRange, offsetRangeTracker, type SplittableDoFn } from "../model/splittable.ts";
import { copyOutput } from "../runtime/bundle/step-error.ts";
import type { Source, SourceProcess } from "../runtime/source.ts";

/** The values stay in the code, which every function has, so only offsets into them are stored. */
export function createSource<T>(values: readonly T[]): Source<T> {
  const reader: SplittableDoFn<null, T, OffsetRange, number, SourceProcess> = {
    initialRestriction: () => ({ start: 0, end: values.length }),
    createTracker: offsetRangeTracker,
    async process(_, process) {
      const { start, end } = process.restriction;
      const step = 256;
      for (let from = start; await process.tryClaim(from); from += step) {
        for (const value of values.slice(from, Math.min(from + step, end)))
          process.emit(copyOutput(process.lane.node, value));
      }
    },
  };
  return {
    name: "create",
    label: `create ${values.length} values`,
    bounded: true,
    fingerprint: "create",
    enumerate: async ({ runtime }) => ({ seeds: [{ element: null, landedAt: runtime.clock.now() }] }),
    reader,
  };
}
