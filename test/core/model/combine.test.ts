import { describe, expect, test } from "vitest";
import {
  coGroupByKey,
  type CombineFn,
  combiners,
  fixedWindows,
  fromFiles,
  lines,
  type PCollection,
  pipeline,
  type Root,
  sessions,
} from "weirflow";
import { world } from "../../support/world.ts";
import { elementsOf, range, sorted, streaming, timed, valuesIn, valuesOf } from "../../support/collections.ts";

/** Each value in a bundle of its own, so that accumulators have to be stored and merged. */
const apart = <T>(p: Root, values: T[]) => p.flatten<T[]>(...values.map((value) => p.create<T>([value])));
const globally = async (values: unknown[], combiner: unknown) => {
  const combined = (input: PCollection<unknown>) => input.combineGlobally(combiner as CombineFn<unknown, unknown, 0>);
  const together = await valuesOf((p) => combined(p.create(values)));
  expect(await valuesOf((p) => combined(apart(p, values)))).toEqual(together);
  return together[0];
};

describe("groupByKey", () => {
  test("compares keys by value", async () => {
    const keys = () => [
      null,
      undefined,
      NaN,
      1,
      "1",
      [1],
      { a: 1, b: [2] },
      new Date(1),
      Uint8Array.of(1),
      new Set([1]),
    ];
    const groups = await valuesOf((p) =>
      apart(p, [keys(), [...keys(), { b: [2], a: 1 }, 1n]])
        .flatMap((each) => each.map((key) => [key, 1] as const))
        .combinePerKey(combiners.count)
        .map(([, count]) => count),
    );
    expect(groups).toEqual([2, 2, 2, 2, 2, 2, 2, 2, 3, 3]);
  });

  test.for([1, 10])("carries every kind of value unchanged, %i at a time", async (copies) => {
    const values = [
      new Date(5),
      2n ** 70n,
      Uint8Array.of(0, 255),
      new Map([[{ k: 1 }, 2]]),
      new Set([1]),
      undefined,
      NaN,
      -0,
      "\ud800",
      [[]],
      { a: undefined },
    ];
    const seen = await valuesOf((p) =>
      p
        .create(values.flatMap((value, i) => range(copies).map(() => [i, { value }] as const)))
        .groupByKey()
        .reshuffle()
        .map(([i, group]) => [i, [...group].map(({ value }) => value)]),
    );
    expect(seen).toStrictEqual(values.map((value, i) => [i, range(copies).map(() => value)]));
  });

  test.for([
    ["a key with no encoding", [new URL("a:b"), 1], "cannot be a key"],
    ["a value with no encoding", [1, new URL("a:b")], "an instance of URL cannot cross a shuffle"],
    ["what is not a pair", 5, "is not a [key, value] pair"],
  ] as const)("names the step that is given %s", async ([, element, problem]) => {
    const run = valuesOf((p) => p.create([element as unknown as [1, 1]]).groupByKey({ name: "mine" }));
    await expect(run).rejects.toThrow(problem);
    await expect(run).rejects.toThrow('"mine"');
  });

  test("gives values that can be read again and again", async () => {
    const total = await valuesOf((p) =>
      p
        .create([1, 2, 3, 4])
        .keyBy(() => "key")
        .groupByKey()
        .map(([, values]) =>
          range(17)
            .flatMap(() => [...values])
            .reduce((a, b) => a + b),
        ),
    );
    expect(total).toEqual([170]);
  });
});

describe("coGroupByKey", () => {
  test("gives each input's values, nulls too, and none where it lacks the key", async () => {
    const joined = await valuesOf((p) =>
      coGroupByKey({
        b: p.create<[string, number | null]>([
          ["x", 1],
          ["x", null],
          ["y", 2],
        ]),
        a: p.create([
          ["x", "one"],
          ["z", "two"],
        ]),
        c: p.create<[string, boolean]>([]),
      }).map(([key, { a, b, c }]) => [key, [...a], sorted(b), [...c]]),
    );
    expect(joined).toEqual([
      ["x", ["one"], [1, null], []],
      ["y", [], [2], []],
      ["z", ["two"], [], []],
    ]);
  });

  test("keeps a huge key out of arrays, through branches and a further shuffle", async () => {
    const seen = await valuesOf((p) => {
      const many = p
        .create(range(50))
        .flatMap((n) => range(1000).map((i) => ["key", `${n * 1000 + i}`.padEnd(1000)] as const));
      const joined = coGroupByKey({ many, few: p.create([["key", 1]]) });
      const summary = (input: typeof joined) =>
        input.map(([, { many, few }]) => [Array.isArray(many), few, new Set(many).size]);
      return p.flatten(summary(joined), summary(joined.reshuffle()));
    });
    expect(seen).toEqual(range(2).map(() => [false, [1], 50_000]));
  });

  test("gives each branch its own copy of a huge key's bytes", async () => {
    const sums = await valuesOf((p) => {
      const grouped = p
        .create([2500])
        .flatMap((count) => range(count).map(() => ["key", new Uint8Array(10_000).fill(1)] as const))
        .groupByKey();
      const sumAndSpoil = () =>
        grouped.map(([, values]) => [...values].reduce((sum, bytes) => sum + bytes[0] + bytes.fill(9)[0] - 9, 0));
      return p.flatten(sumAndSpoil(), sumAndSpoil());
    });
    expect(sums).toEqual([2500, 2500]);
  });

  test.for([300, 30_000])("keeps the order of a key's %i values when the inputs come mingled", async (count) => {
    const [joined] = await valuesOf((p) => {
      const numbers = p.create([count]).flatMap(range);
      const keyed = (take: (n: number) => unknown) => numbers.map((n) => ["key", take(n)] as const);
      return coGroupByKey({
        constructor: keyed((n) => `${n}`.padEnd(1000)),
        7: keyed((n) => (n % 2 ? undefined : n)),
      }).map(([, group]) => [Array.from(group.constructor, Number), [...group[7]]]);
    });
    expect(joined).toEqual([range(count), range(count).map((n) => (n % 2 ? undefined : n))]);
  });
});

describe("the stock combiners", () => {
  const [early, late] = [new Date(1), new Date(2)];
  test.for([
    ["sum", combiners.sum, [1, null, 2.5], 3.5],
    ["sum of nothing", combiners.sum, [], 0],
    ["sum of bigints", combiners.sum, [2n ** 64n, 1, 1n], 2n ** 64n + 2n],
    ["sum that passes 2^53 on its way", combiners.sum, [2 ** 53 - 1, 2, -5], 2 ** 53 - 4],
    ["sum of large floats", combiners.sum, [1e300, 1e300], 2e300],
    ["count", combiners.count, [0, null, "", undefined], 2],
    ["mean", combiners.mean, [1, null, 2n], 1.5],
    ["mean of nothing", combiners.mean, [], NaN],
    ["min of strings", combiners.min, ["b", null, "a", "c"], "a"],
    ["max of Dates", combiners.max, [early, late, early], late],
    ["max of bigints and numbers", combiners.max, [1, 2n ** 60n, 3], 2n ** 60n],
    ["max with a NaN", combiners.max, [1, NaN, 3], NaN],
    ["min of nulls", combiners.min, [null], null],
    ["toArray", combiners.toArray, [1, null, 1], [1, 1]],
    ["top", combiners.top(3), [1, 5, null, NaN, 5, 4], [5, 5, 4]],
    ["top by an order", combiners.top(1, (a: string, b: string) => a.length - b.length), ["z", "aaa", "bb"], ["aaa"]],
    ["latest of nothing", combiners.latest, [], null],
  ] as const)("%s", async ([, combiner, values, expected]) => {
    expect(await globally([...values], combiner)).toEqual(expected);
  });

  test("top keeps the greatest of many, and latest goes by event time", async () => {
    const times = range(200).map((i) => (i * 77) % 200);
    expect(await valuesOf((p) => p.create(times).combineGlobally(combiners.top(2)))).toEqual([[199, 198]]);
    expect(await valuesOf((p) => timed(p, times).combineGlobally(combiners.latest))).toEqual([199]);
  });

  test.for([
    [combiners.sum, [2 ** 53 - 1, 2], "The sum 9007199254740993 is beyond 2^53"],
    [combiners.sum, [1, "2"], '"2" is not a number'],
    [combiners.max, [1, "2"], "cannot be compared"],
    [combiners.min, [{}], "has no order"],
  ] as const)("refuse what they would get wrong: %#", async ([combiner, values, problem]) => {
    await expect(globally([...values], combiner)).rejects.toThrow(problem);
  });
});

describe("combining", () => {
  test("empty input gives nothing for each key or without defaults, and the default as a view", async () => {
    const none = (p: Root) => p.create<number>([]);
    expect(await valuesOf((p) => none(p).combineGlobally(combiners.sum, { withoutDefaults: true }))).toEqual([]);
    expect(await valuesOf((p) => none(p).keyBy(String).combinePerKey(combiners.sum))).toEqual([]);
    const viewed = await valuesOf((p) =>
      p
        .create([1])
        .map((_, { sides }) => sides.sum, { sides: { sum: none(p).combineGloballyAsSingleton(combiners.sum) } }),
    );
    expect(viewed).toEqual([0]);
  });

  test("a plain function sees all the values, so it need not be associative", async () => {
    const median = (values: Iterable<number>) => sorted(values).at([...values].length >> 1);
    expect(await globally(range(31), median)).toBe(15);
    expect(await globally([], median)).toBeUndefined();
  });

  test.for([
    [fixedWindows(4), { c: [1, 2, 10], d: [5, 8, 9] }, [3, 5, 27], "c,3 c,10 d,5 d,17"],
    [sessions(4), { c: [1, 9, 12], d: [2, 4] }, [7, 21], "c,1 c,21 d,6"],
  ] as const)("works within windows: %#", async ([windows, times, globalSums, keyedSums]) => {
    const pairs = (p: Root) =>
      p
        .create(
          Object.entries<readonly number[]>(times).flatMap(([key, all]) => all.map((time) => [key, time] as const)),
        )
        .withTimestamps(([, time]) => time)
        .windowInto(windows);
    const sums = (p: Root) =>
      pairs(p)
        .map(([, time]) => time)
        .combineGlobally(combiners.sum, { withoutDefaults: true });
    expect(await valuesOf(sums)).toEqual(globalSums);
    expect((await valuesOf((p) => pairs(p).combinePerKey(combiners.sum))).join(" ")).toBe(keyedSums);
    expect((await valuesOf((p) => pairs(p).groupByKey().combineValues(combiners.sum))).join(" ")).toBe(keyedSums);
  });

  test.for([
    ["earliest", 2],
    ["latest", 7],
    [undefined, 9],
  ] as const)("the timestamp combiner %s", async ([timestampCombiner, timestamp]) => {
    const seen = await elementsOf((p) =>
      apart(p, [
        [100, 2],
        [400, 7],
      ])
        .withTimestamps(([, time]) => time)
        .windowInto(fixedWindows(10), { timestampCombiner })
        .map(([value]) => ["key", value])
        .combinePerKey(combiners.sum, { fanOut: 2 }),
    );
    expect(seen).toMatchObject([{ value: ["key", 500], timestamp }]);
  });

  class Mean {
    #total: number;
    #count: number;
    constructor([total, count] = [0, 0]) {
      [this.#total, this.#count] = [total, count];
    }
    plus = (other: Mean) => new Mean([this.#total + other.#total, this.#count + other.#count]);
    parts = () => [this.#total, this.#count];
  }
  const mean: CombineFn<number, Mean, number> = {
    createAccumulator: () => new Mean(),
    addInput: (soFar, value) => soFar.plus(new Mean([value, 1])),
    mergeAccumulators: (all) => all.reduce((a, b) => a.plus(b)),
    extractOutput: (whole) => whole.parts().reduce((total, count) => total / count),
    accumulatorCoder: { encode: (each) => each.parts(), decode: (parts) => new Mean(parts as [number, number]) },
  };

  test("fan-out spreads a key over partitions and changes no result, with an accumulator that needs its coder", async () => {
    const w = world({ splitBytes: 20 });
    w.objects.put("gs://in/numbers", range(100).join("\n"));
    const written = new Set<string>();
    const commit = w.documents.commit.bind(w.documents);
    w.documents.commit = (writes) => (writes.forEach(({ id }) => written.add(id)), commit(writes));
    const numbers = (p: Root) => p.read(fromFiles("gs://in/numbers", lines())).map(Number);
    expect(await valuesOf((p) => numbers(p).combineGlobally(mean, { fanOut: 11 }), w)).toEqual([49.5]);
    expect([...written].filter((id) => /fan-out.*~head~/.test(id)).length).toBeGreaterThan(3);
  });

  test.for([1, 3])("accumulating panes keep their accumulator, with a fan-out of %i", async (fanOut) => {
    const stream = streaming<number, number>((input) =>
      input
        .withTimestamps(() => 0)
        .windowInto(fixedWindows(10), { allowedLateness: 100, accumulation: "accumulating" })
        .combineGlobally(mean, { withoutDefaults: true, fanOut }),
    );
    await stream.send([1]);
    await stream.send([3]);
    expect(valuesIn(await stream.watermark(10))).toEqual([2]);
    expect(await stream.send([8])).toMatchObject([{ value: 4, pane: { timing: "late", index: 1 } }]);
  });

  test("a CombineFn reads side inputs, and takes grouped values all at once", async () => {
    const scaled: CombineFn<number, number, number, { factor: number }> = {
      createAccumulator: () => 0,
      addInput: () => NaN,
      addInputs: (total, values, { sides }) => [...values].reduce((a, b) => a + b * sides.factor, total),
      mergeAccumulators: (totals) => totals.reduce((a, b) => a + b),
      extractOutput: (total) => total,
    };
    const run = valuesOf((p) =>
      p.create([1, 2]).combineGlobally(scaled, { sides: { factor: p.create([10]).asSingleton() } }),
    );
    expect(await run).toEqual([30]);
  });

  test("distinct goes by value, or by a part of it", async () => {
    const rows = [{ id: 1 }, null, { id: 1 }, { id: 2 }, null];
    expect(await valuesOf((p) => apart(p, rows).distinct())).toEqual(sorted([{ id: 1 }, { id: 2 }, null]));
    const firsts = await valuesOf((p) => apart(p, ["ab", "ac", "b"]).distinct({ by: (word) => word[0] }));
    expect(firsts).toEqual([expect.stringMatching(/^a[bc]$/), "b"]);
  });
});

test("NUMERIC strings are ordered by value, to the last digit, and other text as text", async () => {
  const descending = ["b", "10a", "007", "10.000000000000000002", "10.000000000000000001", "9", "-2", "-10"];
  const shuffled = [3, 0, 7, 5, 2, 4, 6, 1].map((i) => descending[i]);
  expect(await valuesOf((p) => p.create(shuffled).combineGlobally(combiners.top(8)))).toEqual([descending]);
  expect(await valuesOf((p) => p.create(["9", "10", "9.5"]).combineGlobally(combiners.max))).toEqual(["10"]);
});

test("the default that combineGlobally makes for empty input is not a row read", async () => {
  const { counts } = await world().run(pipeline("sum", (p) => p.create([1, 2]).combineGlobally(combiners.sum)));
  expect(counts.rowsRead).toBe(2);
});
