import { resolve } from "node:path";
import { readAwaiting } from "../../core/io/files/awaiting.ts";
import { watchedSources } from "../../core/io/files/watch-files.ts";
import type { Pipeline } from "../../core/model/pipeline.ts";
import type { Warehouse } from "../../core/ports/warehouse.ts";
import { hasOpenWindows } from "../../core/operations/status/work.ts";
import type { LogEntry, Runtime } from "../../core/runtime/runtime.ts";
import { type Host, type RunResult, runToEnd } from "../../functions/host/drive.ts";
import { compilePipeline } from "../host/compile-pipeline.ts";
import { LocalFolder } from "../host/local-folder.ts";
import { importPipeline, type Program } from "../host/program.ts";
import { threadedHost } from "../host/threaded-host.ts";
import { WorkerPool } from "../host/worker-pool.ts";
import { interruptible } from "../terminal/interrupt.ts";
import type { ParamOptions, PlaceOptions } from "../options.ts";
import { reserveStandardOutput, say } from "../terminal/output.ts";
import { withProgress } from "../terminal/progress.ts";
import { summarize, type SummaryOptions } from "../terminal/summary.ts";

export interface RunOptions extends PlaceOptions {
  workers: number;
  json?: boolean;
  maxBadRows?: number;
}

export interface ProgramRun extends Pick<SummaryOptions, "extra" | "isQuietWhenIdle"> {
  /** Gives the program, once this command has the folder to itself. */
  prepare(place: { folder: LocalFolder; warehouse: Warehouse }): Promise<Program>;
  /** What to do after Ctrl-C. By default, run the same command again. */
  howToResume?: string;
  /** Threads that are booting already. */
  pool?: WorkerPool;
  /** What to do with the functions. By default, run the pipeline to its end. */
  drive?(host: Host, pipeline: Pipeline): Promise<RunResult>;
}

export async function run(file: string, options: RunOptions & ParamOptions, pool?: WorkerPool): Promise<number> {
  if (options.project !== undefined) return (await import("./cloud-run.ts")).runInCloud(file, options);
  return runProgram(options, { pool, prepare: ({ folder }) => programOf(file, options, folder) });
}

export async function programOf(file: string, { param }: ParamOptions, folder: LocalFolder): Promise<Program> {
  return { url: (await compilePipeline(file, folder.compiledFolder)).url, params: param, file: resolve(file) };
}

/** Runs a program on the local folder, with progress, Ctrl-C, the summary and `--json`. Gives the exit status. */
export async function runProgram(options: RunOptions, job: ProgramRun): Promise<number> {
  const startedAt = performance.now();
  if (options.json) reserveStandardOutput();
  const pool = job.pool ?? new WorkerPool(options.workers);
  const folder = new LocalFolder(options.dir);
  let stopQueue = (): void => {};
  const work = async (): Promise<RunResult & { notes: string[] }> => {
    const warehouse = await folder.own(() => say(`Waiting for another command that is using ${options.dir}…`));
    const program = await job.prepare({ folder, warehouse });
    const pipeline = await importPipeline(program);
    const host = threadedHost({
      folder,
      warehouse,
      pool,
      program,
      plan: pipeline.plan(program.params),
      log: warnOnce(),
      isBrief: true,
    });
    stopQueue = () => host.queue.clear();
    const maxBadRows = options.maxBadRows ?? pipeline.options.maxBadRows;
    const result = await withProgress(
      host.runtime,
      () => job.drive?.(host, pipeline) ?? runToEnd(host, { maxBadRows }),
    );
    return {
      ...result,
      notes: await whatWaits(host.runtime, folder, !job.drive && !result.counts.filesRead && !result.counts.filesHeld),
    };
  };
  try {
    const { howToResume = "run the same command again to resume" } = job;
    const result = await interruptible(work(), `Stopped. Nothing is lost: ${howToResume}.`);
    return await summarize(result, {
      json: options.json,
      elapsedMs: performance.now() - startedAt,
      notes: result.notes,
      extra: job.extra,
      isQuietWhenIdle: job.isQuietWhenIdle,
    });
  } finally {
    stopQueue();
    await Promise.all([pool.close(), folder.close()]);
  }
}

/** What an event-driven pipeline is still waiting for, so that a run which wrote little says why. */
async function whatWaits(runtime: Runtime, folder: LocalFolder, hasReadNothing: boolean): Promise<string[]> {
  if (!runtime.plan.isLive) return [];
  const notes: string[] = [];
  const [early] = await readAwaiting(runtime.documents, 1);
  if (early) notes.push(`Files wait for a marker, such as ${early.marker}. "weirflow status" lists them.`);
  else if (hasReadNothing) {
    for (const { glob } of watchedSources(runtime.plan))
      notes.push(`No new file is in ${folder.objects.pathOf(glob.text)}`);
  }
  if (await hasOpenWindows(runtime)) {
    notes.push(
      'Some windows are still open. A later "weirflow run" or "weirflow dev" writes them, once watermarkDelay has passed their end.',
    );
  }
  return notes;
}

/** The summary has these, with their details. */
const SUMMARIZED = ["run-failed", "parked", "dead-letters", "held"];

function warnOnce(): (entry: LogEntry) => void {
  const said = new Set<string>();
  return ({ severity, event, message, file }) => {
    const line = file === undefined ? message : `${file}: ${message}`;
    if (severity === "DEBUG" || severity === "INFO" || SUMMARIZED.includes(event) || said.has(line)) return;
    said.add(line);
    say(line);
  };
}
