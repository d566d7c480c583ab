// Lays out `dist`. Node runs the chunks as CommonJS, which it can load from bytecode. Bundles are made of ES modules.
import { chmodSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { dirname } from "node:path";
import { build } from "esbuild";
import { chunks, INLINED } from "./build/chunks.mjs";
import { facadeOf, IMPORTER, toCommonJs } from "./build/commonjs.mjs";

/** What `weirflow build` starts from. */
const DEPLOYED = ["core/index.js", "functions/entry.js"];
/** The modules that are imported from outside, and the chunks that they stand for. */
const FACADES = {
  "core/index.js": "core/index.js",
  "testing/index.js": "testing/index.js",
  "load/pipeline.js": "cli/load/pipeline.js",
};

function write(path, text) {
  mkdirSync(dirname(`dist/${path}`), { recursive: true });
  writeFileSync(`dist/${path}`, text);
}

mkdirSync("dist", { recursive: true });
for (const name of readdirSync("dist")) if (name !== "types") rmSync(`dist/${name}`, { recursive: true });

const deployed = new Set(DEPLOYED);
for (const path of deployed) {
  write(`esm/${path}`, chunks.get(path).code);
  for (const imported of chunks.get(path).imports) deployed.add(imported);
}

for (const [path, chunk] of chunks) write(`commonjs/${path}`, await toCommonJs(path, chunk));
write(`commonjs/${IMPORTER.path}`, IMPORTER.code);
for (const folder of ["commonjs", "cli"]) write(`${folder}/package.json`, '{ "type": "commonjs" }\n');
for (const [path, chunk] of Object.entries(FACADES))
  write(path, facadeOf(`../commonjs/${chunk}`, chunks.get(chunk).exports));

const alone = {
  bundle: true,
  format: "cjs",
  platform: "node",
  target: "node20",
  supported: { "dynamic-import": false },
  define: { "import.meta.dirname": "__dirname", "import.meta.filename": "__filename" },
};
await build({ ...alone, entryPoints: ["cli/launch/main.ts", "cli/launch/thread.ts"], outdir: "dist/cli" });
chmodSync("dist/cli/main.js", 0o755);
// `weirflow build` copies this into each bundle, where CommonJS modules require it.
await build({ ...alone, entryPoints: ["functions/library-pack.ts"], outfile: "dist/functions/library-pack.cjs" });

const licenceOf = (name) => {
  const file = readdirSync(`node_modules/${name}`).find((each) => /^licen[cs]e/i.test(each));
  return `${name}\n\n${readFileSync(`node_modules/${name}/${file}`, "utf8")}`;
};
write("THIRD-PARTY-LICENCES.txt", INLINED.map(licenceOf).join("\n\n"));
