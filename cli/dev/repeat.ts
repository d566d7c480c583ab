import { setTimeout as sleep } from "node:timers/promises";
import { describeError } from "../terminal/errors.ts";
import { say } from "../terminal/output.ts";

/** Runs `step` again and again until `signal` aborts. A failure is told once, however often it recurs. */
export function repeat(pauseMs: number | (() => number), signal: AbortSignal, step: () => Promise<void>): void {
  const loop = async (): Promise<void> => {
    for (let lastProblem = ""; !signal.aborted; await sleep(typeof pauseMs === "number" ? pauseMs : pauseMs())) {
      const problem = await step().then(() => "", describeError);
      if (problem && problem !== lastProblem && !signal.aborted) say(problem);
      lastProblem = problem;
    }
  };
  void loop();
}
