import { resolve, sep } from "node:path";
import picomatch from "picomatch";
import { invalidPipeline, preview } from "../../base/errors.ts";
import { parseObjectUri } from "../../ports/objects.ts";

/** A `gs://` URI stays as it is, and a plain path becomes absolute. */
export function toUri(location: string, what: string): string {
  const scheme = typeof location === "string" ? /^([a-z][a-z0-9+.-]+):\/\//i.exec(location)?.[1] : "";
  if (location && scheme === undefined)
    return resolve(location).replaceAll(sep, "/") + (location.endsWith("/") ? "/" : "");
  if (scheme === "gs" && /^[a-z0-9][\w.-]*$/.test(parseObjectUri(location)?.bucket ?? "")) return location;
  throw invalidPipeline(
    `${what}: ${preview(location)} is not a place for files. Write it like "gs://bucket/folder/…", or as a plain path.`,
  );
}

/** Object names with `*`, `**`, `?`, `[a-z]` and `{a,b}`. One that ends in `/` matches all that lies below it. */
export class Glob {
  /** With any plain path made absolute. */
  readonly text: string;
  /** What every match starts with. */
  readonly prefix: string;
  readonly hasWildcards: boolean;
  /** Whether all its matches lie in one folder. */
  readonly isShallow: boolean;
  readonly #folder: string;
  readonly #matchesRest: (rest: string) => boolean;

  constructor(given: string, what: string) {
    toUri(given, what);
    const glob = given.endsWith("/") ? `${given}**` : /^gs:\/\/[^/]+$/.test(given) ? `${given}/**` : given;
    const firstWildcard = glob.search(/[*?[{]/);
    // The folder is taken as it is written, so that brackets in the working directory mean nothing.
    const folderLength = glob.lastIndexOf("/", firstWildcard < 0 ? glob.length : firstWildcard) + 1;
    const rest = glob.slice(folderLength);
    this.#folder = toUri(glob.slice(0, folderLength) || "./", what).replace(/\/\/$/, "/");
    this.#matchesRest = picomatch(rest.replace(/[()|+@]/g, "\\$&"), { nonegate: true });
    this.text = this.#folder + rest;
    this.hasWildcards = firstWildcard >= 0;
    this.prefix = this.#folder + (this.hasWildcards ? glob.slice(folderLength, firstWildcard) : rest);
    this.isShallow = !rest.includes("/") && !rest.includes("**");
  }

  /** The last folder that every match lies in. */
  get folderName(): string {
    return this.#folder.split("/").at(-2) ?? "";
  }

  matches(uri: string): boolean {
    // The console makes an empty object ending in "/" for each folder.
    if (uri.endsWith("/")) return false;
    return uri === this.text || (uri.startsWith(this.#folder) && this.#matchesRest(uri.slice(this.#folder.length)));
  }
}
