import { existsSync, mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join, relative, resolve, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { messageOf, WeirflowError } from "../../core/base/errors.ts";
import { distUrl } from "../host/dist.ts";
import type { PlaceOptions } from "../options.ts";
import { say } from "../terminal/output.ts";
import { withFolder } from "./place.ts";
import { LANDED_SAMPLE, NEW_PROJECT, SAMPLE, SCAFFOLD, SCRIPTS } from "./scaffold.ts";

interface Manifest {
  [key: string]: unknown;
  scripts?: Record<string, string>;
  dependencies?: Record<string, string>;
  devDependencies?: Record<string, string>;
}

/** What `npm init` writes in place of a test script. */
const NO_TESTS = 'echo "Error: no test specified" && exit 1';

/** Starts a project in this folder. Files and scripts that are there already are left as they are. */
export async function init({ dir }: PlaceOptions): Promise<void> {
  const before = existsSync("package.json") ? readFileSync("package.json", "utf8") : undefined;
  const manifest = before === undefined ? newManifest() : parseManifest(before);
  await withFolder({ dir }, async () => {});
  const files = {
    ...SCAFFOLD,
    ...(before === undefined && NEW_PROJECT),
    [join(dir, "buckets", LANDED_SAMPLE)]: SAMPLE,
  };
  for (const [name, content] of Object.entries(files)) {
    const exists = existsSync(name);
    if (!exists) {
      mkdirSync(dirname(name), { recursive: true });
      writeFileSync(name, content, { flag: "wx" });
    }
    say(exists ? `Kept ${name}, which was there already.` : `Wrote ${name}`);
  }

  const scripts = (manifest.scripts ??= {});
  const added = Object.entries(SCRIPTS).flatMap(([usual, command]) => {
    if (Object.values(scripts).includes(command)) return [];
    const name = [usual, `${usual}:pipeline`].find((each) => (scripts[each] ?? NO_TESTS) === NO_TESTS);
    if (name !== undefined) scripts[name] = command;
    return name ?? [];
  });
  const isMissing = !(manifest.dependencies?.weirflow ?? manifest.devDependencies?.weirflow);
  if (isMissing) manifest.dependencies = { ...manifest.dependencies, weirflow: ownPackage() };
  if (added.length > 0 || isMissing) {
    const indent = /^[ \t]+/m.exec(before ?? "")?.[0] ?? 2;
    writeFileSync("package.json", `${JSON.stringify(manifest, null, indent)}\n`);
    say(
      before === undefined
        ? "Wrote package.json"
        : `Added to package.json: ${[...added, ...(isMissing ? ["weirflow"] : [])].join(", ")}`,
    );
  }
  say(
    `\nNext:${isMissing ? "\n  npm install" : ""}\n  npx weirflow run pipeline.ts\n  npx weirflow rows shop.orders\n  npx weirflow status`,
  );
}

/** The copy that is running. A bare version would be looked for in a registry, where the name may be another's. */
function ownPackage(): string {
  return `file:${relative("", fileURLToPath(distUrl(".."))).replaceAll(sep, "/")}`;
}

function newManifest(): Manifest {
  const words = basename(resolve())
    .toLowerCase()
    .match(/[a-z0-9]+/g);
  return { name: words?.join("-") ?? "pipeline", private: true, type: "module" };
}

function parseManifest(text: string): Manifest {
  try {
    return JSON.parse(text.replace(/^\ufeff/, "")) as Manifest;
  } catch (cause) {
    throw new WeirflowError("failed", `package.json is not valid JSON, so nothing was written: ${messageOf(cause)}`);
  }
}
