import { expect, test } from "vitest";
import {
  afterAll,
  afterAny,
  afterCount,
  afterEach,
  afterWatermark,
  coGroupByKey,
  combiners,
  fixedWindows,
  fromPubSub,
  globalWindow,
  orFinally,
  repeatedly,
  type Root,
  sessions,
  slidingWindows,
  type Trigger,
} from "weirflow";
import { planOf } from "../../support/collections.ts";

const pairs = (p: Root) => p.create([["a", 1]]);
const events = (p: Root) => p.read(fromPubSub("events")).map((message) => [message.id, 1]);
const groupedOn =
  (trigger: Trigger, allowedLateness = 0, windows = fixedWindows("1h")) =>
  (p: Root) =>
    events(p)
      .windowInto(windows, { trigger, allowedLateness, accumulation: "accumulating" })
      .groupByKey({ name: "mine" });
const shared = { process() {}, finishBundle() {} };

test.for<[string, (p: Root) => unknown, string | RegExp]>([
  [
    "an unbounded group in the global window",
    (p) => events(p).groupByKey({ name: "mine" }),
    /"mine" would wait for ever.*windowInto/,
  ],
  [
    "the same with only the watermark to wait for",
    groupedOn(afterWatermark(), 0, globalWindow()),
    "would wait for ever",
  ],
  ["an unbounded join in the global window", (p) => coGroupByKey({ a: pairs(p), b: events(p) }), "would wait for ever"],
  [
    "a misspelt option",
    (p) => pairs(p).windowInto(fixedWindows("1h"), { lateness: "1h" } as never),
    /no option "lateness".*allowedLateness/,
  ],
  [
    "another transform's option",
    (p) => pairs(p).groupByKey({ sides: {} } as never),
    'groupByKey has no option "sides"',
  ],
  ["a misspelt firing", () => afterWatermark({ erly: afterCount(1) } as never), 'no option "erly"'],
  ["a name in the place of options", (p) => pairs(p).map(String, "mine" as never), "takes an object of options"],
  ["values that are not a list", (p) => p.create({ a: 1 } as never), "p.create needs an array"],
  [
    "an async CombineFn",
    (p) =>
      pairs(p).combinePerKey({
        createAccumulator: () => 0,
        addInput: () => 0,
        mergeAccumulators: () => 0,
        extractOutput: async () => 0,
      }),
    "extractOutput cannot be async",
  ],
  ["a lone count", groupedOn(afterCount(5)), /"mine" has a trigger that can finish.*repeatedly/],
  ["lateness with no late trigger", groupedOn(afterWatermark(), 1), "can finish"],
  ["afterAny with a part that finishes", groupedOn(afterAny(afterWatermark(), afterCount(5))), "can finish"],
  ["orFinally on a count", groupedOn(orFinally(repeatedly(afterCount(1)), afterCount(5))), "can finish"],
  [
    "a trigger with no accumulation",
    (p) => pairs(p).windowInto(globalWindow(), { trigger: afterCount(1) }),
    "set accumulation",
  ],
  [
    "a misspelt accumulation",
    (p) => pairs(p).windowInto(globalWindow(), { accumulation: "all" as never }),
    '"discarding" or "accumulating"',
  ],
  ["what is no trigger", () => repeatedly(5 as never), "needs a trigger"],
  ["what is no window", (p) => pairs(p).windowInto("1h" as never), 'such as fixedWindows("1h")'],
  ["a window of no size", () => fixedWindows(0), "more than zero"],
  ["a bad duration", () => sessions("soon"), "is not a duration"],
  ["far too many sliding windows", () => slidingWindows("365d", "1s"), "a longer period"],
  [
    "a default for every window",
    (p) => pairs(p).windowInto(sessions(1)).combineGlobally(combiners.count),
    "withoutDefaults",
  ],
  ["what is no combiner", (p) => pairs(p).combinePerKey(combiners.top.name as never), "has no createAccumulator"],
  ["sessions as a side input", (p) => pairs(p).windowInto(sessions(1)).asArray(), "windows that merge"],
  [
    "state in sessions",
    (p) =>
      pairs(p)
        .windowInto(sessions(1))
        .statefulParDo({ initialState: () => 0, process() {} }),
    "cannot merge",
  ],
  [
    "a windowed side input for the global window",
    (p) => pairs(p).map(String, { sides: { all: pairs(p).windowInto(fixedWindows(1)).asArray() } }),
    "cannot tell which window",
  ],
  [
    "a collection as a side input",
    (p) => pairs(p).map(String, { sides: { all: pairs(p) as never } }),
    "sides.all is not a view",
  ],
  [
    "an array of accumulating panes",
    (p) => groupedOn(repeatedly(afterCount(1)))(p).asArray(),
    "once for each accumulating pane",
  ],
  ["refreshing what is event-driven", (p) => events(p).asMap({ refresh: "1h" }), "Remove refresh"],
  ["flattening different windows", (p) => p.flatten(pairs(p), pairs(p).windowInto(sessions(1))), "the same windowInto"],
  ["flattening an array", (p) => p.flatten([pairs(p)] as never), "takes collections of one pipeline"],
  ["one name twice", (p) => pairs(p).map(String, { name: "x" }).map(String, { name: "x" }), 'Two steps are named "x"'],
  ["one DoFn with bundle state twice", (p) => pairs(p).parDo(shared).parDo(shared), "share one DoFn"],
  ["no partitions", (p) => pairs(p).groupByKey({ partitions: 0 }), "from 1 to 256"],
  ["no concurrency", (p) => pairs(p).map(String, { concurrency: 0 }), "of 1 or more"],
  ["a bad topic", () => fromPubSub("projects/p/subscriptions/s"), "is not a topic"],
])("refuses %s", ([, build, message]) => {
  expect(() => planOf(build)).toThrow(message);
  expect(() => planOf(build)).toThrow(expect.objectContaining({ code: "invalid-pipeline" }));
});

test.for<[string, (p: Root) => unknown]>([
  ["a repeated count in the global window", groupedOn(repeatedly(afterCount(5)), 0, globalWindow())],
  ["lateness with a late trigger", groupedOn(afterWatermark({ late: afterCount(1) }), 1)],
  ["afterAll with a part that lasts", groupedOn(afterAll(afterWatermark(), afterCount(5)))],
  ["afterEach that ends in a repeat", groupedOn(afterEach(afterCount(1), repeatedly(afterCount(5))))],
  ["orFinally on the watermark", groupedOn(orFinally(repeatedly(afterCount(1)), afterWatermark()))],
])("allows %s", ([, build]) => {
  expect(planOf(build).functionNames).toContain("stage-mine");
});

test("adding a map leaves the keys of stored state as they were", () => {
  const keysWith = (maps: number) =>
    planOf((p) => {
      let input = pairs(p);
      for (let i = 0; i < maps; i++) input = input.map((pair) => pair);
      coGroupByKey({ input }).combineGlobally(combiners.count).asSingleton();
    }).lanes.map(({ key }) => key);
  expect(keysWith(2)).toEqual(keysWith(0));
});

test("another combiner does not read the accumulators that the last one stored", () => {
  const keyWith = (combiner: typeof combiners.max) => planOf((p) => pairs(p).combinePerKey(combiner)).lanes[1].key;
  expect(keyWith(combiners.min)).not.toBe(keyWith(combiners.max));
});

test("a duration in text needs its unit", () => {
  expect(() => fixedWindows("60")).toThrow('"60" is not a duration');
});

test.for<[string, (p: Root) => unknown]>([
  ["coGroupByKey", (p) => coGroupByKey({ a: pairs(p) }, { partition: 2 } as never)],
  ["apply", (p) => pairs(p).apply((input) => input, { nme: "x" } as never)],
])("%s refuses a misspelt option", ([name, build]) => {
  expect(() => planOf(build)).toThrow(`${name} has no option`);
});
