import type { Clock } from "../index.ts";
import {
  checkObjectName,
  type ListOptions,
  type ObjectWriter,
  type Objects,
  type ReadOptions,
  type StoredObject,
} from "../objects.ts";
import { ServiceError } from "../service-error.ts";
import { checksumOf } from "./folder-objects.ts";
import { type RateOptions, WriteRate } from "./rate-limit.ts";

const CHUNK_BYTES = 64 * 1024;

/** Buckets without versioning, held in memory, for tests and the simulation. */
export class MemoryObjects implements Objects {
  readonly #live = new Map<string, { object: StoredObject; bytes: Buffer }>();
  readonly #clock: Clock;
  readonly #rate: WriteRate | undefined;
  #generation = 0;

  constructor(clock: Clock, { rateLimitsOn }: RateOptions = {}) {
    this.#clock = clock;
    this.#rate = rateLimitsOn && new WriteRate(rateLimitsOn, 1);
  }

  /** Lands a new generation at once. */
  put(uri: string, content: string | Uint8Array, details: Partial<StoredObject> = {}): StoredObject {
    const bytes = Buffer.from(content);
    const now = this.#clock.now();
    const generation = String(++this.#generation);
    const object = { uri, generation, sizeBytes: bytes.length, created: now, updated: now, metadata: {}, ...details };
    this.#live.set(uri, { object, bytes });
    return object;
  }

  async stat(uri: string): Promise<StoredObject | undefined> {
    return this.#live.get(uri)?.object;
  }

  async list(prefix: string, { after = "", limit, shallow }: ListOptions): Promise<StoredObject[]> {
    const uris = [...this.#live.keys()].filter((uri) => uri.startsWith(prefix) && uri > after);
    return uris
      .filter((uri) => !shallow || !uri.includes("/", prefix.length))
      .sort()
      .slice(0, limit)
      .map((uri) => this.#find(uri).object);
  }

  async checksum(uri: string, generation: string): Promise<string> {
    return checksumOf(this.read(uri, { generation }));
  }

  async *read(uri: string, { generation, start = 0, end }: ReadOptions = {}): AsyncGenerator<Uint8Array> {
    const bytes = this.#find(uri, generation).bytes.subarray(start, end);
    for (let offset = 0; offset < bytes.length; offset += CHUNK_BYTES) {
      yield bytes.subarray(offset, offset + CHUNK_BYTES);
    }
  }

  create(uri: string): ObjectWriter {
    const chunks: Uint8Array[] = [];
    return {
      write: async (chunk) => void chunks.push(Buffer.from(chunk)),
      close: async () => this.#write(uri, Buffer.concat(chunks)),
      abort: async () => void (chunks.length = 0),
    };
  }

  async copy(from: string, to: string, options: { generation?: string } = {}): Promise<void> {
    const { object, bytes } = this.#find(from, options.generation);
    this.#write(to, bytes, { contentEncoding: object.contentEncoding, metadata: object.metadata });
  }

  async delete(uri: string, { generation }: { generation?: string } = {}): Promise<void> {
    if (generation === undefined || this.#live.get(uri)?.object.generation === generation) this.#live.delete(uri);
  }

  #write(uri: string, bytes: Buffer, details?: Partial<StoredObject>): void {
    checkObjectName(uri);
    this.#rate?.spend([uri]);
    this.put(uri, bytes, details);
  }

  #find(uri: string, generation?: string): { object: StoredObject; bytes: Buffer } {
    const found = this.#live.get(uri);
    if (found && (generation === undefined || found.object.generation === generation)) return found;
    throw new ServiceError("not-found", `${uri} does not exist${generation ? ` at generation ${generation}` : ""}.`);
  }
}
