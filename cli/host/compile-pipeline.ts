import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  statSync,
  writeFileSync,
} from "node:fs";
import { readFile } from "node:fs/promises";
import { dirname, extname, join, resolve } from "node:path";
import { fileURLToPath, pathToFileURL } from "node:url";
import type * as Esbuild from "esbuild";
import type { BuildFailure, Loader, OnResolveResult, Plugin } from "esbuild";
import { WeirflowError } from "../../core/base/errors.ts";
import { digest } from "../../core/base/hash.ts";
import { requirePackage } from "../../core/base/require-package.ts";
import { distUrl } from "./dist.ts";
import { withQuickSpreads } from "./quick-spreads.ts";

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
  if (!/\.[cm]?[jt]s$/.test(path) || !statSync(path).isFile())
    throw new WeirflowError("usage", `${file} is not a pipeline file. Name a .ts, .mts, .js or .mjs file.`);
  const requireShim = `import { createRequire as __createRequire } from "node:module"; const require = __createRequire(${JSON.stringify(path)});`;
  mkdirSync(folder, { recursive: true });
  // The source map's paths are relative to where Node finds the file.
  const realFolder = realpathSync(folder);
  const result = await requirePackage<typeof Esbuild>("esbuild")
    .build({
      entryPoints: [path],
      outdir: realFolder,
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
    })
    .catch(explainBuildFailure);
  const text = await withQuickSpreads(result.outputFiles[0].text);
  const compiled = join(folder, `${process.pid}-${digest(text)}.mjs`);
  if (!existsSync(compiled)) writeFileSync(compiled, text);
  removeOrphans(folder);
  const inputs = Object.keys(result.metafile.inputs).filter((input) => !input.startsWith(`${COMMONJS}:`));
  return { url: pathToFileURL(compiled).href, inputs: inputs.map((input) => resolve(input)) };
}

/** Whether two compiled files, perhaps of different processes, hold the same code. */
export function isSameCode(url: string, other: string): boolean {
  return url.split("-").at(-1) === other.split("-").at(-1);
}

/** A compiled file is named after its process, whose threads may load it for as long as that lives. */
function removeOrphans(folder: string): void {
  for (const name of readdirSync(folder)) {
    const pid = /^(\d+)-\w+\.mjs$/.exec(name)?.[1];
    try {
      if (pid) process.kill(Number(pid), 0);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === "ESRCH") rmSync(join(folder, name), { force: true });
    }
  }
}

export function explainBuildFailure(failure: BuildFailure): never {
  const [first] = failure.errors ?? [];
  if (!first) throw failure;
  const place = first.location ? `${first.location.file}:${first.location.line}:${first.location.column + 1}: ` : "";
  throw new WeirflowError("invalid-pipeline", place + first.text, { cause: failure });
}

const COMMONJS = "commonjs";

function isEsModule(file: string): boolean {
  if (!file.endsWith(".js")) return file.endsWith(".mjs");
  let folder = dirname(file);
  while (!existsSync(join(folder, "package.json"))) {
    if (folder === dirname(folder)) return false;
    folder = dirname(folder);
  }
  return (JSON.parse(readFileSync(join(folder, "package.json"), "utf8")) as { type?: string }).type === "module";
}

/** Installed packages are loaded from where they lie, and `weirflow` is always the one that is running. */
const packagesInPlace: Plugin = {
  name: "packages-in-place",
  setup(bundler) {
    const external = (path: string, kind: string): OnResolveResult => ({
      path: kind === "require-call" ? path : pathToFileURL(path).href,
      external: true,
    });
    bundler.onResolve({ filter: /^weirflow(?:\/testing)?$/ }, ({ path, kind }) =>
      external(fileURLToPath(distUrl(path === "weirflow" ? "core/index.js" : "testing/index.js")), kind),
    );
    bundler.onResolve({ filter: /./, namespace: COMMONJS }, ({ path, kind }) => external(path, kind));
    bundler.onResolve({ filter: /^[^./]/ }, async ({ path, kind, resolveDir, importer, pluginData }) => {
      if (pluginData === packagesInPlace || kind === "entry-point") return undefined;
      const found = await bundler.resolve(path, { kind, resolveDir, importer, pluginData: packagesInPlace });
      if (!/[\\/]node_modules[\\/].*\.(?:[cm]?js|node)$/.test(found.path)) return undefined;
      return isEsModule(found.path) ? external(found.path, kind) : { path: found.path, namespace: COMMONJS };
    });
    // Node finds only some of a CommonJS module's named exports. This way all work, as they do in a deployed bundle.
    bundler.onLoad({ filter: /./, namespace: COMMONJS }, ({ path }) => ({
      contents: `module.exports = require(${JSON.stringify(path)});`,
    }));
  },
};

/** `import.meta` and `__dirname` go on describing the user's own file, wherever the compiled one lies. */
const ownLocations: Plugin = {
  name: "own-locations",
  setup(bundler) {
    bundler.onLoad({ filter: /\.[cm]?[jt]s$/, namespace: "file" }, async ({ path }) => {
      const contents = await readFile(path, "utf8");
      if (!/import\.meta|__dirname|__filename/.test(contents)) return undefined;
      const locations = {
        "import.meta.url": pathToFileURL(path).href,
        "import.meta.filename": path,
        "import.meta.dirname": dirname(path),
        __filename: path,
        __dirname: dirname(path),
      };
      const define = Object.fromEntries(Object.entries(locations).map(([name, at]) => [name, JSON.stringify(at)]));
      const options = { loader: extname(path).slice(-2) as Loader, define, sourcefile: path };
      return { contents: (await bundler.esbuild.transform(contents, { ...options, sourcemap: "inline" })).code };
    });
  },
};
