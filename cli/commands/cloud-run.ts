import type { Pipeline } from "../../core/model/pipeline.ts";
import type { Runtime } from "../../core/runtime/runtime.ts";
import type { RunResult } from "../../functions/host/drive.ts";
import { openDeployment, runOnDeployment } from "../cloud/index.ts";
import { interruptible } from "../terminal/interrupt.ts";
import type { ParamOptions } from "../options.ts";
import { withProgress } from "../terminal/progress.ts";
import { loadPipeline } from "../host/load-pipeline.ts";
import type { RunOptions } from "./run.ts";
import { summarize, type SummaryOptions } from "../terminal/summary.ts";

export async function withDeployed<T>(
  file: string,
  { project, environment, param }: RunOptions & ParamOptions,
  use: (runtime: Runtime, pipeline: Pipeline) => Promise<T>,
): Promise<T> {
  const pipeline = await loadPipeline(file);
  const deployment = await openDeployment({ project: project!, pipelineName: pipeline.name, environment });
  try {
    return await use(deployment.runtimeFor(pipeline, param), pipeline);
  } finally {
    await deployment.close();
  }
}

/** Watches work that functions elsewhere are doing, with progress and a summary. Gives the exit status. */
export async function followRun(
  runtime: Runtime,
  options: Omit<SummaryOptions, "elapsedMs">,
  follow: (signal: AbortSignal) => Promise<RunResult | undefined>,
): Promise<number> {
  const startedAt = performance.now();
  const watching = new AbortController();
  try {
    const advice = 'Stopped watching. The functions go on, and "weirflow status" shows how far they are.';
    const result = await interruptible(
      withProgress(runtime, () => follow(watching.signal)),
      advice,
    );
    return await summarize(result!, { ...options, elapsedMs: performance.now() - startedAt });
  } finally {
    watching.abort();
  }
}

export function runInCloud(file: string, options: RunOptions & ParamOptions): Promise<number> {
  return withDeployed(file, options, (runtime, pipeline) => {
    const maxBadRows = options.maxBadRows ?? pipeline.options.maxBadRows;
    return followRun(runtime, options, (signal) => runOnDeployment(runtime, { maxBadRows, signal }));
  });
}
