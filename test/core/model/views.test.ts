import { describe, expect, test } from "vitest";
import {
  afterCount,
  combiners,
  fixedWindows,
  fromFiles,
  globalWindow,
  lines,
  type PCollection,
  pipeline,
  repeatedly,
  type Root,
  slidingWindows,
  watchFiles,
  type WindowFn,
} from "weirflow";
import { world } from "../../support/world.ts";
import {
  keep,
  keptIn,
  planOf,
  range,
  sorted,
  streaming,
  timed,
  valuesIn,
  valuesOf,
  workIds,
} from "../../support/collections.ts";

const beside = (main: PCollection<number>, side: PCollection<number>) =>
  main.map((n, { sides }) => `${n} sees ${sorted(sides.all).join()}`, { sides: { all: side.asArray() } });
const seenIn = (times: number[], main: WindowFn, side: WindowFn) =>
  valuesOf((p) => timed(p, times).apply((all) => beside(all.windowInto(main), all.windowInto(side))));

describe("in a bounded run", () => {
  test("a main window reads the side window that holds its last instant", async () => {
    expect(await seenIn(range(10), fixedWindows(5), fixedWindows(7))).toEqual(
      range(10).map((n) => `${n} sees ${n < 5 ? "0,1,2,3,4,5,6" : "7,8,9"}`),
    );
    expect(await seenIn([1, 2, 11, 21, 31], fixedWindows(10), fixedWindows(20))).toEqual([
      ...[1, 2, 11].map((n) => `${n} sees 1,2,11`),
      ...[21, 31].map((n) => `${n} sees 21,31`),
    ]);
    const sliding = await seenIn([1, 2, 4], slidingWindows(6, 2), slidingWindows(6, 2));
    expect(sliding).toHaveLength(9);
    expect(sorted(sliding.slice(0, 3))).toEqual(sorted(["1 sees 1", "1 sees 1,2", "1 sees 1,2,4"]));
    expect(await seenIn([1, 11], fixedWindows(10), globalWindow())).toEqual(["1 sees 1,11", "11 sees 1,11"]);
  });

  test("a singleton is its one element, or its default, or an error", async () => {
    const read = (values: number[], options = {}) =>
      valuesOf((p) =>
        p.create([0]).map((_, { sides }) => [sides.one], { sides: { one: p.create(values).asSingleton(options) } }),
      );
    expect(await read([5], { default: 1 })).toEqual([[5]]);
    expect(await read([], { default: undefined })).toEqual([[undefined]]);
    await expect(read([], { name: "limit" })).rejects.toThrow('The side input "limit" is empty');
    await expect(read([1, 2])).rejects.toThrow("has 2 elements");
  });

  test("maps look keys up by value, and asMap refuses a key twice", async () => {
    const pairs = (p: Root) =>
      p.create<[unknown, number]>([
        [{ id: 1 }, 1],
        [7n, 2],
        ["a", 3],
      ]);
    const found = await valuesOf((p) => {
      const sides = { one: pairs(p).asMap(), many: p.flatten(pairs(p), pairs(p)).asMultimap() };
      return p
        .create([{ id: 1 }, 7, "a", "7"])
        .map((key, { sides }) => [sides.one.get(key), sides.many.get(key)], { sides });
    });
    expect(found).toEqual(
      sorted([
        [1, [1, 1]],
        [2, [2, 2]],
        [3, [3, 3]],
        [undefined, undefined],
      ]),
    );
    const twice = valuesOf((p) =>
      p.create([0]).map((n) => n, { sides: { map: p.flatten(pairs(p), pairs(p)).asMap() } }),
    );
    await expect(twice).rejects.toThrow("twice. Combine its values, or use asMultimap");
  });

  test("a lookup from elsewhere does not store the main input, unless two sources would wait for each other", async () => {
    const build = (p: Root) => {
      const [a, b] = [p.create([1]), p.create([2])];
      return p.flatten(beside(a, b), beside(b, a));
    };
    expect(planOf(build).stages.map(({ node }) => node.name)).toEqual(["create", "create2", "awaitSides"]);
    expect(await valuesOf(build)).toEqual(["1 sees 2", "2 sees 1"]);
  });
});

describe("beside event-driven rows", () => {
  const pairsIn = (rows: PCollection<string>) => rows.map((line) => line.split("=") as [string, string]);
  const named = (p: Root, names: ReturnType<typeof pairsIn>, options = {}) =>
    p
      .read(watchFiles("gs://in/rows/*", lines()))
      .map((id, { sides }) => sides.names.get(id) ?? "nobody", { sides: { names: names.asMap(options) } });

  test("a lookup is refreshed without a redeploy, and stays as it was if that fails", async () => {
    const w = world();
    const take = keptIn(w);
    w.objects.put("gs://in/names", "1=old");
    const deployed = w.deploy(
      pipeline("named", (p) =>
        keep(named(p, pairsIn(p.read(fromFiles("gs://in/names", lines()))), { refresh: "10m" })),
      ),
    );
    const lookUp = async (file: string) => (await deployed.land(`gs://in/rows/${file}`, "1"), valuesIn(await take()));
    expect(await lookUp("a")).toEqual(["old"]);
    w.objects.put("gs://in/names", "1=new");
    expect(await lookUp("b")).toEqual(["old"]);
    await deployed.pass(600_000);
    expect(await lookUp("c")).toEqual(["new"]);
    await w.objects.delete("gs://in/names");
    await deployed.pass(600_000);
    expect(await lookUp("d")).toEqual(["new"]);
  });

  test("a lookup outlasts a redeploy that does not change how it is made", async () => {
    const w = world();
    w.objects.put("gs://in/names", "1=old");
    const lookup = (p: Root) => named(p, pairsIn(p.read(fromFiles("gs://in/names", lines()))));
    await w.deploy(pipeline("named", (p) => keep(lookup(p)))).pass(0);
    await w.objects.delete("gs://in/names");
    const next = w.deploy(pipeline("named", (p) => keep(lookup(p).map((name) => name.toUpperCase()))));
    await next.land("gs://in/rows/a", "1");
    expect(valuesIn(await keptIn(w)())).toEqual(["OLD"]);
  });

  test("a changed file takes the place of its earlier version, and a later file wins a key", async () => {
    const w = world();
    const take = keptIn(w);
    const deployed = w.deploy(
      pipeline("named", (p) =>
        keep(named(p, pairsIn(p.read(watchFiles("gs://in/names/*", lines(), { onChange: "append" }))))),
      ),
    );
    const land = async (name: string, text: string) => {
      w.clock.advance(1000);
      await deployed.land(`gs://in/${name}`, text);
      return valuesIn(await take());
    };
    expect(await land("rows/a", "1\n2")).toEqual([]);
    expect(await land("names/x", "1=one\n2=two")).toEqual(["one", "two"]);
    await land("names/x", "1=uno");
    expect(await land("rows/b", "1\n2")).toEqual(["nobody", "uno"]);
    await land("names/y", "1=eins");
    expect(await land("rows/c", "1")).toEqual(["eins"]);
    await land("names/y", "");
    expect(await land("rows/d", "1")).toEqual(["uno"]);
    expect(await workIds(w, "as-map")).toHaveLength(2);
  });

  test("a singleton is its latest pane, and the earlier ones are deleted", async () => {
    const stream = streaming<number, number>((input, other) => {
      const total = other()
        .windowInto(globalWindow(), { trigger: repeatedly(afterCount(1)), accumulation: "accumulating" })
        .combineGloballyAsSingleton(combiners.sum);
      return input.map((_, { sides }) => sides.total, { sides: { total } });
    });
    for (const n of [1, 2, 3]) await stream.other.send([n]);
    stream.w.clock.advance(1);
    await stream.other.send([4]);
    expect(valuesIn(await stream.send([0]))).toEqual([10]);
    expect(await workIds(stream.w, "as-singleton")).toHaveLength(1);
  });

  test("rows wait for their window of a side input, which is deleted once only late rows could read it", async () => {
    const windowed = (input: PCollection<number>) => input.withTimestamps((n) => n).windowInto(fixedWindows(10));
    const stream = streaming<number, string>((input, other) => beside(windowed(input), windowed(other())));
    expect(await stream.send([1, 11])).toEqual([]);
    for (const n of [2, 12, 22]) await stream.other.send([n]).then(() => stream.wait(1));
    expect(valuesIn(await stream.other.watermark(10))).toEqual(["1 sees 2"]);
    await stream.watermark(20);
    expect(valuesIn(await stream.other.watermark(40))).toEqual(["11 sees 12"]);

    await stream.other.send([32]);
    expect(valuesIn(await stream.send([21]))).toEqual(["21 sees 22"]);
    expect(await workIds(stream.w, "as-array")).toHaveLength(2);
    expect(await stream.send([3])).toEqual([]);
    expect(await stream.w.deadLetters()).toMatchObject([{ reason: expect.stringContaining("has expired") }]);
  });

  test("files that feed only a side input still move its watermark", async () => {
    const w = world();
    const deployed = w.deploy(
      pipeline("same", (p) =>
        p
          .read(watchFiles("gs://in/*", lines(), { watermarkDelay: 0 }))
          .map(Number)
          .withTimestamps((n) => n)
          .windowInto(fixedWindows(10))
          .apply((all) => keep(beside(all, all))),
      ),
    );
    await deployed.land("gs://in/a", "1\n2\n11");
    expect(valuesIn(await keptIn(w)())).toEqual(["1 sees 1,2", "2 sees 1,2"]);
  });
});
