import { type WatchedSource, watchedSources } from "../../core/io/files/watch-files.ts";
import type { Plan } from "../../core/plan/plan.ts";
import type { ListOptions, Objects, StoredObject } from "../../core/ports/objects.ts";

/** An object appears in a bucket whole, but a file is written bit by bit. It has landed once it has rested this long. */
const QUIET_MS = 2000;
/** A redirected command makes its file at once, and may take a while to write anything. */
const EMPTY_QUIET_MS = 6000;
const PAGE_SIZE = 5000;

/** A file that is renamed in keeps the time of its last write, so one that was finished earlier does not wait. */
function isStillLanding(sources: WatchedSource[], object: StoredObject): boolean {
  const restedMs = Date.now() - Math.min(object.updated, object.created);
  if (restedMs >= EMPTY_QUIET_MS || restedMs < -QUIET_MS) return false;
  if (object.sizeBytes === 0 && sources.some((source) => source.reads(object))) return true;
  return restedMs < QUIET_MS && sources.some((source) => source.watches(object.uri));
}

/** A listing without the watched files that are still being written, so that no catch-up or sweep takes half of one. */
export function listLanded(objects: Objects, sources: WatchedSource[]): Objects["list"] {
  return async (prefix: string, options: ListOptions) => {
    const landed: StoredObject[] = [];
    for (let { after } = options; ;) {
      const page = await objects.list(prefix, { ...options, after });
      landed.push(...page.filter((object) => !isStillLanding(sources, object)));
      if (page.length < options.limit || landed.length >= options.limit) return landed.slice(0, options.limit);
      after = page[page.length - 1].uri;
    }
  };
}

/**
 * Finds the files that have landed since it last looked. Listing works where file system events do not: on mounted
 * folders, and on folders that do not exist yet.
 */
export class LandingWatcher {
  readonly #sources: WatchedSource[];
  readonly #list: Objects["list"];
  #generations = new Map<string, string>();
  #scanMs = 0;

  constructor(objects: Objects, plan: Plan) {
    this.#sources = watchedSources(plan);
    this.#list = listLanded(objects, this.#sources);
  }

  /** Looking takes a tenth of the time at most, however many files there are. */
  get pauseMs(): number {
    return Math.max(250, 10 * this.#scanMs);
  }

  /** Files that `announce` fails to take are found again by the next scan. */
  async scan(announce: (objects: StoredObject[]) => Promise<void>): Promise<void> {
    const startedAt = performance.now();
    const found = new Map<string, StoredObject>();
    for (const { glob, watches } of this.#sources) {
      // A marker need not start as the glob's files do.
      const folder = glob.prefix.replace(/[^/]*$/, "");
      for (let after: string | undefined, isMore = true; isMore; isMore = after !== undefined) {
        const page = await this.#list(folder, { after, limit: PAGE_SIZE, shallow: glob.isShallow });
        for (const object of page) if (watches(object.uri)) found.set(object.uri, object);
        after = page[PAGE_SIZE - 1]?.uri;
      }
    }
    this.#scanMs = performance.now() - startedAt;
    const fresh = [...found.values()].filter(({ uri, generation }) => this.#generations.get(uri) !== generation);
    if (fresh.length > 0) await announce(fresh.sort((a, b) => a.created - b.created));
    this.#generations = new Map([...found].map(([uri, { generation }]) => [uri, generation]));
  }
}
