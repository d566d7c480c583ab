import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { WeirflowError } from "../../core/base/errors.ts";
import { distUrl } from "../host/dist.ts";
import type { Manifest } from "./manifest.ts";

const MANIFEST = "manifest.json";

/**
 * Copies the module beside the manifest and the bundle, where it serves as a root. It replaces what an earlier build
 * wrote, and nothing else: the folder also holds Terraform's state.
 */
export function writeRoot(out: string, manifest: Manifest, zip: Uint8Array): void {
  const module = distUrl("../terraform/");
  const moduleFiles = readdirSync(module).filter((name) => name.endsWith(".tf") || name === "firestore-indexes.json");
  const contents = new Map<string, Uint8Array>([
    ...moduleFiles.map((name) => [name, readFileSync(new URL(name, module))] as const),
    ["bundle.zip", zip],
  ]);
  const files = [MANIFEST, ...contents.keys()].sort();

  mkdirSync(out, { recursive: true });
  const present = readdirSync(out);
  const earlier = earlierBuild(out);
  if (earlier.pipeline !== undefined && earlier.pipeline !== manifest.pipeline) {
    throw new WeirflowError(
      "usage",
      `${out} holds the build of "${earlier.pipeline}", which applying this one would destroy. Give each pipeline its own --out.`,
    );
  }
  const foreign = files.find((name) => present.includes(name) && !earlier.files?.includes(name));
  if (foreign) {
    throw new WeirflowError("usage", `${join(out, foreign)} is not from weirflow build. Choose another --out.`);
  }

  for (const name of present) if (earlier.files?.includes(name) && !files.includes(name)) rmSync(join(out, name));
  writeFileSync(join(out, MANIFEST), `${JSON.stringify({ ...manifest, files }, null, 2)}\n`);
  for (const [name, bytes] of contents) writeFileSync(join(out, name), bytes);
}

function earlierBuild(out: string): { pipeline?: string; files?: string[] } {
  const path = join(out, MANIFEST);
  return existsSync(path) ? (JSON.parse(readFileSync(path, "utf8")) as object) : {};
}
