import { messageOf } from "../../core/base/errors.ts";
import { DAY_MS, END_OF_TIME, HOUR_MS, MINUTE_MS } from "../../core/base/time.ts";
import type { Params, Pipeline } from "../../core/model/pipeline.ts";
import { INGEST_FUNCTION } from "../../core/plan/plan.ts";
import type { Write } from "../../core/ports/documents.ts";
import type { Ports } from "../../core/ports/index.ts";
import { Quotas } from "../../core/ports/local/warehouse/quotas.ts";
import type { StoredObject } from "../../core/ports/objects.ts";
import { startLive } from "../../core/runtime/progress/runs.ts";
import { isOpen, readRun } from "../../core/runtime/protocol/run-records.ts";
import { dueWork, type Work } from "../../core/runtime/protocol/work.ts";
import type { Runtime, Settings } from "../../core/runtime/runtime.ts";
import { MemoryProject } from "../memory-project.ts";
import { awaitsReplay, checkDeletion, checkNothingLeft } from "./checks.ts";
import { type Fault, Faults } from "./faults.ts";
import { Functions } from "./functions.ts";
import type { Ending } from "./instance.ts";
import { unreliableWarehouse } from "./jobs.ts";
import type { PortCall, Services } from "./ports.ts";
import { Random } from "./random.ts";
import { Scheduler } from "./scheduler.ts";

export interface SimulationOptions {
  seed: number;
  settings?: Partial<Settings>;
  /** Faults that this run is spared. */
  without?: readonly Fault[];
  /** No faults at all, true clocks and quick calls. */
  calm?: boolean;
  /** Is given a line for each call at a port. */
  trace?: (line: string) => void;
}

/** A promise that the pipeline broke. */
export class Violation extends Error {
  override readonly name = "Violation";
}

/** Longer than the sweeps rest between passes. */
const SWEEP_CYCLE_MS = 2 * HOUR_MS;
const MAX_TICKS = 3000;
const MAX_CALLS = 500_000;

/**
 * A deployment in simulated time. The production handlers run unchanged, and the seed decides when each of their calls
 * takes effect, when it is answered, and what goes wrong with it.
 */
export class Simulation {
  readonly project: MemoryProject;
  readonly random: Random;
  readonly faults: Faults;
  readonly scheduler: Scheduler;
  readonly functions: Functions;
  /** What the instances' calls reach. */
  readonly services: Services;
  /** Objects that crash whichever process reads them. */
  readonly poison = new Set<string>();
  invocations = 0;
  /** Called at each moment at which a reader could see other rows. */
  onTablesChanged: (() => Promise<void>) | undefined;
  /** Called just before each call takes effect. */
  onCall: ((call: PortCall) => Promise<void>) | undefined;
  /** Called when a call has succeeded. */
  onAnswer: ((call: PortCall, answer: unknown) => void) | undefined;
  readonly #quotas = new Quotas();
  readonly #trace: SimulationOptions["trace"];
  #violation: Violation | undefined;
  #nextTickAt: number;
  #calls = 0;

  constructor({ seed, settings, without, calm, trace }: SimulationOptions) {
    this.random = new Random(seed);
    this.faults = new Faults(this.random, calm ? "all" : without);
    this.project = new MemoryProject({ paced: true, ...settings }, { quotas: this.#quotas });
    const { clock, objects, documents } = this.project;
    this.scheduler = new Scheduler(clock);
    this.functions = new Functions(this);
    this.services = { objects, documents, messages: this.functions, warehouse: unreliableWarehouse(this) };
    this.#trace = trace;
    this.#nextTickAt = clock.now() + this.random.between(1, MINUTE_MS);
  }

  /** The services as they are, with no delay and no fault. */
  get ports(): Ports {
    return { ...this.services, clock: this.project.clock };
  }

  /** Deploys a pipeline, or a new revision of it. */
  async deploy(pipeline: Pipeline, params: Params = {}): Promise<void> {
    this.functions.deploy(() => pipeline.plan(params));
    const { plan } = this.functions;
    if (plan.isLive) await startLive({ ...this.ports, plan, settings: this.project.settings, log() {} });
  }

  /** A file lands, and its event sets out. */
  async land(uri: string, content: string | Uint8Array): Promise<StoredObject> {
    const { objects } = this.project;
    const object = objects.put(uri, content);
    object.checksum = await objects.checksum(uri, object.generation);
    this.functions.send(INGEST_FUNCTION, { type: "object", object });
    return object;
  }

  /** Runs a command beside the functions. It meets no fault, since a person would try again. */
  async command<T>(body: (runtime: Runtime) => Promise<T>): Promise<T> {
    let result: T | undefined;
    const endings: Ending[] = [];
    const run = async (runtime: Runtime): Promise<unknown> => (result = await body(runtime));
    await this.functions.newInstance("command").start(run, true, (ending) => endings.push(ending));
    while (endings.length === 0) await this.#step(Infinity);
    if (endings[0].type === "threw") throw endings[0].error;
    return result as T;
  }

  async pass(durationMs: number): Promise<void> {
    const until = this.project.clock.now() + durationMs;
    while (this.project.clock.now() < until) await this.#step(until);
  }

  /** Goes on until nothing is under way or due within `horizonMs`. Ticks that would find nothing due are left out. */
  async settle(horizonMs = HOUR_MS): Promise<void> {
    for (let ticks = 0; ; ticks++) {
      if (ticks === MAX_TICKS) this.violate(`The run does not finish: ${(await this.#nextDue())?.id} is still open.`);
      const invocations = this.invocations;
      await this.pass(Math.max(this.#nextTickAt - this.project.clock.now(), 1));
      while (!this.scheduler.isIdle && this.project.clock.now() < this.#nextTickAt - 1)
        await this.#step(this.#nextTickAt - 1);
      if (!this.scheduler.isIdle) continue;
      const { value: run } = await readRun(this.project.documents);
      const dueAt = (await this.#nextDue())?.fields.dueAt ?? END_OF_TIME;
      const isBusy = this.invocations !== invocations + 1 || isOpen(run) || run?.discard !== undefined;
      if (dueAt <= this.project.clock.now() + horizonMs) this.#skipTo(dueAt);
      else if (!isBusy) return;
    }
  }

  /** Lets this much time go by with no tick. */
  async skip(durationMs: number): Promise<void> {
    this.#skipTo(this.project.clock.now() + durationMs);
    await this.pass(durationMs);
  }

  /** Lets the faults run their course and stops them. Then the pipeline must finish by itself, and tidy up. */
  async finish(): Promise<void> {
    await this.settle();
    this.faults.stop();
    // One cycle finds the files whose events were lost, and the next what was staged and lost.
    for (let cycle = 0; cycle < 2; cycle++) {
      await this.skip(SWEEP_CYCLE_MS);
      await this.settle(DAY_MS);
    }
    await checkNothingLeft(this);
    this.#throwViolation();
  }

  /** Ends the run at the next event. Throwing here would only be caught by the code under test. */
  violate(message: string): void {
    this.#violation ??= new Violation(message);
  }

  async beforeCall(call: PortCall): Promise<void> {
    if (++this.#calls === MAX_CALLS) this.violate(`The run does not finish: it has made ${MAX_CALLS} calls.`);
    if (call.name === "objects.delete") await checkDeletion(this, call.args[0] as string);
    await this.onCall?.(call);
  }

  record(instance: string, call: PortCall, result: PromiseSettledResult<unknown>, fault: Fault | undefined): void {
    const now = this.project.clock.now();
    if (result.status === "fulfilled") this.onAnswer?.(call, result.value);
    if (!this.#trace) return;
    const outcome = result.status === "rejected" ? ` → ${messageOf(result.reason)}` : "";
    const time = new Date(now).toISOString().slice(8, -1);
    this.#trace(`${time} ${instance} ${call.name} ${describe(call)}${outcome}${fault ? ` [${fault}]` : ""}`);
  }

  async #step(until: number): Promise<void> {
    this.#throwViolation();
    await this.scheduler.step(Math.min(until, this.#nextTickAt));
    if (this.project.clock.now() < this.#nextTickAt) return;
    this.#nextTickAt += MINUTE_MS;
    this.functions.tick();
  }

  #skipTo(time: number): void {
    this.#nextTickAt += Math.max(Math.ceil((time - this.#nextTickAt) / MINUTE_MS), 0) * MINUTE_MS;
  }

  async #nextDue(): Promise<Work | undefined> {
    for (const work of await dueWork(this.ports, END_OF_TIME, 100)) if (!(await awaitsReplay(this, work))) return work;
    return undefined;
  }

  #throwViolation(): void {
    const [refusal] = this.#quotas.refusals;
    if (refusal) this.violate(`A quota was passed: ${refusal.message}`);
    if (this.#violation) throw this.#violation;
  }
}

function describe({ name, args }: PortCall): string {
  if (name === "documents.commit") return (args[0] as Write[]).map(({ op, id }) => `${op} ${id}`).join(", ");
  if (name !== "messages.publish")
    return JSON.stringify(args, (_, v: unknown) => (typeof v === "bigint" ? `${v}` : v)).slice(0, 400);
  return (args[1] as { data: Uint8Array }[]).map(({ data }) => Buffer.from(data).toString()).join(", ");
}
