// The commands that steer an event-driven pipeline.
import { WeirflowError } from "../../core/base/errors.ts";
import { SECOND_MS } from "../../core/base/time.ts";
import { releaseFile, reloadFile } from "../../core/io/files/file-commands.ts";
import { isDrained, type Mode, setMode } from "../../core/runtime/progress/mode.ts";
import type { Runtime } from "../../core/runtime/runtime.ts";
import { say } from "../terminal/output.ts";
import { operate, type OperateOptions, type Operation } from "./operate.ts";

function onLive(change: (runtime: Runtime) => Promise<void>, waits = true): Operation {
  return {
    howToResume: '"weirflow status" shows what was begun, and "weirflow run" finishes it',
    async start(runtime) {
      if (!runtime.plan.isLive)
        throw new WeirflowError(
          "usage",
          `"${runtime.plan.name}" is bounded, and works only while "weirflow run" does. This command is for event-driven pipelines.`,
        );
      await change(runtime);
      return waits;
    },
  };
}

export function reload(
  pipeline: string,
  file: string,
  options: OperateOptions & { append?: boolean },
): Promise<number> {
  return operate(
    pipeline,
    options,
    onLive((runtime) => reloadFile(runtime, file, options)),
  );
}

export function release(pipeline: string, file: string, options: OperateOptions): Promise<number> {
  return operate(
    pipeline,
    options,
    onLive((runtime) => releaseFile(runtime, file)),
  );
}

const switchTo = (mode: Mode, message: string) => async (runtime: Runtime) => {
  await setMode(runtime, mode);
  say(message);
};

export function pause(pipeline: string, options: OperateOptions): Promise<number> {
  const message = 'Paused. Files that land are recorded, and wait for "weirflow resume".';
  return operate(pipeline, options, onLive(switchTo("paused", message), false));
}

export function drain(pipeline: string, options: OperateOptions): Promise<number> {
  return operate(pipeline, options, {
    ...onLive(switchTo("draining", 'Draining. Files that land from now on wait for "weirflow resume".')),
    async follow(runtime, signal) {
      while (!signal.aborted && !(await isDrained(runtime))) await runtime.clock.sleep(SECOND_MS);
    },
  });
}

export function resume(pipeline: string, options: OperateOptions): Promise<number> {
  return operate(pipeline, options, onLive(switchTo("running", "Resumed."), options.project === undefined));
}
