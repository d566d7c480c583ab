// Compiles the package into a few shared chunks: Node starts much faster on those than on hundreds of modules.
import { chmodSync, existsSync, rmSync } from "node:fs";
import { build } from "esbuild";

const entryPoints = [
  "core/index.ts",
  "testing/index.ts",
  "functions/entry.ts",
  "cli/main.ts",
  "cli/host/worker.ts",
  "cli/dev/instance.ts",
  "cli/load/pipeline.ts",
];

rmSync("dist/chunks", { recursive: true, force: true });
await build({
  entryPoints: entryPoints.filter((path) => existsSync(path)),
  outdir: "dist",
  outbase: ".",
  chunkNames: "chunks/[name]-[hash]",
  bundle: true,
  splitting: true,
  packages: "external",
  format: "esm",
  platform: "node",
  target: "node20",
  logLevel: "warning",
});
chmodSync("dist/cli/main.js", 0o755);
