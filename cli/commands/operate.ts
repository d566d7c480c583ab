import { resolve } from "node:path";
import { WeirflowError } from "../../core/base/errors.ts";
import { SECOND_MS } from "../../core/base/time.ts";
import { LIVE } from "../../core/plan/plan.ts";
import { systemClock } from "../../core/ports/index.ts";
import { readMode } from "../../core/runtime/progress/mode.ts";
import { listParked } from "../../core/runtime/protocol/parked.ts";
import { readRun } from "../../core/runtime/protocol/run-records.ts";
import { countsSince, readTallies } from "../../core/runtime/protocol/tallies.ts";
import type { Runtime } from "../../core/runtime/runtime.ts";
import { recover, type RunResult, settle } from "../../functions/host/drive.ts";
import { followDeployment } from "../cloud/index.ts";
import { isSameCode } from "../host/compile-pipeline.ts";
import type { LocalFolder } from "../host/local-folder.ts";
import { importPipeline, type Program } from "../host/program.ts";
import type { ParamOptions } from "../options.ts";
import { reserveStandardOutput, say } from "../terminal/output.ts";
import { followRun, withDeployed } from "./cloud-run.ts";
import { withFolder } from "./place.ts";
import { programOf, type RunOptions, runProgram } from "./run.ts";

export type OperateOptions = RunOptions & ParamOptions;

/** A change to a pipeline's state, which its functions then see through. */
export interface Operation {
  /** Gives whether there is anything to wait for. */
  start(runtime: Runtime): Promise<boolean>;
  /** Waits for functions that run elsewhere. By default, until they have nothing under way. */
  follow?(runtime: Runtime, signal: AbortSignal): Promise<unknown>;
  /** What to do after Ctrl-C, where repeating the command would repeat the change. */
  howToResume?: string;
  /** More for `--json` to print. */
  extra?: object;
}

const LOCAL_HORIZON_MS = 30 * SECOND_MS;
/** `dev` takes a moment to notice that the file has changed. */
const RELOAD_PATIENCE_MS = 10 * SECOND_MS;

/** Carries an operation out wherever the functions are: in the cloud, under `dev`, or else in this process. */
export async function operate(
  pipeline: string | Program,
  options: OperateOptions,
  operation: Operation,
): Promise<number> {
  reserveStandardOutput();
  const reporting = { json: options.json, extra: operation.extra, isQuietWhenIdle: true };
  const elsewhere = (runtime: Runtime, check = async (): Promise<unknown> => undefined): Promise<number> =>
    followRun(runtime, reporting, (signal) =>
      carryOut(runtime, operation, async () => {
        const following = operation.follow?.(runtime, signal) ?? followDeployment(runtime, { signal });
        while (!(await Promise.race([following.then(() => true), systemClock.sleep(SECOND_MS)]))) await check();
      }),
    );
  if (options.project !== undefined) return withDeployed(pipeline as string, options, (runtime) => elsewhere(runtime));

  let program: Program;
  const status = await withFolder(options, async (folder) => {
    program = typeof pipeline === "string" ? await asLastRun(pipeline, options, folder) : pipeline;
    const runtime = await runtimeUnderDev(folder, program);
    return runtime && elsewhere(runtime, () => stillServed(folder));
  });
  return (
    status ??
    runProgram(options, {
      ...reporting,
      howToResume: operation.howToResume,
      prepare: async () => program,
      drive: (host) =>
        carryOut(host.runtime, operation, async () => {
          // What the operation has started ends first: `recover` takes every lease for a dead one.
          await host.idle();
          await recover(host.runtime);
          await settle(host, host.runtime.plan.isLive ? LOCAL_HORIZON_MS : Infinity);
        }),
    })
  );
}

/** Params that are not given are those that the pipeline last ran with here. */
async function asLastRun(file: string, options: OperateOptions, folder: LocalFolder): Promise<Program> {
  const program = await programOf(file, options, folder);
  const last = folder.lastProgram((await importPipeline(program)).name);
  return last?.file === resolve(file) ? { ...program, params: { ...last.params, ...program.params } } : program;
}

async function runtimeUnderDev(folder: LocalFolder, program: Program): Promise<Runtime | undefined> {
  const plan = (await importPipeline(program)).plan(program.params);
  for (const deadline = systemClock.now() + RELOAD_PATIENCE_MS; ; await systemClock.sleep(SECOND_MS / 5)) {
    const functions = await folder.ownersFunctions();
    const served = await functions?.describe().catch(() => undefined);
    if (!functions || served?.settings.namespace !== plan.name) return undefined;
    const isOverdue = systemClock.now() > deadline;
    // The same code compiles to other text from another working directory.
    if (served.signature === plan.signature && (isOverdue || isSameCode(served.url, program.url))) {
      const ports = {
        objects: folder.objects,
        documents: folder.documents(plan.name),
        warehouse: await folder.attach(),
      };
      return { ...ports, messages: functions, clock: systemClock, plan, settings: served.settings, log: () => {} };
    }
    if (isOverdue)
      throw new WeirflowError(
        "failed",
        `"weirflow dev" is serving "${plan.name}" with other steps or params. Stop it, or give the same.`,
      );
  }
}

async function stillServed(folder: LocalFolder): Promise<void> {
  if (!(await folder.ownersFunctions()))
    throw new WeirflowError(
      "failed",
      '"weirflow dev" has ended. Start it again, or let "weirflow run" finish the work.',
    );
}

async function carryOut(runtime: Runtime, operation: Operation, seeThrough: () => Promise<void>): Promise<RunResult> {
  const { documents, plan } = runtime;
  const before = await readTallies(documents, LIVE);
  if (!(await operation.start(runtime))) return { counts: {}, parked: [], held: [] };
  if (plan.isLive && (await readMode(runtime)) === "paused")
    say('The pipeline is paused, so this waits for "weirflow resume".');
  else await seeThrough();

  const parked = await listParked(runtime);
  if (!plan.isLive) {
    const { counts = {}, error } = (await readRun(documents)).value ?? {};
    return { counts, error, parked, held: [] };
  }
  return { counts: countsSince(before, await readTallies(documents, LIVE)), parked, held: [] };
}
