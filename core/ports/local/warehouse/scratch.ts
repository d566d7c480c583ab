import { randomUUID } from "node:crypto";
import { mkdirSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";

/** A folder for files that last as long as one job. It is made on first use. */
export class Scratch {
  readonly folder: string;
  readonly #files: string[] = [];

  /** Beside a database file, the next opening clears what a killed process left. */
  constructor(databasePath: string) {
    this.folder = databasePath === ":memory:" ? join(tmpdir(), `weirflow-${randomUUID()}`) : `${databasePath}.scratch`;
  }

  newFile(): string {
    mkdirSync(this.folder, { recursive: true, mode: 0o700 });
    this.#files.push(join(this.folder, `${this.#files.length}.json`));
    return this.#files.at(-1)!;
  }

  deleteFiles(): void {
    for (const file of this.#files.splice(0)) rmSync(file, { force: true });
  }

  deleteFolder(): void {
    rmSync(this.folder, { recursive: true, force: true });
  }
}
