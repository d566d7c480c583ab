import { existsSync, mkdirSync, statSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { WeirflowError } from "../../core/base/errors.ts";
import { AFTER_ALL_IDS, type Documents } from "../../core/ports/documents.ts";
import { systemClock } from "../../core/ports/index.ts";
import { lazyPort } from "../../core/ports/lazy.ts";
import { type DiskStore, diskStore } from "../../core/ports/local/disk-store.ts";
import { LocalDocuments } from "../../core/ports/local/documents.ts";
import { deleteExpired } from "../../core/ports/local/expiry.ts";
import { FolderObjects } from "../../core/ports/local/folder-objects.ts";
import type { LocalWarehouse } from "../../core/ports/local/warehouse/index.ts";
import type { Messages } from "../../core/ports/messages.ts";
import type { Warehouse } from "../../core/ports/warehouse.ts";
import type { Runtime, Settings } from "../../core/runtime/runtime.ts";
import { LOCAL_STAGING_LOCATION } from "../../functions/host/in-process.ts";
import { type Claim, claimFolder, OwnerGone } from "./ownership.ts";
import { type PortCall, remotePort, servePorts } from "./port-calls.ts";
import type { Program } from "./program.ts";

const RETRY_CLAIM_MS = 100;
const CLOSING = "The command that has the local folder is ending.";
const PROGRAM_KEY = "program:";

export interface OfferedFunctions extends Messages {
  describe(): Promise<{ signature: string; settings: Settings; url: string } | undefined>;
}

/** The `--dir` that stands in for a Google Cloud project. One process owns it, and others attach or wait. */
export class LocalFolder {
  readonly path: string;
  readonly bucketsFolder: string;
  readonly compiledFolder: string;
  readonly objects: FolderObjects;
  readonly store: DiskStore;
  /** DuckDB takes a while to load, and many runs never need it. */
  readonly #ownWarehouse = lazyPort<Warehouse>(() => (this.#opened = this.#openWarehouse()));
  #opened: Promise<LocalWarehouse> | undefined;
  #claim: Claim | undefined;
  #isClosing = false;
  #noting: Promise<unknown> | undefined;
  #offered: { runtime: Runtime; url: string } | undefined;
  readonly #functions: OfferedFunctions = {
    describe: async () => {
      const { runtime, url } = this.#offered ?? {};
      return runtime && { signature: runtime.plan.signature, settings: runtime.settings, url: url! };
    },
    publish: async (topic, messages) => this.#offered?.runtime.messages.publish(topic, messages),
  };

  constructor(path: string) {
    this.path = resolve(path);
    this.bucketsFolder = join(this.path, "buckets");
    this.compiledFolder = join(this.path, "compiled");
    if (statSync(this.path, { throwIfNoEntry: false })?.isFile())
      throw new WeirflowError("usage", `--dir ${path} is a file. Name a folder, which is made if need be.`);
    if (!existsSync(this.path)) {
      mkdirSync(this.path, { recursive: true });
      writeFileSync(join(this.path, ".gitignore"), "*\n");
    }
    this.objects = new FolderObjects(this.bucketsFolder);
    this.store = diskStore(join(this.path, "documents.lmdb"));
  }

  documents(namespace: string): Documents {
    return new LocalDocuments(this.store, namespace);
  }

  /** One for each pipeline, and for each table of `load`, that has stored anything here. */
  namespaces(): string[] {
    const found: string[] = [];
    for (let start = " "; ;) {
      const [first] = this.store.range(start, AFTER_ALL_IDS, false);
      if (!first) return found;
      const [namespace, collection] = first.key.split("/");
      if (collection !== undefined) found.push(namespace);
      start = collection === undefined ? `${namespace} ` : `${namespace}/${AFTER_ALL_IDS}`;
    }
  }

  /** Waits until no other command has the folder, and gives its warehouse. */
  async own(onWait: () => void): Promise<Warehouse> {
    for (let waits = 0; !(await this.#tryToOwn()).isOwner; waits++) {
      if (waits === 0) onWait();
      await systemClock.sleep(RETRY_CLAIM_MS);
    }
    this.objects.removeUnfinished(LOCAL_STAGING_LOCATION);
    for (const namespace of this.namespaces()) await deleteExpired(this.documents(namespace), systemClock.now());
    return this.#ownWarehouse;
  }

  /** The warehouse for reading, through the command that has the folder if there is one, or whichever follows it. */
  async attach(): Promise<Warehouse> {
    const call: PortCall = async (...args) => {
      for (;;) {
        const claim = this.#claim ?? (await this.#tryToOwn());
        if (claim.isOwner) return servePorts({ warehouse: this.#ownWarehouse, functions: this.#functions })(...args);
        try {
          const outcome = await claim.call(...args);
          if (!("error" in outcome && outcome.error.message === CLOSING)) return outcome;
        } catch (error) {
          if (!(error instanceof OwnerGone)) throw error;
        }
        await systemClock.sleep(RETRY_CLAIM_MS);
        await this.#tryToOwn();
      }
    };
    await this.#tryToOwn();
    return remotePort(call, "warehouse");
  }

  /** Says which functions this owner runs, so that other commands can set them to work, and notes their program. */
  offer(program: Program, runtime: Runtime): void {
    this.#offered = { runtime, url: program.url };
    this.remember(runtime.settings.namespace, program);
  }

  remember(namespace: string, program: Program): void {
    const key = PROGRAM_KEY + namespace;
    const note = JSON.stringify({ ...program, url: program.file === undefined ? program.url : "" });
    if (this.store.get(key) !== note) this.#noting = this.store.transaction((put) => put(key, note));
  }

  /** The program that last ran in a namespace. One that has a `file` must be compiled again. */
  lastProgram(namespace: string): Program | undefined {
    const note = this.store.get(PROGRAM_KEY + namespace);
    return note === undefined ? undefined : (JSON.parse(note) as Program);
  }

  /** The functions of the command that has the folder, such as `dev`. Undefined if this command now has it. */
  async ownersFunctions(): Promise<OfferedFunctions | undefined> {
    const claim = await this.#tryToOwn();
    return claim.isOwner ? undefined : remotePort(claim.call, "functions");
  }

  async close(): Promise<void> {
    this.#isClosing = true;
    await this.#noting;
    // DuckDB's own lock must be free before the next owner is let in.
    await this.#opened?.then(
      (warehouse) => warehouse.close(),
      () => {},
    );
    if (this.#claim?.isOwner) this.#claim.release();
    await this.store.close();
  }

  async #tryToOwn(): Promise<Claim> {
    const serve: PortCall = async (...args) => {
      const outcome = this.#isClosing
        ? undefined
        : await servePorts({ warehouse: this.#ownWarehouse, functions: this.#functions })(...args);
      return outcome && !("error" in outcome && this.#isClosing) ? outcome : { error: { message: CLOSING } };
    };
    if (!this.#claim?.isOwner) this.#claim = await claimFolder(this.store, serve);
    return this.#claim;
  }

  async #openWarehouse(): Promise<LocalWarehouse> {
    const { LocalWarehouse } = await import("../../core/ports/local/warehouse/index.ts");
    return LocalWarehouse.open({
      path: join(this.path, "warehouse.duckdb"),
      objects: this.objects,
      clock: systemClock,
    });
  }
}
