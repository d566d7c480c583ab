// Compiles the package into a few chunks. Every thread loads them, and Node spends a millisecond or two on each module.
import { readFileSync } from "node:fs";
import { relative, resolve, sep } from "node:path";
import { build } from "esbuild";

const COMMAND = "cli/main.ts";
const ENTRY_POINTS = [
  COMMAND,
  "core/index.ts",
  "testing/index.ts",
  "functions/entry.ts",
  "cli/host/worker.ts",
  "cli/dev/instance-main.ts",
  "cli/load/pipeline.ts",
];
/** What running any pipeline takes. */
const PIPELINES_USE = ["core/index.ts", "functions/dispatch.ts"];
/** What a command that runs one takes as well. */
const COMMANDS_USE = ["cli/commands/run.ts"];
/** Libraries that are compiled in, since a run takes them too or since they cannot be required. */
export const INLINED = [
  "acorn",
  "big.js",
  "birpc",
  "commander",
  "fflate",
  "hyparquet",
  "jsonc-parser",
  "lossless-json",
  "ms",
  "p-map",
  "picomatch",
  "tinyqueue",
  "udsv",
];

const { dependencies } = JSON.parse(readFileSync("package.json", "utf8"));
const options = {
  entryPoints: ENTRY_POINTS,
  outdir: "dist",
  write: false,
  metafile: true,
  outbase: ".",
  chunkNames: "chunks/[name]-[hash]",
  bundle: true,
  splitting: true,
  external: Object.keys(dependencies).filter((name) => !INLINED.includes(name)),
  // Its main file is UMD, whose requires a bundler cannot follow.
  alias: { "jsonc-parser": "jsonc-parser/lib/esm/main.js" },
  format: "esm",
  platform: "node",
  target: "node20",
  logLevel: "warning",
};

const { metafile } = await build(options);

function importedAtOnce(roots) {
  const files = new Set(roots);
  for (const file of files) {
    for (const { path, kind, external } of metafile.inputs[file].imports)
      if (kind !== "dynamic-import" && !external) files.add(path);
  }
  return files;
}

// esbuild makes a chunk for each set of entries that share a module. If they all share everything in use, that is one.
const entries = new Set(Object.values(metafile.outputs).map(({ entryPoint }) => entryPoint));
const [usedByPipelines, usedByCommands] = [importedAtOnce(PIPELINES_USE), importedAtOnce([COMMAND, ...COMMANDS_USE])];
const usedByMain = metafile.inputs[COMMAND].imports.filter(({ external }) => !external).map(({ path }) => path);

function sharedBy(file) {
  if (!entries.has(file) || file === COMMAND) return [];
  if (ENTRY_POINTS.includes(file)) return PIPELINES_USE;
  if (usedByPipelines.has(file)) return [];
  const isCommand = file.startsWith("cli/") && [...importedAtOnce([file])].some((each) => usedByCommands.has(each));
  return isCommand ? [...usedByMain, ...PIPELINES_USE, ...COMMANDS_USE] : PIPELINES_USE;
}

const shareChunks = {
  name: "share-chunks",
  setup(bundler) {
    bundler.onLoad({ filter: /\.ts$/ }, ({ path }) => {
      const file = relative(".", path).replaceAll(sep, "/");
      const imports = sharedBy(file).map((each) => (each === file ? "" : `import ${JSON.stringify(resolve(each))};`));
      return { contents: readFileSync(path, "utf8") + imports.join(""), loader: "ts" };
    });
  },
};

const result = await build({ ...options, minifyWhitespace: true, lineLimit: 200, plugins: [shareChunks] });

/** ES modules, by their paths under `dist`. */
export const chunks = new Map(
  Object.entries(result.metafile.outputs).map(([path, { imports, exports }]) => [
    path.slice("dist/".length),
    {
      code: result.outputFiles.find((file) => file.path === resolve(path)).text,
      imports: imports.filter(({ external }) => !external).map((each) => each.path.slice("dist/".length)),
      packages: imports.filter(({ external, kind }) => external && kind === "import-statement").map(({ path }) => path),
      exports,
    },
  ]),
);
