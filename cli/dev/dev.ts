import { once } from "node:events";
import { statSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { resolve } from "node:path";
import { messageOf, WeirflowError } from "../../core/base/errors.ts";
import { describeError } from "../terminal/errors.ts";
import { compilePipeline } from "../host/compile-pipeline.ts";
import { LocalFolder } from "../host/local-folder.ts";
import { importPipeline } from "../host/program.ts";
import type { ParamOptions, PlaceOptions } from "../options.ts";
import { say } from "../terminal/output.ts";
import { Instance } from "./instance.ts";
import { localServices } from "./local-services.ts";
import { devPage } from "./page/index.ts";
import { repeat } from "./repeat.ts";
import { Revision } from "./revision.ts";
import type { Services } from "./services.ts";

export interface DevOptions extends PlaceOptions, ParamOptions {
  port: number;
  workers: number;
  emulators?: boolean;
}

const SOURCE_POLL_MS = 400;
const STOP_SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/** Serves a pipeline until it is told to stop. */
export async function dev(file: string, options: DevOptions): Promise<void> {
  process.env.METADATA_SERVER_DETECTION = "none";
  const stopped = new Promise((stop) => STOP_SIGNALS.forEach((signal) => process.on(signal, stop)));
  const session = new Session(file, options);
  try {
    await Promise.race([stopped, session.start().then(() => stopped)]);
  } finally {
    await session.close();
  }
  say("Stopped. Nothing is lost: the next dev or run goes on from here.");
}

class Session {
  readonly #file: string;
  readonly #options: DevOptions;
  readonly #folder: LocalFolder;
  readonly #stopping = new AbortController();
  readonly #page = createServer();
  #services: Services | undefined;
  #revision: Revision | undefined;
  /** The compiled pipeline that was last tried, and the files that it came from. */
  #tried = { url: "", inputs: [] as string[], at: 0 };
  /** Why the source as it now is cannot be compiled. */
  #problem: string | undefined;

  constructor(file: string, options: DevOptions) {
    this.#file = file;
    this.#options = options;
    this.#folder = new LocalFolder(options.dir);
  }

  async start(): Promise<void> {
    const { dir, emulators, workers } = this.#options;
    const folder = this.#folder;
    const url = await this.#compile();
    const warehouse = await folder.own(() => say(`Waiting for another command that is using ${dir}…`));
    const pageUrl = await this.#listen();
    const open = emulators ? (await import("./emulated-services.ts")).emulatedServices : localServices;
    this.#services = await open({ folder, warehouse, workers });
    const revision = await this.#deploy(url);
    // Loading the pipeline runs its top-level code in this process too, and a timer that it sets may throw at any time.
    process.removeAllListeners("uncaughtException").on("uncaughtException", (error) => say(describeError(error)));
    this.#page.on("request", devPage({ runtime: () => this.#revision!.runtime }));
    say(`Serving ${revision.runtime.plan.name}. The dev page is at ${pageUrl}`);
    revision.describe();
    say("Ctrl-C stops.");
    repeat(SOURCE_POLL_MS, this.#stopping.signal, () => this.#reloadIfChanged());
  }

  async close(): Promise<void> {
    this.#stopping.abort();
    this.#page.close().closeAllConnections();
    await this.#revision?.close();
    await Instance.stopAll();
    await this.#services?.close();
    await this.#folder.close();
  }

  async #listen(): Promise<string> {
    const { port } = this.#options;
    await once(this.#page.listen(port, "127.0.0.1"), "listening").catch((error: unknown) => {
      throw new WeirflowError(
        "failed",
        `Cannot serve on port ${port}. Choose another with --port. (${messageOf(error)})`,
      );
    });
    return `http://127.0.0.1:${(this.#page.address() as AddressInfo).port}/`;
  }

  async #compile(): Promise<string> {
    const at = Date.now();
    const { url, inputs } = await compilePipeline(this.#file, this.#folder.compiledFolder);
    this.#tried = { url, inputs, at };
    return url;
  }

  async #reloadIfChanged(): Promise<void> {
    const { url: before, inputs, at } = this.#tried;
    // A file's times lag the clock a little. What mends a failed build may be a file that is not yet among the inputs.
    const isEdited = (path: string): boolean => (statSync(path, { throwIfNoEntry: false })?.ctimeMs ?? at) > at - 50;
    if (this.#problem === undefined && !inputs.some(isEdited)) return;
    const lastProblem = this.#problem;
    let isCompiled = false;
    try {
      const url = await this.#compile();
      isCompiled = true;
      this.#problem = undefined;
      if (url === before && lastProblem === undefined) return;
      const revision = await this.#deploy(url);
      say(`Reloaded ${this.#file}.`);
      revision.describe();
    } catch (error) {
      const problem = describeError(error);
      if (!isCompiled) this.#problem = problem;
      if (problem === lastProblem || this.#stopping.signal.aborted) return;
      say(
        `${problem}\n${this.#revision?.isClosed ? "Save the pipeline to try again." : "The last working version goes on."}`,
      );
    }
  }

  /** The code is tried in a process of its own first, so that nothing it does on loading can end this one. */
  async #deploy(url: string): Promise<Revision> {
    const program = { url, params: this.#options.param, file: resolve(this.#file) };
    const first = new Instance(program);
    try {
      await first.loaded;
      const pipeline = await importPipeline(program);
      const plan = pipeline.plan(program.params);
      await first.checkAgreesWith(plan);
      const previous = this.#revision;
      await previous?.close();
      this.#stopping.signal.throwIfAborted();
      this.#revision = await Revision.open({ services: this.#services!, folder: this.#folder, program, plan, first });
      await this.#revision.start({ ...pipeline.options, isReload: previous !== undefined });
      return this.#revision;
    } catch (error) {
      await first.stop();
      throw error;
    }
  }
}
