import { inspect } from "node:util";
import {
  type Context,
  lines,
  offsetRangeTracker,
  type PCollection,
  pipeline,
  type Root,
  type Source,
  toFiles,
} from "weirflow";
import { decodeValue, encodeValue } from "../../core/base/codec.ts";
import { START_OF_TIME } from "../../core/base/time.ts";
import { LIVE } from "../../core/plan/plan.ts";
import { listObjects, readBytes } from "../../core/ports/objects.ts";
import { settle } from "../../functions/host/drive.ts";
import { commitAdmission } from "../../functions/ingest/index.ts";
import { all, world } from "./world.ts";

type World = ReturnType<typeof world>;
export type Seen<T> = { value: T } & Pick<Context, "timestamp" | "window" | "pane">;

const spelt = (value: unknown) =>
  inspect(value, { depth: null, sorted: true, maxArrayLength: null, breakLength: Infinity, compact: true });

/** In an order that depends only on the values. */
export const sorted = <T>(values: Iterable<T>) =>
  Array.from(values, (value) => [spelt(value), value] as const)
    .sort(([a], [b]) => a.localeCompare(b, "en", { numeric: true }) || (a < b ? -1 : Number(a > b)))
    .map(([, value]) => value);

/** Writes a collection through a real sink, so that only committed elements are seen. */
export function keep(collection: PCollection<unknown>, folder = "kept") {
  collection
    .map((value, { timestamp, window, pane }) => encodeValue({ value, timestamp, window, pane }), { name: folder })
    .write(toFiles(`gs://out/${folder}/`, lines()));
}

/** Gives a function that takes what has been kept since it was last called. */
export function keptIn<T>(w: World, folder = "kept") {
  const known = new Set<string>();
  return async () => {
    const fresh = (await all(listObjects(w.objects, `gs://out/${folder}/`))).filter(({ uri }) => !known.has(uri));
    for (const { uri } of fresh) known.add(uri);
    const texts = await Promise.all(fresh.map(async ({ uri }) => String(await readBytes(w.objects, uri))));
    return texts.flatMap((text) =>
      text
        .split("\n")
        .filter(Boolean)
        .map(decodeValue<Seen<T>>),
    );
  };
}

export const valuesIn = <T>(seen: Seen<T>[]) => sorted(seen.map(({ value }) => value));

/** Runs a bounded pipeline, and throws its error if it fails. */
export async function elementsOf<T>(build: (p: Root) => PCollection<T>, w = world()) {
  const { error } = await w.run(pipeline("test", (p) => keep(build(p))));
  if (error) throw new Error(error);
  return keptIn<T>(w)();
}

export const valuesOf = async <T>(build: (p: Root) => PCollection<T>, w = world()) =>
  valuesIn(await elementsOf(build, w));

export const planOf = (build: (p: Root) => unknown) => pipeline("test", build).plan();

/** Numbers that are their own event times. */
export const timed = (p: Root, times: number[]) => p.create(times).withTimestamps((time) => time);

export const range = (length: number) => Array.from({ length }, (_, i) => i);

/** An unbounded source whose bundles and watermark a test controls. */
function manualSource<T>(name = "manual") {
  const source: Source<T, T[]> & { at: number } = {
    name,
    label: name,
    bounded: false,
    fingerprint: name,
    at: START_OF_TIME,
    watermark: async () => source.at,
    enumerate: async () => ({ seeds: [] }),
    reader: {
      initialRestriction: (bundle) => ({ start: 0, end: bundle.length }),
      createTracker: offsetRangeTracker,
      async process(bundle, process) {
        await process.tryClaim(bundle.length);
        for (const value of bundle) process.emit(value);
      },
    },
  };
  return source;
}

/** An event-driven pipeline over `manualSource`s. Each action gives the elements that it caused. */
export function streaming<In, Out>(
  build: (input: PCollection<In>, other: () => PCollection<In>) => PCollection<Out>,
  w = world(),
) {
  const sources = [manualSource<In>(), manualSource<In>("other")];
  const deployed = w.deploy(pipeline("test", (p) => keep(build(p.read(sources[0]), () => p.read(sources[1])))));
  const take = keptIn<Out>(w);
  const settled = async () => (await settle(deployed, 0), take());
  const controls = (source: (typeof sources)[0]) => ({
    async send(bundle: In[]) {
      const { runtime } = deployed;
      const lane = runtime.plan.sources.find(({ node }) => node.source === source)!;
      const seeds = [{ element: bundle, landedAt: w.clock.now() }];
      await commitAdmission({ runtime, scope: LIVE, lane }, async () => ({ seeds }));
      return settled();
    },
    watermark: (time: number) => ((source.at = time), settled()),
  });
  return {
    w,
    deployed,
    ...controls(sources[0]),
    other: controls(sources[1]),
    wait: (durationMs: number) => (w.clock.advance(durationMs), settled()),
  };
}

/** Groups numbers that are their own event times, under one key. */
export const groupedBy = (windowed: (input: PCollection<number>) => PCollection<number>, w?: World) =>
  streaming<number, number[]>(
    (input) =>
      windowed(input.withTimestamps((time) => time))
        .keyBy(() => "key")
        .groupByKey()
        .map(([, values]) => [...values].sort((a, b) => a - b)),
    w,
  );

/** Makes each look at the clock take a while, so that tasks run short of time and hand over to others. */
export function hurried(settings: Parameters<typeof world>[0] = {}) {
  const w = world({ ...settings, timeoutMs: 1 });
  const now = w.clock.now.bind(w.clock);
  w.clock.now = () => (w.clock.advance(1), now());
  return w;
}

export const workIds = async (w: World, part: string) =>
  (await w.documents.list({ collection: "work", by: "id", prefix: "", limit: 10_000 }))
    .map(({ id }) => id)
    .filter((id) => id.includes(part));
