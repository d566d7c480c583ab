import fc from "fast-check";
import { expect, test } from "vitest";
import {
  coGroupByKey,
  combiners,
  fixedWindows,
  fromFiles,
  jsonl,
  type PCollection,
  sessions,
  slidingWindows,
} from "weirflow";
import { flatten } from "../../../core/model/transforms/flatten.ts";
import { elementsOf, hurried, type Seen, sorted, streaming } from "../../support/collections.ts";

type Pair = [key: number, value: number];
/** An element of the plain evaluation. */
type Row = { pair: Pair; time: number; start: number; end: number };
/** One transform, twice: through weirflow, and on an array. */
type Step = { name: string; real(input: PCollection<Pair>): PCollection<Pair>; plain(rows: Row[]): Row[] };

const sum = (values: Iterable<number>) => [...values].reduce((a, b) => a + b, 0);
const each = (fn: (pair: Pair) => Pair[]) => (rows: Row[]) =>
  rows.flatMap((row) => fn(row.pair).map((pair) => ({ ...row, pair })));

function perGroup(fn: (values: number[]) => number[]) {
  return (rows: Row[]) => {
    const groups = new Map<string, Row[]>();
    for (const row of rows) {
      const id = `${row.pair[0]} ${row.start} ${row.end}`;
      groups.set(id, [...(groups.get(id) ?? []), row]);
    }
    return [...groups.values()].flatMap((group) => {
      const [{ pair, start, end }] = group;
      return fn(group.map((row) => row.pair[1])).map((value): Row => ({
        pair: [pair[0], value],
        time: end - 1,
        start,
        end,
      }));
    });
  };
}

const sliding = (size: number, period: number) => (rows: Row[]) =>
  rows.flatMap((row) => {
    const found = [];
    for (let start = row.time - size + 1; start <= row.time; start++) {
      if (start % period === 0) found.push({ ...row, start: start + 0, end: start + size });
    }
    return found;
  });

const inSessions = (gap: number) => (rows: Row[]) =>
  rows.map((row) => {
    const times = rows.filter(({ pair }) => pair[0] === row.pair[0]).map(({ time }) => time);
    let [first, last] = [row.time, row.time];
    for (const time of times.sort((a, b) => a - b)) if (time > last && time < last + gap) last = time;
    for (const time of times.reverse()) if (time < first && time > first - gap) first = time;
    return { ...row, start: first, end: last + gap };
  });

const rekey = ([key, value]: Pair): Pair => [(key + value) % 5, value % 97];
const twice = ([key, value]: Pair): Pair[] =>
  value % 3
    ? [
        [key, value],
        [value % 4, key],
      ]
    : [];
const summed = perGroup((values) => [sum(values)]);

const STEPS: Step[] = [
  { name: "map", real: (input) => input.map(rekey), plain: each((pair) => [rekey(pair)]) },
  {
    name: "async flatMap",
    real: (input) => input.flatMap(async (pair) => twice(pair), { concurrency: 2 }),
    plain: each(twice),
  },
  { name: "parDo", real: (input) => input.parDo({ process: twice }), plain: each(twice) },
  {
    name: "filter",
    real: (input) => input.filter(([, v]) => v % 4),
    plain: each((pair) => (pair[1] % 4 ? [pair] : [])),
  },
  { name: "reshuffle", real: (input) => input.reshuffle(), plain: (rows) => rows },
  {
    name: "branch that changes its elements",
    real: (input) => flatten([input.map((pair) => (pair[1]++, pair)), input]),
    plain: each(([key, value]) => [
      [key, value + 1],
      [key, value],
    ]),
  },
  {
    name: "partition",
    real: (input) => flatten(input.partition(3, ([, value]) => value % 3).slice(1)),
    plain: each((pair) => (pair[1] % 3 ? [pair] : [])),
  },
  { name: "fixed", real: (input) => input.windowInto(fixedWindows(7)), plain: sliding(7, 7) },
  {
    name: "sliding sum",
    real: (input) => input.windowInto(slidingWindows(9, 4)).combinePerKey(combiners.sum).windowInto(fixedWindows(20)),
    plain: (rows) => sliding(20, 20)(summed(sliding(9, 4)(rows))),
  },
  {
    name: "session sum",
    real: (input) =>
      input.windowInto(sessions(4)).combinePerKey(combiners.sum, { fanOut: 2 }).windowInto(fixedWindows(20)),
    plain: (rows) => sliding(20, 20)(summed(inSessions(4)(rows))),
  },
  { name: "sum with fan-out", real: (input) => input.combinePerKey(combiners.sum, { fanOut: 3 }), plain: summed },
  {
    name: "groupByKey",
    real: (input) => input.groupByKey({ partitions: 2 }).map(([k, all]) => [k, sum(all)]),
    plain: summed,
  },
  { name: "distinct", real: (input) => input.distinct(), plain: perGroup((values) => [...new Set(values)]) },
  {
    name: "join",
    real: (input) =>
      coGroupByKey({ all: input, odd: input.filter(([, value]) => value % 2) }).map(([key, { all, odd }]) => [
        key,
        sum(all) + [...odd].length,
      ]),
    plain: perGroup((values) => [sum(values) + values.filter((value) => value % 2).length]),
  },
  {
    name: "side input",
    real: (input) =>
      input.map(([key, value], { sides }) => [key, value + sides.count], {
        sides: { count: input.combineGloballyAsSingleton(combiners.count) },
      }),
    plain: (rows) =>
      rows.map((row) => ({
        ...row,
        pair: [row.pair[0], row.pair[1] + rows.filter(({ end }) => end === row.end).length],
      })),
  },
];

type Input = [key: number, value: number, time: number];

const anyPipeline = fc.array(fc.constantFrom(...STEPS.map(({ name }) => name)), { minLength: 1, maxLength: 5 });
const anyPieces = fc.array(fc.array(fc.tuple(fc.nat(3), fc.nat(20), fc.nat(60)), { maxLength: 12 }), {
  minLength: 1,
  maxLength: 4,
});
const stepsOf = (names: string[]) => names.map((name) => STEPS.find((step) => step.name === name)!);

const really = (names: string[], input: PCollection<Input>) =>
  stepsOf(names).reduce(
    (collection, step) => step.real(collection),
    input
      .withTimestamps(([, , time]) => time)
      .map(([key, value]): Pair => [key, value])
      .windowInto(fixedWindows(30)),
  );

function expectPlainResult(seen: Seen<Pair>[], names: string[], pieces: Input[][]) {
  const rows = pieces.flat().map(([key, value, time]): Row => ({ pair: [key, value], time, start: 0, end: 0 }));
  const expected = stepsOf(names).reduce((soFar, step) => step.plain(soFar), sliding(30, 30)(rows));
  expect(sorted(seen.map(({ value, timestamp, window }) => ({ pair: value, time: timestamp, ...window })))).toEqual(
    sorted(expected),
  );
}

test("a random pipeline gives what a plain evaluation gives, however its files are split and its tasks cut short", () =>
  fc.assert(
    fc.asyncProperty(anyPipeline, anyPieces, fc.integer({ min: 20, max: 200 }), async (names, pieces, splitBytes) => {
      const w = hurried({ splitBytes });
      pieces.forEach((piece, i) =>
        w.objects.put(`gs://in/${i}`, piece.map((row) => `${JSON.stringify({ row })}\n`).join("")),
      );
      const format = jsonl<{ row: Input }>();
      const seen = await elementsOf(
        (p) =>
          really(
            names,
            p.read(fromFiles("gs://in/*", format)).map(({ row }) => row),
          ),
        w,
      );
      expectPlainResult(seen, names, pieces);
    }),
    { seed: 4, numRuns: 60 },
  ));

test("so does an event-driven one, however its rows are bundled and its watermark moves behind them", () =>
  fc.assert(
    fc.asyncProperty(anyPipeline, anyPieces, fc.boolean(), async (names, drawn, isInOrder) => {
      const byTime = drawn.flat().sort((a, b) => a[2] - b[2]);
      const pieces = isInOrder ? drawn.map((piece) => byTime.splice(0, piece.length)) : drawn;
      const stream = streaming<Input, Pair>((input) => really(names, input));
      const seen: Seen<Pair>[] = [];
      for (const [i, piece] of pieces.entries()) {
        const stillToCome = pieces.slice(i + 1).flatMap((later) => later.map(([, , time]) => time));
        seen.push(...(await stream.send(piece)), ...(await stream.watermark(Math.min(...stillToCome, 1000))));
      }
      expectPlainResult(seen, names, pieces);
      expect(await stream.w.deadLetters()).toEqual([]);
    }),
    { seed: 4, numRuns: 60 },
  ));
