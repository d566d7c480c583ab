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
  "cli/dev/instance.ts",
  "cli/load/pipeline.ts",
];
/** What running any pipeline takes. */
const ALWAYS_USED = ["core/index.ts", "functions/dispatch.ts"];
/** Small libraries that it takes too, which are compiled in. */
const INLINED = ["big.js", "birpc", "lossless-json", "ms", "p-map", "picomatch", "tinyqueue", "udsv"];

const { dependencies } = JSON.parse(readFileSync("package.json", "utf8"));
const options = {
  entryPoints: ENTRY_POINTS,
  outdir: "dist",
  outbase: ".",
  chunkNames: "chunks/[name]-[hash]",
  bundle: true,
  splitting: true,
  external: Object.keys(dependencies).filter((name) => !INLINED.includes(name)),
  format: "esm",
  platform: "node",
  target: "node20",
  logLevel: "warning",
};

const { metafile } = await build({ ...options, write: false, metafile: true });
const used = new Set(ALWAYS_USED);
for (const file of used) {
  for (const { path, kind, external } of metafile.inputs[file].imports)
    if (kind !== "dynamic-import" && !external) used.add(path);
}

// esbuild makes a chunk for each set of entries that share a module. If they all share everything in use, that is one.
const entries = new Set(Object.values(metafile.outputs).map(({ entryPoint }) => entryPoint));
const importsOf = (files) => files.map((file) => `import ${JSON.stringify(resolve(file))};`).join("");
const shareOneChunk = {
  name: "share-one-chunk",
  setup(bundler) {
    bundler.onLoad({ filter: /\.ts$/ }, ({ path }) => {
      const file = relative(".", path).replaceAll(sep, "/");
      if (!entries.has(file) || file === COMMAND || (used.has(file) && !ENTRY_POINTS.includes(file))) return undefined;
      return {
        contents: readFileSync(path, "utf8") + importsOf(ALWAYS_USED.filter((each) => each !== file)),
        loader: "ts",
      };
    });
  },
};

rmSync("dist/chunks", { recursive: true, force: true });
await build({ ...options, minifyWhitespace: true, lineLimit: 200, plugins: [shareOneChunk] });
chmodSync("dist/cli/main.js", 0o755);

const licenceOf = (name) => {
  const file = readdirSync(`node_modules/${name}`).find((each) => /^licen[cs]e/i.test(each));
  return `${name}\n\n${readFileSync(`node_modules/${name}/${file}`, "utf8")}`;
};
writeFileSync("dist/THIRD-PARTY-LICENCES.txt", INLINED.map(licenceOf).join("\n\n"));
