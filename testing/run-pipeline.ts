import { messageOf, preview, WeirflowError } from "../core/base/errors.ts";
import { type Duration, toMilliseconds } from "../core/base/time.ts";
import { toUri } from "../core/io/files/glob.ts";
import type { PCollection } from "../core/model/collection.ts";
import { known } from "../core/model/option-names.ts";
import { type Params, type Pipeline, pipeline as definePipeline, type Root } from "../core/model/pipeline.ts";
import { LIVE, type Plan } from "../core/plan/plan.ts";
import { catchUp, startRun } from "../core/runtime/progress/runs.ts";
import { listParked } from "../core/runtime/protocol/parked.ts";
import { readRun } from "../core/runtime/protocol/run-records.ts";
import { type Counts, readTallies } from "../core/runtime/protocol/tallies.ts";
import type { Source } from "../core/runtime/source.ts";
import { type CollectedElement, collectInto, instrument } from "./instrument.ts";
import { MemoryProject, type TableContents } from "./memory-project.ts";
import { compareResults, type PipelineResult, readResult } from "./result.ts";
import { Simulation, Violation } from "./simulation/simulation.ts";
import { type StreamPlayer, TestStream } from "./test-stream.ts";

/** What a test gives a pipeline, and what it asks of the run. Whatever is left out is empty. */
export interface TestOptions {
  /** The values that `--param` would give. */
  params?: Params;
  /** The files that are there when the run starts, by `gs://` URI or path. Nothing is read from the disk. */
  files?: Record<string, string | Uint8Array>;
  /** The tables that are there when the run starts, by table spec. */
  tables?: Record<string, TableContents>;
  /** Test streams to play in place of event-driven sources, by the sources' names. */
  streams?: Record<string, Source>;
  /** The names of steps whose output the result is to hold. */
  collect?: string[];
  /** How far the clock moves on after an event-driven pipeline's files, so that their windows close. Default 400 days. */
  thenWait?: Duration;
  /** Runs it again under the fault simulation, with this many seeds or with these. Default 0. */
  simulate?: number | number[];
  /** Judges every run by throwing. By default, a simulated run must give what the calm one gave. */
  check?: (result: PipelineResult) => unknown;
}

/**
 * Runs a pipeline to its end in memory, on the handlers that are deployed. It rejects if a bounded run fails, if work is
 * parked, or if a simulated run breaks a promise.
 */
export async function runPipeline(pipeline: Pipeline, options: TestOptions = {}): Promise<PipelineResult> {
  const { collect = [], streams = {} } = known("runPipeline", options);
  return runInstrumented(instrument(pipeline, collect, streams), options);
}

/** The elements of the collection that `build` gives, each with its timestamp, window and pane. */
export async function elementsOf<T>(
  build: (p: Root, params: Params) => PCollection<T>,
  options: Omit<TestOptions, "collect" | "streams"> = {},
): Promise<CollectedElement<T>[]> {
  known("elementsOf", options);
  const pipeline = definePipeline("test", (p, params) => collectInto(build(p, params), "result"));
  return (await runInstrumented(pipeline, { ...options, collect: ["result"] })).elements<T>("result");
}

/** The values of the collection that `build` gives, in no particular order. */
export async function valuesOf<T>(...given: Parameters<typeof elementsOf<T>>): Promise<T[]> {
  return (await elementsOf(...given)).map(({ value }) => value);
}

async function runInstrumented(pipeline: Pipeline, options: TestOptions): Promise<PipelineResult> {
  const { simulate = 0, check, collect = [] } = options;
  if (!Array.isArray(simulate) && !(Number.isInteger(simulate) && simulate >= 0))
    throw new WeirflowError("usage", `simulate: ${preview(simulate)} is not a number of seeds, or a list of seeds.`);
  const project = new MemoryProject();
  const calm = await within(project, options, () => runCalmly(project, pipeline, options));
  await check?.(calm);
  for (const seed of Array.isArray(simulate) ? simulate : Array.from({ length: simulate }, (_, i) => i + 1)) {
    // A rejected job sets rows aside until someone replays them, and so gives another result by design.
    const simulation = new Simulation({ seed, without: ["job-rejected"] });
    try {
      const result = await within(simulation.project, options, () => runSimulated(simulation, pipeline, options));
      const difference = check ? void (await check(result)) : compareResults(calm, result, collect);
      if (difference) throw new Violation(`The result is not that of a calm run. ${difference}`);
    } catch (cause) {
      const message = `Under faults, seed ${seed} failed. Repeat it with { simulate: [${seed}] }.\n${messageOf(cause)}`;
      throw new WeirflowError("failed", message, { cause });
    }
  }
  return calm;
}

/** Sets the project up, runs, and reads back what is there. */
async function within(
  project: MemoryProject,
  options: TestOptions,
  run: () => Promise<Counts>,
): Promise<PipelineResult> {
  const { files = {}, tables = {}, collect = [] } = options;
  try {
    const uris = Object.entries(files).map(([uri, content]) => project.objects.put(toUri(uri, "files"), content).uri);
    for (const [spec, contents] of Object.entries(tables)) await project.createTable(spec, contents);
    return await readResult(project, await run(), { uris, collect });
  } finally {
    await project.close();
  }
}

async function runCalmly(project: MemoryProject, pipeline: Pipeline, options: TestOptions): Promise<Counts> {
  const { run, pass, runtime } = project.deploy(pipeline, options.params);
  const { counts, error } = await run();
  if (error !== undefined) throw new WeirflowError("failed", error);
  if (!runtime.plan.isLive) return counts;
  await playStreams(runtime.plan, options, { pass, command: (body) => body(runtime).then(() => pass(0)) });
  const [parked] = await listParked(runtime);
  if (parked) throw new WeirflowError("failed", `Work was parked: ${parked.envelope.error}`);
  return readTallies(project.documents, LIVE);
}

async function runSimulated(simulation: Simulation, pipeline: Pipeline, options: TestOptions): Promise<Counts> {
  await simulation.deploy(pipeline, options.params);
  const { plan } = simulation.functions;
  const { documents, clock } = simulation.project;
  if (!plan.isLive) {
    await simulation.command((runtime) => startRun(runtime, pipeline.options));
    await simulation.finish();
    const { counts = {}, error } = (await readRun(documents)).value!;
    if (error !== undefined) throw new Violation(`The run failed: ${error}`);
    return counts;
  }
  await catchUp({ ...simulation.ports, clock, plan, settings: simulation.project.settings, log() {} });
  const settled = (): Promise<void> => simulation.settle();
  await settled();
  await playStreams(plan, options, {
    command: (body) => simulation.command(body).then(settled),
    pass: (durationMs) => simulation.skip(durationMs).then(settled),
  });
  await simulation.finish();
  return readTallies(documents, LIVE);
}

/** Plays each test stream in turn. Other sources' watermarks follow the clock, so for them it then moves on. */
async function playStreams(plan: Plan, { thenWait }: TestOptions, player: StreamPlayer): Promise<void> {
  let followsClock = false;
  for (const { key, node } of plan.sources) {
    if (node.source instanceof TestStream) await node.source.play(key, player);
    else followsClock ||= !node.traits.bounded;
  }
  await player.pass(toMilliseconds(thenWait ?? (followsClock ? "400d" : 0), "thenWait"));
}
