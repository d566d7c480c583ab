import { describe, expect, test } from "vitest";
import {
  combiners,
  type DoFn,
  fixedWindows,
  type Format,
  fromFiles,
  lines,
  type OffsetRange,
  offsetRangeTracker,
  output,
  type PCollection,
  pipeline,
  type SplittableDoFn,
  splitOffsetRange,
} from "weirflow";
import { ServiceError } from "../../../core/ports/service-error.ts";
import { setMode } from "../../../core/runtime/progress/mode.ts";
import { world } from "../../support/world.ts";
import {
  elementsOf,
  hurried,
  keep,
  keptIn,
  planOf,
  range,
  sorted,
  streaming,
  valuesIn,
  valuesOf,
} from "../../support/collections.ts";

describe("flatten and partition", () => {
  test("flatten takes none, one, or the same collection several times", async () => {
    expect(await valuesOf((p) => p.flatten())).toEqual([]);
    expect(await valuesOf((p) => p.flatten(p.create([1, 2])))).toEqual([1, 2]);
    const thrice = await valuesOf((p) => p.create(["a", "b"]).apply((both) => p.flatten(both, both, both)));
    expect(thrice).toEqual(["a", "a", "a", "b", "b", "b"]);
  });

  test("partition sends each element to one part", async () => {
    const parts = await valuesOf((p) =>
      p.flatten(
        ...p
          .create(range(9))
          .partition(4, (x) => (x % 3) + 1)
          .map((part, index) => part.combineGlobally(combiners.toArray).map((all) => [index, sorted(all)])),
      ),
    );
    expect(parts.map(([, all]) => all)).toEqual([[], [0, 3, 6], [1, 4, 7], [2, 5, 8]]);
  });

  test.for([2, -1, 0.5])("the partition %s of 2 fails the run", async (index) => {
    await expect(valuesOf((p) => p.create([1]).partition(2, () => index)[0])).rejects.toThrow("Give one from 0 to 1");
  });
});

describe("fused steps", () => {
  test.for(["text", { a: 1 }, 5, undefined])("flatMap does not take %j for its outputs", async (returned) => {
    const run = valuesOf((p) => p.create([1]).flatMap(() => returned as never));
    await expect(run).rejects.toThrow("Return an array or another iterable");
  });

  test("a failure names the step that threw, and the line of the user's code", async () => {
    const run = valuesOf((p) =>
      p
        .create([1])
        .map((x) => x, { name: "fine" })
        .map(() => JSON.parse("{") as number, { name: "broken" }),
    );
    await expect(run).rejects.toThrow(/^(?!.*fine).*broken/s);
    await expect(run).rejects.toThrow("par-do.test.ts");
  });

  test("branches never see each other's changes", async () => {
    const seen = await valuesOf((p) => {
      const rows = p.create([{ tags: new Set(["x"]), nested: { list: [0] } }]);
      const change = (n: number) =>
        rows.map((row) => (row.nested.list.push(n), row.tags.add(String(n)), [row.nested.list, [...row.tags]]));
      return p.flatten(change(1), change(2));
    });
    expect(seen.map(String)).toEqual(["0,1,x,1", "0,2,x,2"]);
  });

  test("an async step keeps within its concurrency, and each call keeps its own context", async () => {
    let [running, most] = [0, 0];
    const slow = async (x: number) => {
      most = Math.max(most, ++running);
      for (let turn = 0; turn < x % 7; turn++) await Promise.resolve();
      running--;
      return x;
    };
    const seen = await elementsOf((p) =>
      p
        .create(range(100))
        .withTimestamps((x) => x)
        .map(slow, { concurrency: 3 }),
    );
    expect(most).toBe(3);
    expect(valuesIn(seen)).toEqual(range(100));
    expect(seen.filter(({ value, timestamp }) => value !== timestamp)).toEqual([]);
  });

  test("very many outputs of one call, and of many calls, all go on", async () => {
    function* upTo(length: number) {
      for (let i = 0; i < length; i++) yield { i, padding: "x".repeat(40) };
    }
    const total = await valuesOf((p) =>
      p
        .create([250_000, ...range(30).map(() => 4000)])
        .flatMap(upTo)
        .flatMap(({ i }) => [i, 1])
        .combineGlobally(combiners.sum),
    );
    expect(total).toEqual([(250_000 * 250_001) / 2 + (30 * 4000 * 4001) / 2]);
  });

  test("composites prefix the names of their steps, and steps carry display data", () => {
    const counted = (words: PCollection<string>) => words.keyBy((word) => word).combinePerKey(combiners.count);
    const { nodes } = planOf((p) =>
      p
        .create(["a"])
        .apply(counted, { name: "words" })
        .parDo({ process() {}, displayData: () => ({ a: 1 }) }, { displayData: { b: true } }),
    );
    expect(nodes.map(({ name }) => name)).toEqual(["create", "words/keyBy", "words/combinePerKey", "parDo"]);
    expect(nodes[3].displayData).toEqual({ a: 1, b: true });
  });

  test("a retry does not double a counter", async () => {
    const w = world();
    const commit = w.documents.commit.bind(w.documents);
    let calls = 0;
    let hasFailed = false;
    w.documents.commit = (writes) =>
      calls === 3 && !hasFailed && (hasFailed = true)
        ? Promise.reject(new ServiceError("transient", "unavailable"))
        : commit(writes);
    const { counts } = await w.run(
      pipeline("counted", (p) => p.create([1, 2, 3]).map((x, { count }) => (calls++, count("sum", x), x))),
    );
    expect(calls).toBe(6);
    expect(counts["user:sum"]).toBe(6);
  });
});

describe("a DoFn", () => {
  test("runs one bundle at a time through its life cycle, and what finishBundle gives is kept", async () => {
    class Batcher implements DoFn<string, string> {
      events: string[] = [];
      #batch: string[] = [];
      setup = () => void this.events.push("setup");
      teardown = () => void this.events.push("teardown");
      async startBundle() {
        this.events.push("start");
        this.#batch = [];
      }
      process(line: string) {
        this.#batch.push(line);
      }
      *finishBundle() {
        this.events.push("finish");
        yield { value: this.#batch.join(""), timestamp: 1, window: { start: 0, end: 10 } };
      }
    }
    const [w, fn] = [world(), new Batcher()];
    for (const name of "abc") w.objects.put(`gs://in/${name}`, `${name}\n${name}\n`);
    const seen = await elementsOf(
      (p) => p.read(fromFiles("gs://in/*", lines())).parDo(fn).windowInto(fixedWindows(2)),
      w,
    );
    expect(valuesIn(seen)).toEqual(["aa", "bb", "cc"]);
    expect(seen[0].window).toEqual({ start: 0, end: 2 });
    expect(fn.events.join(" ")).toBe(
      range(3)
        .map(() => "setup start finish teardown")
        .join(" "),
    );
  });

  test("is torn down after a failure, which names its step", async () => {
    let isTornDown = false;
    const fn = {
      startBundle: () => Promise.reject(new Error("no")),
      process() {},
      teardown: () => void (isTornDown = true),
    };
    await expect(valuesOf((p) => p.create([1]).parDo(fn, { name: "mine" }))).rejects.toThrow('Step "mine": no');
    expect(isTornDown).toBe(true);
  });

  test("may give no output from startBundle, nor a bare value from finishBundle", async () => {
    const run = (hooks: object) => valuesOf((p) => p.create([1]).parDo({ process() {}, ...hooks }));
    await expect(run({ startBundle: () => [1] })).rejects.toThrow("startBundle cannot have outputs");
    await expect(run({ finishBundle: () => [1] })).rejects.toThrow("Give { value, timestamp, window }");
  });

  test("has tagged outputs that share nothing, and one that is never emitted to is empty", async () => {
    const seen = await valuesOf((p) => {
      const { main, odd, never } = p.create([1, 2]).parDo(
        {
          async *process(n, { emit }) {
            const row = { n };
            if (n % 2) emit("odd", row);
            yield row;
          },
        },
        { outputs: { odd: output<{ n: number }>(), never: output<number>() } },
      );
      return p.flatten(
        odd.map((row) => (row.n *= 100)),
        main.map((row) => row.n),
        never,
      );
    });
    expect(seen).toEqual([1, 2, 100]);
  });

  test("can neither read nor emit to a tag that is not declared", async () => {
    const outputs = { odd: output<number>() };
    expect(() => planOf((p) => Reflect.get(p.create([1]).parDo({ process() {} }, { outputs }), "even"))).toThrow(
      'has no output "even". It has main, odd',
    );
    const run = valuesOf(
      (p) => p.create([1]).parDo({ process: (x, c) => c.emit("even" as "odd", x) }, { outputs }).main,
    );
    await expect(run).rejects.toThrow('"even", which is not declared');
  });

  test("leaves no output behind from a call that throws", async () => {
    const stream = streaming<number, number>((input) => {
      const fn: DoFn<number, number, object, { tagged: ReturnType<typeof output<number>> }> = {
        *process(x, { emit }) {
          emit("tagged", -x);
          yield x;
          if (x === 2) throw new Error("two");
        },
      };
      const { main, tagged } = input.parDo(fn, { outputs: { tagged: output<number>() } });
      keep(tagged, "tagged");
      return main;
    });
    expect(valuesIn(await stream.send([1, 2, 3]))).toEqual([1, 3]);
    expect(valuesIn(await keptIn(stream.w, "tagged")())).toEqual([-1, -3]);
    expect(await stream.w.deadLetters()).toMatchObject([{ step: "parDo", reason: "two" }]);
  });
});

describe("a splittable DoFn", () => {
  const words = ["abc", "defghijklmno", "pqrstuv", "wxyz"];
  const alphabet = [...words.join("")];
  type Letters = SplittableDoFn<string, string, OffsetRange, number>;
  const letters = (stopsAfter: (offset: number) => boolean = () => false): Letters => ({
    initialRestriction: (word) => ({ start: 0, end: word.length }),
    createTracker: offsetRangeTracker,
    async process(word, process) {
      for (let offset = process.restriction.start; await process.tryClaim(offset); offset++) {
        process.emit(word[offset]);
        process.context.count("letters");
        if (stopsAfter(offset)) return { resumeAfterMs: 1000 };
      }
    },
  });

  test.for([
    ["in one go", letters(), world],
    ["in splits", { ...letters(), split: (_, whole) => splitOffsetRange(whole, 2) } satisfies Letters, world],
    ["with a checkpoint after every odd offset", letters((offset) => offset % 2 === 1), world],
    ["when every invocation runs short of time", letters(), hurried],
  ] as const)("gives each letter once %s", async ([, fn, makeWorld]) => {
    const w = makeWorld();
    const { counts } = await w.run(pipeline("letters", (p) => keep(p.create(words).splittableParDo(fn))));
    expect(valuesIn(await keptIn(w)())).toEqual(alphabet);
    expect(counts["user:letters"]).toBe(26);
  });

  test("fails the run if it returns with work unclaimed", async () => {
    const run = valuesOf((p) =>
      p.create(words).splittableParDo({ ...letters(), async process() {} }, { name: "lazy" }),
    );
    await expect(run).rejects.toThrow(/"lazy".*neither claimed nor checkpointed/);
  });

  test.for([
    ["bounded work is finished", {}, false, 10, 0],
    ["unbounded work waits for a resume", {}, true, 0, 10],
    ["a truncation gives up the rest", { truncate: () => ({ start: 0, end: 5 }) }, true, 5, 0],
  ] as const)("on a drain, %s", async ([, truncation, unbounded, during, afterwards]) => {
    const stream = streaming<string, string>((input) =>
      input.splittableParDo({ ...letters(), ...truncation }, { unbounded }),
    );
    await setMode(stream.deployed.runtime, "paused");
    await stream.send(["0123456789"]);
    stream.w.clock.advance(1);
    await setMode(stream.deployed.runtime, "draining");
    expect(valuesIn(await stream.wait(0))).toEqual(range(during).map(String));
    await setMode(stream.deployed.runtime, "running");
    expect(await stream.wait(0)).toHaveLength(afterwards);
  });

  test("reads side inputs", async () => {
    const seen = await valuesOf((p) =>
      p.create(["a"]).splittableParDo(
        {
          initialRestriction: () => ({ start: 0, end: 1 }),
          createTracker: offsetRangeTracker,
          async process(word, process) {
            if (await process.tryClaim(0)) process.emit(word + process.context.sides.suffix);
          },
        },
        { sides: { suffix: p.create(["!"]).asSingleton() } },
      ),
    );
    expect(seen).toEqual(["a!"]);
  });

  test("that is unbounded closes windows with the watermark that it reports", async () => {
    const w = world();
    const ticks: SplittableDoFn<null, number, OffsetRange, number> = {
      initialRestriction: () => ({ start: 0, end: Infinity }),
      createTracker: offsetRangeTracker,
      async process(_, process) {
        const tick = process.restriction.start;
        if (!(await process.tryClaim(tick))) return;
        process.context.timestamp = tick;
        process.emit(tick);
        process.reportWatermark(tick + 1);
        return { resumeAfterMs: 60_000 };
      },
    };
    const deployed = w.deploy(
      pipeline("ticks", (p) =>
        keep(
          p
            .create([null])
            .splittableParDo(ticks, { unbounded: true })
            .windowInto(fixedWindows(2))
            .combineGlobally(combiners.sum, { withoutDefaults: true }),
        ),
      ),
    );
    for (let minute = 0; minute < 5; minute++) await deployed.pass(60_000);
    expect(valuesIn(await keptIn(w)())).toEqual([1, 5]);
  });
});

describe("a stateful DoFn", () => {
  test("has state for each key and window", async () => {
    const seen = await valuesOf((p) =>
      p
        .create([1, 2, 3, 11, 12, 13])
        .withTimestamps((time) => time)
        .windowInto(fixedWindows(10))
        .keyBy((time) => time % 2)
        .statefulParDo({
          initialState: (): number[] => [],
          process: ([, time], { state }) => (state.push(time), [state]),
        }),
    );
    expect(seen).toEqual(sorted([[1], [1, 3], [2], [11], [11, 13], [12]]));
  });

  const alarms = () =>
    streaming<[string, { at: number } | { after: number } | null], string>((input) =>
      input
        .keyBy(() => "key")
        .statefulParDo({
          initialState: () => 0,
          process([, [name, when]], context) {
            context.state++;
            if (when) context.setTimer(name, when);
            else context.clearTimer(name);
          },
          onTimer: async (name, { state }) => [`${name} after ${state}`],
        }),
    );

  test("replaces a timer that is set again, never fires a cleared one, and gives outputs the timer's time", async () => {
    const stream = alarms();
    await stream.send([
      ["moved", { at: 10 }],
      ["cleared", { at: 10 }],
    ]);
    await stream.send([
      ["moved", { at: 20 }],
      ["cleared", null],
    ]);
    expect(await stream.watermark(20)).toEqual([]);
    expect(await stream.watermark(21)).toMatchObject([{ value: "moved after 4", timestamp: 20 }]);
    expect(await stream.watermark(99)).toEqual([]);
  });

  test("has timers by the clock", async () => {
    const stream = alarms();
    await stream.send([["soon", { after: 60_000 }]]);
    expect(await stream.wait(59_000)).toEqual([]);
    expect(valuesIn(await stream.wait(1000))).toEqual(["soon after 1"]);
  });
});

test("a user's own file-based source is split, cut short and resumed, and gives each record once", async () => {
  const bytes: Format<number, OffsetRange> = {
    name: "bytes",
    async *split({ sizeBytes }, { rangeBytes }) {
      yield* splitOffsetRange({ start: 0, end: sizeBytes }, rangeBytes);
    },
    async read(file, { start, end } = { start: 0, end: file.sizeBytes }, output) {
      for await (const chunk of file.read(start, end)) {
        for (const byte of chunk) {
          if (!(await output.proceed({ start, end }))) return;
          output.row(byte, ++start);
        }
      }
    },
  };
  const w = hurried({ splitBytes: 5 });
  w.objects.put("gs://in/bytes", Uint8Array.from(range(20)));
  expect(await valuesOf((p) => p.read(fromFiles("gs://in/bytes", bytes)), w)).toEqual(range(20));
});
