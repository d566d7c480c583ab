import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { text } from "node:stream/consumers";
import { type BirpcReturn, createBirpc } from "birpc";
import { invalidPipeline, messageOf } from "../../core/base/errors.ts";
import type { Plan } from "../../core/plan/plan.ts";
import type { GooglePlace } from "../../core/ports/google/index.ts";
import type { LogEntry, Settings } from "../../core/runtime/runtime.ts";
import { distUrl } from "../host/dist.ts";
import { type Outcome, type PortCall, valueOf } from "../host/port-calls.ts";
import type { Program } from "../host/program.ts";
import type { DocumentKey, DocumentMirror } from "./mirror.ts";

export interface InstanceSetup {
  settings: Settings;
  bucketsFolder: string;
  /** With this, the instance uses Google's clients. Without, it calls the host's ports. */
  google?: GooglePlace;
  subscriptionTopics?: Record<string, string>;
}

export interface InstanceCalls {
  /** Gives the plan's signature. */
  load: (program: Program) => Promise<Outcome>;
  /** Gives the URL under which each function is served by its name. */
  serve: (setup: InstanceSetup) => Promise<string>;
  takeTurn: (turn: number) => Promise<void>;
}

export interface HostCalls {
  callPort: PortCall;
  log: (entry: LogEntry) => void;
  awaitTurn: (turn: number, keys: DocumentKey[]) => Promise<void>;
}

/** What an instance is set up with, and what it may call in this process. */
export interface InstanceHost extends Pick<HostCalls, "callPort" | "log"> {
  setup: InstanceSetup;
  mirror?: DocumentMirror;
}

/** An HTTP request to a function. */
export interface Delivery {
  path: string;
  headers: Record<string, string>;
  body: string;
}

/** A function's process ended, or had to be ended, in the middle of an invocation. */
export class InstanceCrash extends Error {}

/** These would send Google's clients somewhere other than the endpoints that they are given. */
const REDIRECTS = { STORAGE_EMULATOR_HOST: undefined, BIGQUERY_EMULATOR_HOST: undefined };
const LOAD_TIMEOUT_MS = 60_000;

/** One process, which runs one invocation at a time. So a crash is known to be that invocation's. */
export class Instance {
  static readonly #running = new Set<Instance>();
  /** Gives the signature of the plan that the process has built. */
  readonly loaded: Promise<unknown>;
  readonly #child: ChildProcess;
  readonly #calls: BirpcReturn<InstanceCalls, HostCalls>;
  readonly #ended: Promise<void>;
  #host: InstanceHost | undefined;
  #url: Promise<string> | undefined;
  #endedBecause: string | undefined;

  static async stopAll(): Promise<void> {
    await Promise.all([...Instance.#running].map((instance) => instance.stop()));
  }

  constructor(program: Program) {
    const env = { ...process.env, ...REDIRECTS };
    const stdio = ["ignore", "inherit", "inherit", "ipc"] as const;
    const child = fork(distUrl("commonjs/cli/dev/instance-main.js"), {
      serialization: "advanced",
      env,
      stdio: [...stdio],
      execArgv: [],
    });
    this.#child = child;
    this.#calls = createBirpc<InstanceCalls, HostCalls>(
      {
        callPort: (...call) => this.#host!.callPort(...call),
        log: (entry) => this.#host!.log(entry),
        awaitTurn: (turn, keys) => this.#host!.mirror!.around(keys, () => this.#calls.takeTurn(turn)),
      },
      // A message to a process that has ended is lost, and its exit is what reports that.
      {
        post: (message: object) => child.send(message, () => {}),
        on: (listener) => child.on("message", listener),
        timeout: -1,
      },
    );
    Instance.#running.add(this);
    this.#ended = once(child, "exit")
      .then(
        ([code, signal]) => `The pipeline's process ended with ${signal ? `${signal}` : `status ${code}`}.`,
        messageOf,
      )
      .then((reason) => {
        Instance.#running.delete(this);
        this.#calls.$close(new InstanceCrash((this.#endedBecause ??= reason)));
      });
    this.loaded = this.#within(LOAD_TIMEOUT_MS, "Loading the pipeline", this.#calls.load(program)).then(valueOf);
  }

  get hasEnded(): boolean {
    return this.#endedBecause !== undefined;
  }

  async checkAgreesWith(plan: Plan): Promise<void> {
    if ((await this.loaded) === plan.signature) return;
    throw invalidPipeline(`"${plan.name}" is not the same each time it is built. Pass what varies with --param.`);
  }

  /** False if the function failed, and wants the event again. */
  async invoke(functionName: string, { path, headers, body }: Delivery, host: InstanceHost): Promise<boolean> {
    this.#host = host;
    const post = async (): Promise<IncomingMessage> => {
      const url = await (this.#url ??= this.loaded.then(() => this.#calls.serve(host.setup)));
      return new Promise((resolve, reject) =>
        request(`${url}/${functionName}${path}`, { method: "POST", headers }, resolve).on("error", reject).end(body),
      );
    };
    try {
      const reply = await this.#within(host.setup.settings.timeoutMs, functionName, post());
      const said = await text(reply);
      if (reply.headers["x-google-status"] !== "crash") return reply.statusCode! < 300;
      // The framework caught an exception that no step was waiting for, and the invocation's fate is unknown.
      this.#endedBecause ??= `The pipeline's code threw outside a step: ${said}`;
    } catch (error) {
      // A connection that broke means that the process is ending, and its exit tells why.
      if (!(error as NodeJS.ErrnoException).code?.startsWith("E")) this.#endedBecause ??= messageOf(error);
    }
    await this.stop();
    throw new InstanceCrash(this.#endedBecause);
  }

  /** All state is durable, so there is nothing to be gentle about. */
  stop(): Promise<void> {
    this.#child.kill("SIGKILL");
    return this.#ended;
  }

  #within<T>(timeoutMs: number, what: string, call: Promise<T>): Promise<T> {
    const timer = setTimeout(() => {
      this.#endedBecause ??= `${what} did not end within ${timeoutMs / 1000} seconds.`;
      void this.stop();
    }, timeoutMs);
    return call.finally(() => clearTimeout(timer));
  }
}
