import { mkdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import { build } from "esbuild";

const root = fileURLToPath(new URL("../..", import.meta.url));
// Inside the project, so that the bundle finds its packages.
const folder = join(root, ".cache", `simulation-${process.pid}`);

export function mutatedSource(mutation) {
  const sound = readFileSync(join(root, mutation.file), "utf8");
  const broken = sound.replace(mutation.replace, mutation.with);
  if (broken === sound)
    throw new Error(`The mutation "${mutation.name}" no longer matches ${mutation.file}. Update it.`);
  return broken;
}

/** Compiles a module of this folder with the product, broken by `mutation` if one is given, and gives the module's URL. */
export async function bundle(entry, mutation) {
  const outfile = join(folder, `${mutation?.name.replace(/\W+/g, "-") ?? "sound"}.mjs`);
  const contents = mutation && mutatedSource(mutation);
  const mutate = (bundler) =>
    bundler.onLoad({ filter: /\.ts$/ }, ({ path }) =>
      path === join(root, mutation.file) ? { contents, loader: "ts" } : undefined,
    );
  mkdirSync(folder, { recursive: true });
  await build({
    entryPoints: [join(root, "test/simulation", entry)],
    outfile,
    bundle: true,
    packages: "external",
    alias: { weirflow: join(root, "core/index.ts") },
    format: "esm",
    platform: "node",
    logLevel: "error",
    plugins: mutation ? [{ name: "mutate", setup: mutate }] : [],
  });
  return pathToFileURL(outfile).href;
}

export function removeBundles() {
  rmSync(folder, { recursive: true, force: true });
}
