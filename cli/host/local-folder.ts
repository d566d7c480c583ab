import { existsSync, mkdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import type { Documents } from "../../core/ports/documents.ts";
import { systemClock } from "../../core/ports/index.ts";
import { lazyPort } from "../../core/ports/lazy.ts";
import { type DiskStore, diskStore } from "../../core/ports/local/disk-store.ts";
import { LocalDocuments } from "../../core/ports/local/documents.ts";
import { FolderObjects } from "../../core/ports/local/folder-objects.ts";
import type { LocalWarehouse } from "../../core/ports/local/warehouse/index.ts";
import type { Warehouse } from "../../core/ports/warehouse.ts";
import { LOCAL_STAGING_LOCATION } from "../../functions/host/in-process.ts";
import { type Claim, claimFolder } from "./ownership.ts";
import { remotePort, servePorts } from "./port-calls.ts";

const RETRY_CLAIM_MS = 100;

/** The `--dir` that stands in for a Google Cloud project. One process owns it, and others attach or wait. */
export class LocalFolder {
  readonly path: string;
  readonly bucketsFolder: string;
  readonly compiledFolder: string;
  readonly objects: FolderObjects;
  readonly store: DiskStore;
  /** DuckDB takes a while to load, and many runs never need it. */
  readonly #ownWarehouse = lazyPort<Warehouse>(
    () => (this.#opened = this.#openWarehouse()) as Promise<LocalWarehouse & Warehouse>,
  );
  #opened: Promise<LocalWarehouse> | undefined;
  #claim: Claim | undefined;

  constructor(path: string) {
    this.path = resolve(path);
    this.bucketsFolder = join(this.path, "buckets");
    this.compiledFolder = join(this.path, "compiled");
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

  /** Waits until no other command has the folder, and gives its warehouse. */
  async own(onWait: () => void): Promise<Warehouse> {
    for (let waits = 0; !(await this.#tryToOwn()).isOwner; waits++) {
      if (waits === 0) onWait();
      await systemClock.sleep(RETRY_CLAIM_MS);
    }
    this.objects.removeUnfinished(LOCAL_STAGING_LOCATION);
    return this.#ownWarehouse;
  }

  /** The warehouse, through the command that has the folder if there is one. Its calls may then throw `OwnerGone`. */
  async attach(): Promise<Warehouse> {
    const claim = await this.#tryToOwn();
    return claim.isOwner ? this.#ownWarehouse : remotePort(claim.call, "warehouse");
  }

  async close(): Promise<void> {
    // DuckDB's own lock must be free before the next owner is let in.
    await this.#opened?.then(
      (warehouse) => warehouse.close(),
      () => {},
    );
    if (this.#claim?.isOwner) this.#claim.release();
    await this.store.close();
  }

  async #tryToOwn(): Promise<Claim> {
    if (!this.#claim?.isOwner)
      this.#claim = await claimFolder(this.store, servePorts({ warehouse: this.#ownWarehouse }));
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
