import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { afterCount, afterWatermark, fixedWindows, sessions, type Trigger, type WindowFn } from "weirflow";
import { parseAllDocuments } from "yaml";
import { DATA, dataFile, needsData } from "../../support/shared-data.ts";
import { groupedBy, type Seen } from "../../support/collections.ts";

const SECOND = 1000;

const transcripts = existsSync(DATA)
  ? parseAllDocuments(String(dataFile("beam/trigger_transcripts.yaml"))).map((document) => document.toJS())
  : [];

/** An unbounded group in the real global window is refused, which would reject a transcript for the wrong reason. */
const allTime: WindowFn = { name: "all time", assign: () => [{ start: -1e15, end: 1e15 }] };

function windowsOf(text: string | undefined): WindowFn {
  if (text === undefined) return allTime;
  const [, kind, seconds] = /^(\w+)\((\d+)\)$/.exec(text)!;
  const fixed = fixedWindows(`${seconds}s`);
  return {
    FixedWindows: fixed,
    Sessions: sessions(`${seconds}s`),
    CustomTimestampingFixedWindowsWindowFn: { ...fixed, outputTime: (time: number) => time + 100 * SECOND },
  }[kind]!;
}

function triggerOf(text = "Default"): Trigger | undefined {
  if (text === "Default") return undefined;
  if (!text.startsWith("AfterWatermark")) return afterCount(Number(/^AfterCount\((\d+)\)$/.exec(text)![1]));
  const parts = [...text.matchAll(/(early|late)=(\w+\(\d+\))/g)].map(([, name, part]) => [name, triggerOf(part)]);
  return afterWatermark(Object.fromEntries(parts));
}

const TIMESTAMP_COMBINERS = {
  OUTPUT_AT_EOW: "endOfWindow",
  OUTPUT_AT_EARLIEST: "earliest",
  OUTPUT_AT_LATEST: "latest",
  OUTPUT_AT_EARLIEST_TRANSFORMED: "earliestTransformed",
} as const;

const inTranscriptTerms = ({ value, window, timestamp, pane }: Seen<number[]>): Record<string, unknown> => ({
  window: [window.start / SECOND, window.end / SECOND - 1],
  values: value.map((time) => time / SECOND),
  timestamp: Math.floor(timestamp / SECOND),
  early: pane.timing === "early",
  late: pane.timing === "late",
  final: pane.isLast,
  index: pane.index,
  nonspeculative_index: pane.nonSpeculativeIndex,
});

/** Plays a transcript through the deployed handlers. Like Beam's own driver, it passes over `state` steps. */
async function play(spec: (typeof transcripts)[0]) {
  const stream = groupedBy((input) =>
    input.windowInto(windowsOf(spec.window_fn), {
      trigger: triggerOf(spec.trigger_fn),
      accumulation: spec.accumulation_mode ?? "accumulating",
      allowedLateness: (spec.allowed_lateness ?? 0) * SECOND,
      timestampCombiner: TIMESTAMP_COMBINERS[(spec.timestamp_combiner ?? "OUTPUT_AT_EOW") as "OUTPUT_AT_EOW"],
      allowUnsafeTrigger: true,
    }),
  );
  let panes: Record<string, unknown>[] = [];
  const allClaimed = () => {
    if (panes.length > 0) throw new Error(`Unexpected output: ${JSON.stringify(panes)}`);
  };
  for (const step of spec.transcript) {
    for (const expected of step.expect ?? []) {
      const fields = Object.entries(expected);
      const index = panes.findIndex((pane) => fields.every(([name, value]) => String(pane[name]) === String(value)));
      if (index < 0) throw new Error(`Unmatched output: ${JSON.stringify(expected)} in ${JSON.stringify(panes)}`);
      panes.splice(index, 1);
    }
    allClaimed();
    if (step.input) panes = (await stream.send(step.input.map((time: number) => time * SECOND))).map(inTranscriptTerms);
    if ("watermark" in step) panes = (await stream.watermark(step.watermark * SECOND)).map(inTranscriptTerms);
  }
  allClaimed();
}

test("Beam has 13 transcripts to pass and 5 to reject", (context) => {
  needsData(context);
  expect(transcripts.filter((spec) => !spec.error)).toHaveLength(13);
  expect(transcripts.filter((spec) => spec.error)).toHaveLength(5);
});

for (const spec of transcripts) {
  if (spec.error) test(`rejects ${spec.name}`, () => expect(play(spec)).rejects.toThrow(spec.error));
  else test(`passes ${spec.name}`, () => expect(play(spec)).resolves.toBeUndefined());
}
