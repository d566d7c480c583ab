import { existsSync, mkdirSync, renameSync, writeFileSync } from "node:fs";
import { readFile } from "node:fs/promises";
import { dirname, extname, join, resolve } from "node:path";
import { pathToFileURL } from "node:url";
import { build, type BuildFailure, type Loader, type Plugin } from "esbuild";
import { WeirflowError } from "../../core/base/errors.ts";
import { digest } from "../../core/base/hash.ts";
import { distUrl } from "./dist.ts";

export interface CompiledPipeline {
  url: string;
  /** The user's files that went into it. */
  inputs: string[];
}

/** Compiles a pipeline file and the user's own modules into one file in `folder`, without checking types. */
export async function compilePipeline(file: string, folder: string): Promise<CompiledPipeline> {
  const path = resolve(file);
  if (!existsSync(path))
    throw new WeirflowError(
      "usage",
      `The pipeline file ${file} does not exist. Check its name, or start one with "weirflow init".`,
    );
  const requireShim = `import { createRequire as __createRequire } from "node:module"; const require = __createRequire(${JSON.stringify(path)});`;
  const result = await build({
    entryPoints: [path],
    outdir: folder,
    bundle: true,
    write: false,
    metafile: true,
    sourcemap: "inline",
    sourcesContent: false,
    format: "esm",
    platform: "node",
    target: "node20",
    logLevel: "silent",
    banner: { js: requireShim },
    plugins: [packagesInPlace, ownLocations],
  }).catch(explainBuildFailure);
  const [{ text }] = result.outputFiles;
  const compiled = join(folder, `${digest(text)}.mjs`);
  if (!existsSync(compiled)) {
    mkdirSync(folder, { recursive: true });
    writeFileSync(`${compiled}.${process.pid}`, text);
    renameSync(`${compiled}.${process.pid}`, compiled);
  }
  return {
    url: pathToFileURL(compiled).href,
    inputs: Object.keys(result.metafile.inputs).map((input) => resolve(input)),
  };
}

export function explainBuildFailure(failure: BuildFailure): never {
  const [first] = failure.errors ?? [];
  if (!first) throw failure;
  const place = first.location ? `${first.location.file}:${first.location.line}:${first.location.column + 1}: ` : "";
  throw new WeirflowError("invalid-pipeline", place + first.text, { cause: failure });
}

/** Installed packages are loaded from where they lie, and `weirflow` is always the one that is running. */
const packagesInPlace: Plugin = {
  name: "packages-in-place",
  setup(bundler) {
    bundler.onResolve({ filter: /^weirflow$/ }, () => ({ path: distUrl("core/index.js").href, external: true }));
    bundler.onResolve({ filter: /^[^./]/ }, async ({ path, kind, resolveDir, importer, pluginData }) => {
      if (pluginData === packagesInPlace || kind === "entry-point") return undefined;
      const found = await bundler.resolve(path, { kind, resolveDir, importer, pluginData: packagesInPlace });
      if (!/[\\/]node_modules[\\/].*\.(?:[cm]?js|node)$/.test(found.path)) return undefined;
      return { path: kind === "require-call" ? found.path : pathToFileURL(found.path).href, external: true };
    });
  },
};

/** `import.meta` goes on describing the user's own file, wherever the compiled one lies. */
const ownLocations: Plugin = {
  name: "own-locations",
  setup(bundler) {
    bundler.onLoad({ filter: /\.[cm]?[jt]s$/ }, async ({ path }) => {
      const contents = await readFile(path, "utf8");
      if (!contents.includes("import.meta")) return undefined;
      const { transform } = bundler.esbuild;
      const meta = { url: pathToFileURL(path).href, filename: path, dirname: dirname(path) };
      const define = Object.fromEntries(
        Object.entries(meta).map(([name, value]) => [`import.meta.${name}`, JSON.stringify(value)]),
      );
      const loader = extname(path).slice(-2) as Loader;
      return { contents: (await transform(contents, { loader, define, sourcemap: "inline", sourcefile: path })).code };
    });
  },
};
