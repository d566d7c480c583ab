import { SECOND_MS } from "../../core/base/time.ts";
import type { Plan } from "../../core/plan/plan.ts";
import type { Clock } from "../../core/ports/index.ts";
import { ServiceError } from "../../core/ports/service-error.ts";
import type { Runtime } from "../../core/runtime/runtime.ts";
import type { CallFault } from "./faults.ts";
import { interceptedPorts, isChange, type PortCall } from "./ports.ts";
import { Process } from "./scheduler.ts";
import type { Simulation } from "./simulation.ts";

export type Ending = { type: "done" } | { type: "crashed" } | { type: "threw"; error: unknown };

interface Running {
  process: Process;
  isSpared: boolean;
  /** Cleared once it has been called. */
  onEnd: ((ending: Ending) => void) | undefined;
}

/** One instance of a function: its own copy of the graph, its own clock, and one invocation at a time. */
export class Instance {
  readonly #runtime: Runtime;
  readonly #simulation: Simulation;
  readonly #name: string;
  #running!: Running;

  constructor(simulation: Simulation, name: string, plan: Plan) {
    const { project, random, faults, scheduler } = simulation;
    this.#simulation = simulation;
    this.#name = name;
    const skewMs = random.between(-faults.skewMs, faults.skewMs);
    const clock: Clock = {
      now: () => project.clock.now() + skewMs,
      nonce: () => random.nonce(),
      sleep: (durationMs) =>
        this.#wait((answer) => scheduler.after(durationMs, () => answer({ status: "fulfilled", value: undefined }))),
    };
    const ports = interceptedPorts(simulation.services, (call) => this.#call(call));
    this.#runtime = { ...ports, clock, plan, settings: project.settings, log: (entry) => project.logs.push(entry) };
  }

  /** Resolves once `body` is waiting for its first call. If it `isSpared`, its calls take time but meet no fault. */
  async start(body: (runtime: Runtime) => Promise<unknown>, isSpared: boolean, onEnd: Running["onEnd"]): Promise<void> {
    const running = (this.#running = { process: new Process(), isSpared, onEnd });
    await running.process.start(() => body(this.#runtime));
    reportEnd(running);
  }

  #wait<T>(schedule: (answer: (result: PromiseSettledResult<T>) => Promise<void>) => void): Promise<T> {
    const running = this.#running;
    return running.process.wait<T>((answer) => schedule((result) => answer(result).then(() => reportEnd(running))));
  }

  #call<T>(call: PortCall<T>): Promise<T> {
    const simulation = this.#simulation;
    const { random, faults, scheduler, project } = simulation;
    const running = this.#running;
    const isPoison = call.name === "objects.read" && simulation.poison.has(call.args[0] as string);
    const drawn = running.isSpared ? undefined : faults.forCall(isChange(call));
    const fault: CallFault | undefined = isPoison ? "crash-after" : drawn;
    const { timeoutMs } = project.settings;
    const delayMs = (stall: CallFault): number =>
      random.between(1, faults.latencyMs) +
      (fault === stall ? random.between(timeoutMs, 3 * timeoutMs) : 0) +
      (fault === "slow" ? Math.round(timeoutMs / 3) : 0);
    const perform = async (): Promise<PromiseSettledResult<T>> => {
      await simulation.beforeCall(call);
      const [result] = await Promise.allSettled([call.perform()]);
      if (result.status === "rejected" && !(result.reason instanceof ServiceError)) throw result.reason;
      simulation.record(this.#name, call, result, fault);
      return result;
    };

    return this.#wait<T>((answer) =>
      scheduler.after(delayMs("stall-before"), async () => {
        const isLost = fault === "fail-before" || fault === "crash-before" || fault === "fail-then-land";
        let result = isLost ? undefined : await perform();
        if (fault === "repeat") result = await perform();
        if (fault === "fail-then-land") scheduler.after(random.between(1, 30 * SECOND_MS), perform);
        if (fault === "crash-before" || fault === "crash-after") {
          running.process.isDead = true;
          return reportEnd(running);
        }
        if (!result || fault === "fail-after")
          result = { status: "rejected", reason: new ServiceError("transient", `${call.name} failed (${fault}).`) };
        scheduler.after(delayMs("stall-after"), () => answer(result));
      }),
    );
  }
}

function reportEnd(running: Running): void {
  const { process, onEnd } = running;
  const { isDead, outcome } = process;
  if (!onEnd || !(isDead || outcome)) return;
  running.onEnd = undefined;
  onEnd(
    !outcome ? { type: "crashed" } : "error" in outcome ? { type: "threw", error: outcome.error } : { type: "done" },
  );
}
