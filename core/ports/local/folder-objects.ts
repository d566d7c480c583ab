import fs from "node:fs";
import { dirname, isAbsolute, join, sep } from "node:path";
import type * as Crc32 from "@node-rs/crc32";
import { requirePackage } from "../../base/require-package.ts";
import { systemClock } from "../index.ts";
import {
  checkObjectName,
  type ListOptions,
  type ObjectWriter,
  type Objects,
  parseObjectUri,
  type ReadOptions,
  type StoredObject,
} from "../objects.ts";
import { isServiceError, ServiceError } from "../service-error.ts";

const CHUNK_BYTES = 256 * 1024;
/** A file that is still being written, which no listing shows. */
const UNFINISHED = ".weirflow-unfinished-";

/**
 * `gs://B/P` is the file `root/B/P`, and an absolute path is itself. The calls are synchronous inside: on a local disk
 * that is several times faster than a trip through the thread pool.
 */
export class FolderObjects implements Objects {
  readonly #root: string;

  constructor(root: string) {
    this.#root = root;
  }

  pathOf(uri: string): string {
    const object = parseObjectUri(uri);
    if (!object && isAbsolute(uri)) return uri;
    if (!object || /(^|[/\\])\.\.([/\\]|$)|[\0\r\n]/.test(uri)) {
      throw new ServiceError("rejected", `${JSON.stringify(uri)} is not a valid object name.`);
    }
    return join(this.#root, object.bucket, object.name || sep);
  }

  async stat(uri: string): Promise<StoredObject | undefined> {
    return this.#stat(uri);
  }

  async list(prefix: string, page: ListOptions): Promise<StoredObject[]> {
    const found: StoredObject[] = [];
    const folder = prefix.slice(0, prefix.lastIndexOf("/") + 1);
    for (const uri of this.#walk(folder, prefix, page)) {
      const object = this.#stat(uri);
      if (object && found.push(object) === page.limit) break;
    }
    return found;
  }

  async checksum(uri: string, generation: string): Promise<string> {
    return checksumOf(this.read(uri, { generation }));
  }

  async *read(uri: string, { generation, start = 0, end = Infinity }: ReadOptions = {}): AsyncGenerator<Uint8Array> {
    const file = onDisk(uri, () => fs.openSync(this.pathOf(uri), "r"));
    try {
      const stats = fs.fstatSync(file);
      if (stats.isDirectory()) throw new ServiceError("not-found", `${uri} is a folder.`);
      const last = Math.min(end, stats.size);
      for (let position = start; ;) {
        const chunk = Buffer.allocUnsafe(Math.max(Math.min(CHUNK_BYTES, last - position), 0));
        const length = onDisk(uri, () => fs.readSync(file, chunk, 0, chunk.length, position));
        // A file can be rewritten in place, which an object cannot, so every chunk is checked.
        if (generation !== undefined && generationOf(fs.fstatSync(file, { bigint: true })) !== generation) {
          throw new ServiceError("not-found", `Generation ${generation} of ${uri} is gone.`);
        }
        if (length === 0) return;
        position += length;
        yield chunk.subarray(0, length);
      }
    } finally {
      fs.closeSync(file);
    }
  }

  create(uri: string): ObjectWriter {
    const unfinished = this.#unfinishedPath(uri);
    let isStarted = false;
    // No descriptor stays open, so thousands of destinations can be written at once.
    const append = (chunk: Uint8Array): void => {
      if (isStarted) onDisk(uri, () => appendToExisting(unfinished, chunk));
      else inFolder(uri, unfinished, () => fs.writeFileSync(unfinished, chunk));
      isStarted = true;
    };
    return {
      write: async (chunk) => append(chunk),
      close: async () => {
        if (!isStarted) append(new Uint8Array());
        this.#finish(unfinished, uri);
      },
      abort: async () => fs.rmSync(unfinished, { force: true }),
    };
  }

  async copy(from: string, to: string, options: { generation?: string; isImmutable?: boolean } = {}): Promise<void> {
    if (!this.#isLive(from, options.generation)) throw new ServiceError("not-found", `${from} is gone.`);
    const unfinished = this.#unfinishedPath(to);
    inFolder(from, unfinished, () => {
      const source = this.pathOf(from);
      if (!(options.isImmutable && tryToLink(source, unfinished)))
        fs.copyFileSync(source, unfinished, fs.constants.COPYFILE_FICLONE);
    });
    this.#finish(unfinished, to);
    // Renaming one link to a file over another does nothing.
    fs.rmSync(unfinished, { force: true });
  }

  async delete(uri: string, options: { generation?: string } = {}): Promise<void> {
    if (this.#isLive(uri, options.generation)) onDisk(uri, () => fs.rmSync(this.pathOf(uri), { force: true }));
  }

  /** Removes what killed writers left under `folder`. Call it only while nothing writes there. */
  removeUnfinished(folder: string): void {
    const path = this.pathOf(folder);
    if (!fs.existsSync(path)) return;
    for (const name of fs.readdirSync(path, { recursive: true, encoding: "utf8" })) {
      if (name.includes(UNFINISHED)) fs.rmSync(join(path, name), { force: true });
    }
  }

  #unfinishedPath(uri: string): string {
    checkObjectName(uri);
    return join(dirname(this.pathOf(uri)), UNFINISHED + systemClock.nonce());
  }

  #finish(unfinished: string, uri: string): void {
    const path = this.pathOf(uri);
    const replaced = this.#stat(uri);
    onDisk(uri, () => {
      fs.renameSync(unfinished, path);
      // The kernel's clock moves in steps of a few milliseconds, and two generations must not share one.
      while (replaced && this.#isLive(uri, replaced.generation)) fs.utimesSync(path, new Date(), new Date());
    });
  }

  #isLive(uri: string, generation: string | undefined): boolean {
    const live = this.#stat(uri);
    return live !== undefined && (generation === undefined || live.generation === generation);
  }

  #stat(uri: string): StoredObject | undefined {
    const stats = statIfThere(uri, this.pathOf(uri));
    if (!stats?.isFile() || uri.includes(UNFINISHED)) return undefined;
    return {
      uri,
      generation: generationOf(stats),
      sizeBytes: Number(stats.size),
      created: Number(stats.ctimeMs),
      updated: Number(stats.mtimeMs),
      metadata: {},
    };
  }

  *#walk(folder: string, prefix: string, page: ListOptions): Generator<string> {
    const { after = "", shallow } = page;
    const path = this.pathOf(folder);
    if (!statIfThere(folder, path)?.isDirectory()) return;
    const uris = onDisk(folder, () => fs.readdirSync(path, { withFileTypes: true }))
      .map((entry) => folder + entry.name + (entry.isDirectory() ? "/" : ""))
      .filter((uri) => uri.startsWith(prefix) && (uri > after || (uri.endsWith("/") && after.startsWith(uri))))
      .sort();
    for (const uri of uris) {
      if (!uri.endsWith("/")) yield uri;
      else if (!shallow) yield* this.#walk(uri, prefix, page);
    }
  }
}

export async function checksumOf(chunks: AsyncIterable<Uint8Array>): Promise<string> {
  const { crc32c } = requirePackage<typeof Crc32>("@node-rs/crc32");
  let checksum = 0;
  for await (const chunk of chunks) checksum = crc32c(chunk, checksum);
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(checksum);
  return bytes.toString("base64");
}

/** The change time moves on for every write or rename, even of a file that keeps an old modification time. */
function generationOf(stats: fs.BigIntStats): string {
  return String(stats.ctimeNs / 1000n);
}

function statIfThere(uri: string, path: string): fs.BigIntStats | undefined {
  try {
    return onDisk(uri, () => fs.statSync(path, { bigint: true, throwIfNoEntry: false }));
  } catch (error) {
    if (isServiceError(error, "not-found")) return undefined;
    throw error;
  }
}

/** If an unfinished file has been removed, its writer must fail and not go on with the tail alone. */
function appendToExisting(path: string, chunk: Uint8Array): void {
  const file = fs.openSync(path, fs.constants.O_WRONLY | fs.constants.O_APPEND);
  try {
    fs.appendFileSync(file, chunk);
  } finally {
    fs.closeSync(file);
  }
}

/** A link cannot cross file systems, and some have none. */
function tryToLink(existing: string, path: string): boolean {
  try {
    fs.linkSync(existing, path);
    return true;
  } catch {
    return false;
  }
}

function inFolder(uri: string, path: string, write: () => void): void {
  onDisk(uri, () => {
    if (!fs.existsSync(dirname(path))) fs.mkdirSync(dirname(path), { recursive: true });
    write();
  });
}

function onDisk<T>(uri: string, call: () => T): T {
  try {
    return call();
  } catch (error) {
    if (error instanceof ServiceError) throw error;
    const { code, message } = error as NodeJS.ErrnoException;
    if (code === "ENOENT" || code === "ENOTDIR")
      throw new ServiceError("not-found", `${uri} does not exist.`, { cause: error });
    throw new ServiceError("rejected", `Cannot use ${uri}: ${message}`, { cause: error });
  }
}
