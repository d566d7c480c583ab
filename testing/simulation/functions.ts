import { messageOf } from "../../core/base/errors.ts";
import { backoffMs, MINUTE_MS, SECOND_MS } from "../../core/base/time.ts";
import { getOrCreate } from "../../core/base/values.ts";
import { INGEST_FUNCTION, type Plan, TICK_FUNCTION } from "../../core/plan/plan.ts";
import { checkMessages, type Message, type Messages } from "../../core/ports/messages.ts";
import { ServiceError } from "../../core/ports/service-error.ts";
import { parseWork } from "../../core/runtime/protocol/work.ts";
import { type FunctionEvent, invoke } from "../../functions/dispatch.ts";
import { Instance } from "./instance.ts";
import type { Simulation } from "./simulation.ts";

/** Work that has lost this many attempts in a row meets no more faults, since it would be parked as poison. */
const SPARE_AFTER_EXPIRIES = 2;

interface Revision {
  newPlan(): Plan;
  plan: Plan;
  idle: Map<string, Instance[]>;
}

/** Cloud Functions and the Pub/Sub that sets them off: at least once, in any order, and at times not at all. */
export class Functions implements Messages {
  /** What was published to topics that are not the pipeline's own. */
  readonly published: (Message & { topic: string })[] = [];
  readonly #simulation: Simulation;
  #revision!: Revision;
  #previous: { revision: Revision; servesUntil: number } | undefined;
  #instances = 0;
  #messages = 0;

  constructor(simulation: Simulation) {
    this.#simulation = simulation;
  }

  get plan(): Plan {
    return this.#revision.plan;
  }

  /** For a while, each event may still reach the revision before. */
  deploy(newPlan: () => Plan): void {
    const { project, random } = this.#simulation;
    const servesUntil = project.clock.now() + random.between(0, 2 * MINUTE_MS);
    this.#previous = this.#revision && { revision: this.#revision, servesUntil };
    this.#revision = { newPlan, plan: newPlan(), idle: new Map() };
  }

  async publish(topic: string, messages: Message[]): Promise<void> {
    const { project } = this.#simulation;
    checkMessages(topic, messages);
    const isOwn =
      this.plan.functionNames.includes(topic) || this.#previous?.revision.plan.functionNames.includes(topic);
    for (const { data, attributes = {} } of messages) {
      const id = String(++this.#messages);
      const event = { type: "message", topic, id, data, attributes, publishedAt: project.clock.now() } as const;
      if (isOwn) this.send(topic, event);
      // Nothing could make up for the loss of a user's own message, and Pub/Sub loses none.
      else if (this.plan.subscribesTo(topic, project.settings.projectId)) this.send(INGEST_FUNCTION, event, false);
      if (!isOwn) this.published.push({ topic, data, attributes });
    }
  }

  send(functionName: string, event: FunctionEvent, mayBeLost = true): void {
    const { faults, random, scheduler } = this.#simulation;
    const fault = faults.forMessage();
    const deliverWithin = (longestMs: number): unknown =>
      scheduler.after(random.between(1, longestMs), () => this.#deliver(functionName, event, 1));
    if (fault === "message-lost" && mayBeLost) return;
    if (fault !== "message-delayed") deliverWithin(faults.latencyMs);
    if (fault !== undefined) deliverWithin(random.pick([faults.latencyMs, MINUTE_MS, 30 * MINUTE_MS]));
  }

  tick(): void {
    const publishedAt = this.#simulation.project.clock.now();
    const data = new Uint8Array();
    this.send(TICK_FUNCTION, { type: "message", topic: TICK_FUNCTION, id: "", data, attributes: {}, publishedAt });
  }

  newInstance(name: string, revision = this.#revision): Instance {
    return new Instance(this.#simulation, `${name}#${++this.#instances}`, revision.newPlan());
  }

  async #deliver(functionName: string, event: FunctionEvent, attempt: number): Promise<void> {
    const simulation = this.#simulation;
    const { project, random, scheduler } = simulation;
    const startedAt = project.clock.now();
    const isStale = this.#previous !== undefined && startedAt < this.#previous.servesUntil && random.chance(0.5);
    const revision = isStale ? this.#previous!.revision : this.#revision;
    if (!revision.plan.functionNames.includes(functionName)) return;
    const idle = getOrCreate(revision.idle, functionName, () => []);
    const instance = idle.pop() ?? this.newInstance(functionName, revision);
    simulation.invocations++;

    const isSpared = event.type === "message" && (await this.#hasSuffered(Buffer.from(event.data).toString()));
    const redeliver = (): void => {
      const waitMs = backoffMs(attempt, 10 * SECOND_MS, 10 * MINUTE_MS);
      if (functionName !== TICK_FUNCTION)
        scheduler.after(waitMs, () => this.#deliver(functionName, event, attempt + 1));
    };
    const cancelTimeout = scheduler.after(project.settings.timeoutMs, redeliver);
    await instance.start(
      (runtime) => invoke(runtime, functionName, event),
      isSpared,
      (ending) => {
        if (ending.type === "threw" && !(ending.error instanceof ServiceError))
          simulation.violate(`${functionName} threw: ${(ending.error as Error).stack ?? messageOf(ending.error)}`);
        if (cancelTimeout() && ending.type !== "done") redeliver();
        // One that threw may have calls under way, which must not be taken for the next invocation's.
        if (ending.type === "done") idle.push(instance);
      },
    );
  }

  async #hasSuffered(id: string): Promise<boolean> {
    const [document] = await this.#simulation.project.documents.get("work", [id]);
    return document !== undefined && (parseWork(document).envelope.expiries ?? 0) >= SPARE_AFTER_EXPIRIES;
  }
}
