// Compiles the package into a few chunks. Every thread loads them, and Node spends a millisecond or two on each module.
import { chmodSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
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
/** Small libraries that it takes too, which are compiled in. */
const INLINED = ["big.js", "birpc", "jsonc-parser", "lossless-json", "ms", "p-map", "picomatch", "tinyqueue", "udsv"];

const { dependencies } = JSON.parse(readFileSync("package.json", "utf8"));
const options = {
  entryPoints: ENTRY_POINTS,
  outdir: "dist",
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

const { metafile } = await build({ ...options, write: false, metafile: true });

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

rmSync("dist/chunks", { recursive: true, force: true });
await build({ ...options, minifyWhitespace: true, lineLimit: 200, plugins: [shareChunks] });
chmodSync("dist/cli/main.js", 0o755);
// `weirflow build` copies this into each bundle, where CommonJS modules require it.
await build({
  entryPoints: ["functions/library-pack.ts"],
  outfile: "dist/functions/library-pack.cjs",
  define: { "import.meta.dirname": "__dirname", "import.meta.filename": "__filename" },
  format: "cjs",
  target: options.target,
});

const licenceOf = (name) => {
  const file = readdirSync(`node_modules/${name}`).find((each) => /^licen[cs]e/i.test(each));
  return `${name}\n\n${readFileSync(`node_modules/${name}/${file}`, "utf8")}`;
};
writeFileSync("dist/THIRD-PARTY-LICENCES.txt", INLINED.map(licenceOf).join("\n\n"));
