import { execFile } from "node:child_process";
import { mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { dirname, join, sep } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { build, type BuildOptions, type Plugin } from "esbuild";
import { zipSync } from "fflate";
import { invalidPipeline } from "../../core/base/errors.ts";
import type { Plan } from "../../core/plan/plan.ts";
import { explainBuildFailure } from "../host/compile-pipeline.ts";
import { distUrl } from "../host/dist.ts";
import { coldStartPlugins } from "./cold-start/index.ts";
import { filesOfPack, PRECOMPILE_SCRIPT } from "./cold-start/packed-libraries.ts";
import { packedRuntime, runtimePart } from "./cold-start/packed-runtime.ts";
import { type Manifest, shapeOf } from "./manifest.ts";
import { portableFiles } from "./portable-files.ts";

/** File contents by name. */
export type Bundle = Map<string, string>;

/** Its launcher finds only the functions that were registered with its own copy, so Cloud Build installs it. */
const FRAMEWORK = "@google-cloud/functions-framework";

/** What bundled CommonJS code expects to find. */
const COMMONJS_NAMES =
  'import{createRequire as __createRequire}from"node:module";const require=__createRequire(import.meta.url),__dirname=import.meta.dirname,__filename=import.meta.filename;';

/** For a `.js` file, the launcher would first load a library to learn from package.json what kind of module it is. */
const MAIN = "index.mjs";

/** Maps are read only for modules that load after they are switched on. */
const INDEX = 'process.setSourceMapsEnabled(true);\nawait import("./functions.js");\n';

/** Split, so that a function reads only what it uses. */
const BUNDLING: BuildOptions = {
  bundle: true,
  splitting: true,
  chunkNames: "chunk-[hash]",
  // Names stay, since code may read them. Shortening them and putting them back as each module loads costs more.
  minifySyntax: true,
  legalComments: "eof",
  format: "esm",
  platform: "node",
  target: "node20",
  logLevel: "silent",
  external: [FRAMEWORK],
};

/** A function that fails to start fails the deploy, and the revision before it goes on serving. */
const functionsModule = (path: string, plan: Plan): string => `
  import pipeline from ${JSON.stringify(path)};
  import { registerFunctions } from "generated:register";
  registerFunctions({
    ...pipeline,
    plan(params) {
      const plan = pipeline.plan(params);
      if (JSON.stringify([plan.functionNames, plan.nodes.map((node) => node.name)]) === ${JSON.stringify(shapeOf(plan))}) return plan;
      throw new Error("These params give another graph than the one that was built. Run weirflow build with them.");
    },
  });`;

/** The user's code, weirflow's and all that they import. */
export async function bundlePipeline(file: string, plan: Plan): Promise<Bundle> {
  const path = realpathSync(file);
  const folder = dirname(path);
  const dist = fileURLToPath(distUrl(""));
  const packed = await packedRuntime(BUNDLING, dist).catch(explainBuildFailure);
  const modules = {
    "generated:functions": functionsModule(path, plan),
    "generated:register": runtimePart("functions"),
    weirflow: runtimePart("weirflow"),
  };
  const result = await build({
    ...BUNDLING,
    entryPoints: { functions: "generated:functions", pipeline: path },
    absWorkingDir: folder,
    outdir: folder,
    write: false,
    metafile: true,
    sourcemap: "external",
    sourcesContent: false,
    banner: { js: COMMONJS_NAMES },
    plugins: [generated(modules, folder), ...coldStartPlugins(packed, dist)],
  }).catch(explainBuildFailure);

  const framework = join(dirname(createRequire(import.meta.url).resolve(FRAMEWORK)), "../../package.json");
  const { version } = JSON.parse(readFileSync(framework, "utf8")) as { version: string };
  const packageJson = {
    private: true,
    type: "module",
    main: MAIN,
    scripts: { "gcp-build": PRECOMPILE_SCRIPT },
    dependencies: { [FRAMEWORK]: version },
  };
  return new Map([
    ["package.json", `${JSON.stringify(packageJson, null, 2)}\n`],
    [MAIN, INDEX],
    ...portableFiles(result, folder),
    ...(await filesOfPack(packed, dist)),
  ]);
}

function generated(modules: Record<string, string>, resolveDir: string): Plugin {
  return {
    name: "generated",
    setup(bundler) {
      bundler.onResolve({ filter: /^generated:|^weirflow$/ }, ({ path }) => ({ path, namespace: "generated" }));
      bundler.onLoad({ filter: /./, namespace: "generated" }, ({ path }) => ({ contents: modules[path], resolveDir }));
      bundler.onResolve({ filter: /^weirflow\/testing$/ }, () => ({
        errors: [{ text: "weirflow/testing cannot be deployed. Import it only from tests." }],
      }));
      bundler.onLoad({ filter: /\.node$/ }, () => ({
        errors: [{ text: "This package holds native code, which cannot be bundled. Use a pure JavaScript one." }],
      }));
    },
  };
}

export function zipBundle(bundle: Bundle): Uint8Array {
  const entries = [...bundle].map(([name, text]) => [name, Buffer.from(text)] as const);
  // A zip holds local time, so this is the same in every time zone.
  return zipSync(Object.fromEntries(entries), { mtime: new Date(2020, 0, 15, 12) });
}

/** Builds the graph from the bundle alone, in an empty folder, as a function will. */
export async function checkBundle(bundle: Bundle, manifest: Manifest): Promise<void> {
  const script = `
    import("./pipeline.js")
      .then((module) => module.default.plan(${JSON.stringify(manifest.params)}).signature)
      .then((signature) => signature === "${manifest.signature}" ? "" : "It builds a different graph each time.", (error) => error.message)
      .then((problem) => { require("node:fs").writeFileSync("problem.txt", problem); process.exit(); });`;
  const folder = realpathSync(mkdtempSync(join(tmpdir(), "weirflow-")));
  try {
    for (const [name, text] of bundle) writeFileSync(join(folder, name), text);
    await promisify(execFile)(process.execPath, ["--input-type=commonjs", "--eval", script], { cwd: folder });
    const problem = readFileSync(join(folder, "problem.txt"), "utf8").replaceAll(folder + sep, "");
    if (!problem) return;
    throw invalidPipeline(
      `The pipeline would not start in the cloud: ${problem}\nOnly what it imports is deployed, so import a JSON file rather than reading it, or read it from a bucket.`,
    );
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}
