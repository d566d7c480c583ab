import type { ObjectWriter } from "../../ports/objects.ts";
import type { Runtime } from "../runtime.ts";

/**
 * A staged object. It is kept for exactly as long as some work's data holds a value of this shape, so store the whole
 * value and never the URI alone.
 */
export interface Staged {
  staged: string;
}

export interface StagedWriter extends ObjectWriter {
  readonly object: Staged;
}

/** A name for work that holds too many objects to list. While it is in use, nothing shared or lost is deleted. */
export const PIN_EVERYTHING = "everything";

/** Only objects with this extension may be named by more than one document. */
export const SHARED_EXTENSION = "blocks";

const STAGED_NAME = /\/(([0-9a-f]{16})-\d+)\.[a-z.]+$/;

/** The objects that one attempt writes, under names of its own. */
export class Staging {
  readonly written: Staged[] = [];
  readonly #runtime: Runtime;
  readonly #attempt: string;
  readonly #open = new Set<ObjectWriter>();
  #count = 0;

  constructor(runtime: Runtime, attempt: string) {
    this.#runtime = runtime;
    this.#attempt = attempt;
  }

  create(extension: string, location?: string): StagedWriter {
    const object = {
      staged: `${stagingPrefix(this.#runtime, location)}${this.#attempt}-${this.#count++}.${extension}`,
    };
    const writer = this.#runtime.objects.create(object.staged);
    this.written.push(object);
    this.#open.add(writer);
    return {
      object,
      write: (chunk) => writer.write(chunk),
      close: () => writer.close().then(() => void this.#open.delete(writer)),
      abort: () => writer.abort().then(() => void this.#open.delete(writer)),
    };
  }

  async put(extension: string, bytes: Uint8Array, location?: string): Promise<Staged> {
    const writer = this.create(extension, location);
    await writer.write(bytes);
    await writer.close();
    return writer.object;
  }

  async abortUnfinished(): Promise<void> {
    await Promise.allSettled([...this.#open].map((writer) => writer.abort()));
    this.#open.clear();
  }
}

export function stagingPrefix({ settings }: Pick<Runtime, "settings">, location = settings.stagingLocation): string {
  return `${location.replace(/\/+$/, "")}/${settings.namespace}/`;
}

/** What a document's `names` holds for a staged object. */
export function stagedName(uri: string): string {
  return STAGED_NAME.exec(uri)![1];
}

/** The attempt that wrote an object, or undefined if the object is not weirflow's. */
export function attemptOf(uri: string): string | undefined {
  return STAGED_NAME.exec(uri)?.[2];
}

/** The URIs of all the staged objects anywhere in `data`. */
export function stagedIn(data: unknown, found = new Set<string>()): Set<string> {
  if (typeof data !== "object" || data === null) return found;
  const { staged } = data as Partial<Staged>;
  if (typeof staged === "string" && STAGED_NAME.test(staged)) found.add(staged);
  for (const value of Object.values(data)) stagedIn(value, found);
  return found;
}
