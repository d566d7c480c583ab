import { readFileSync } from "node:fs";

/** A file of the compiled package, from whichever chunk this ends up in. */
export function distUrl(path: string): URL {
  const here = import.meta.url;
  return new URL(path, here.slice(0, here.lastIndexOf("/dist/") + "/dist/".length));
}

export function packageVersion(): string {
  return (JSON.parse(readFileSync(distUrl("../package.json"), "utf8")) as { version: string }).version;
}
