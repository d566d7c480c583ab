import { END_OF_TIME } from "../../core/base/time.ts";
import { watchedSources } from "../../core/io/files/watch-files.ts";
import { getOrCreate } from "../../core/base/values.ts";
import { type Plan, TICK_FUNCTION } from "../../core/plan/plan.ts";
import { catchUp, startRun } from "../../core/runtime/progress/runs.ts";
import { wake, wakeIdOf } from "../../core/runtime/protocol/delivery.ts";
import { readRun } from "../../core/runtime/protocol/run-records.ts";
import { dueWork } from "../../core/runtime/protocol/work.ts";
import type { Runtime } from "../../core/runtime/runtime.ts";
import { toCloudEvent } from "../../functions/cloud-events.ts";
import { expireLease, recover } from "../../functions/host/drive.ts";
import type { Invocation } from "../../functions/host/queue.ts";
import { describeError } from "../terminal/errors.ts";
import type { LocalFolder } from "../host/local-folder.ts";
import type { Program } from "../host/program.ts";
import { say } from "../terminal/output.ts";
import { type Delivery, Instance, InstanceCrash } from "./instance.ts";
import { InstancePool } from "./instance-pool.ts";
import { LandingWatcher } from "./landing.ts";
import { Narrator } from "./narrator.ts";
import { repeat } from "./repeat.ts";
import type { Services, Wiring } from "./services.ts";

export interface RevisionParts {
  services: Services;
  folder: LocalFolder;
  program: Program;
  plan: Plan;
  /** An instance that has loaded the program already. */
  first: Instance;
}

const PROGRESS_MS = 500;
const WAKE_LIMIT = 10_000;

/** One version of the pipeline, being served. */
export class Revision {
  readonly #parts: RevisionParts;
  readonly #closing = new AbortController();
  readonly #narrator = new Narrator();
  readonly #pools = new Map<string, InstancePool>();
  readonly #instances: Instance[];
  #spare: Instance | undefined;
  #wiring!: Wiring;
  #isRunning = true;

  static async open(parts: RevisionParts): Promise<Revision> {
    const revision = new Revision(parts);
    const { services, program, plan } = parts;
    const { log } = revision.#narrator;
    revision.#wiring = await services.wire({ program, plan, log, deliver: (...call) => revision.#deliver(...call) });
    return revision;
  }

  private constructor(parts: RevisionParts) {
    this.#parts = parts;
    this.#spare = parts.first;
    this.#instances = [parts.first];
  }

  get runtime(): Runtime {
    return this.#wiring.runtime;
  }

  get isClosed(): boolean {
    return this.#closing.signal.aborted;
  }

  async start({ maxBadRows, isReload }: { maxBadRows?: number; isReload: boolean }): Promise<void> {
    const { runtime } = this;
    const { plan, folder, services } = this.#parts;
    // The folder has all that an emulator has, and is far cheaper to poll.
    const stored = { ...runtime, documents: folder.documents(runtime.settings.namespace) };
    const { signal } = this.#closing;
    // Before any function runs, every lease is that of a process which has ended.
    await recover({ ...runtime, messages: { publish: async () => {} } });
    await this.#narrator.begin(stored);
    this.#isRunning = plan.isLive || !isReload || (await readRun(runtime.documents)).value?.state !== "done";
    const watcher = new LandingWatcher(folder.objects, plan);
    if (plan.isLive) {
      // What has landed by now is the catch-up's, which takes it in without letting a window close meanwhile.
      await watcher.scan(async () => {});
      await catchUp(runtime);
    }
    if (plan.isLive ? plan.hasLookups : this.#isRunning) await startRun(runtime, plan.isLive ? {} : { maxBadRows });
    await this.#wakeOpenWork();
    repeat(
      () => watcher.pauseMs,
      signal,
      () => watcher.scan((objects) => this.#wiring.announce(this.#narrator.landed(objects))),
    );
    repeat(services.tickMs, signal, () => this.#tick());
    repeat(PROGRESS_MS, signal, () => this.#narrator.tellProgress(stored));
  }

  describe(): void {
    const { plan, folder, services } = this.#parts;
    say(`Functions ${services.description}: ${plan.functionNames.join(", ")}`);
    for (const { glob } of watchedSources(plan)) say(`Watching ${folder.objects.pathOf(glob.text)}`);
    if (!this.#isRunning) say("The run is done, and another would write its rows again. Restart dev for one.");
  }

  async close(): Promise<void> {
    if (this.isClosed) return;
    this.#closing.abort();
    this.#wiring.close();
    await Promise.all(this.#instances.map((instance) => instance.stop()));
  }

  async #tick(): Promise<void> {
    const { clock, settings } = this.runtime;
    const message = { id: clock.nonce(), data: Buffer.from("tick"), attributes: {}, publishedAt: clock.now() };
    const topic = settings.topicPrefix + TICK_FUNCTION;
    await this.#deliver({ functionName: TICK_FUNCTION, event: { type: "message", topic, ...message } });
  }

  async #deliver(invocation: Invocation, request?: Delivery): Promise<boolean> {
    const { functionName } = invocation;
    try {
      const { name, size } = this.#wiring.poolOf(functionName);
      const pool = getOrCreate(this.#pools, name, () => new InstancePool(size, () => this.#startInstance()));
      const delivery = request ?? cloudEventRequest(invocation, this.runtime.settings.projectId);
      return await pool
        .use((instance) => instance.invoke(functionName, delivery, this.#wiring.host))
        .catch((error: unknown) => this.#survive(invocation, error));
    } catch (error) {
      if (!this.isClosed) this.#narrator.log({ severity: "ERROR", event: "failed", message: describeError(error) });
      return false;
    }
  }

  /** In the cloud a crash is noticed when its lease runs out, and a lost message minutes later. Here neither need wait. */
  async #survive(invocation: Invocation, error: unknown): Promise<boolean> {
    if (!(error instanceof InstanceCrash) || this.isClosed) throw error;
    this.#narrator.log({
      severity: "WARNING",
      event: "retry",
      message: `${invocation.functionName}: ${error.message}`,
    });
    if (await expireLease(this.runtime, invocation, error.message)) return true;
    await this.#wakeOpenWork();
    return false;
  }

  async #wakeOpenWork(): Promise<void> {
    await wake(this.runtime, (await dueWork(this.runtime, END_OF_TIME, WAKE_LIMIT)).map(wakeIdOf));
  }

  #startInstance(): Instance {
    this.#closing.signal.throwIfAborted();
    const instance = this.#spare ?? new Instance(this.#parts.program);
    if (!this.#spare) this.#instances.push(instance);
    this.#spare = undefined;
    return instance;
  }
}

/** In binary mode, as Eventarc sends it. */
function cloudEventRequest({ event }: Invocation, projectId: string): Delivery {
  const { data, ...context } = toCloudEvent(event, projectId);
  const attributes = Object.entries({ specversion: "1.0", ...context });
  const headers = Object.fromEntries(attributes.map(([name, value]) => [`ce-${name}`, encodeURI(value)]));
  return { path: "/", headers: { ...headers, "content-type": "application/json" }, body: JSON.stringify(data) };
}
