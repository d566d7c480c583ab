// `npm start`: serves the orders pipeline's functions, lands its sample files, and prints the table.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { fileURLToPath } from "node:url";

const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const weirflow = here("../dist/cli/main.js");
const samples = here("orders/landing");
const params = JSON.parse(readFileSync(here("orders/params.json"), "utf8"));
const sampleRows = readdirSync(samples).flatMap((name) =>
  readFileSync(join(samples, name), "utf8").trim().split("\n").slice(1),
);

// This folder stands in for a Google Cloud project: gs://B/P is its file buckets/B/P.
const dir = mkdtempSync(join(tmpdir(), "weirflow-start-"));
const paramOptions = Object.entries(params).flatMap(([name, value]) => ["--param", `${name}=${value}`]);
const dev = spawn(process.execPath, [weirflow, "dev", here("orders/pipeline.ts"), "--dir", dir, ...paramOptions], {
  stdio: ["ignore", "inherit", "pipe"],
  timeout: 120_000,
});
const ended = once(dev, "exit");
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => dev.kill());

let rowsWritten = 0;
for await (const line of createInterface(dev.stderr)) {
  if (line.startsWith("Ctrl-C"))
    cpSync(samples, join(dir, "buckets", params.bucket, "orders"), { recursive: true, preserveTimestamps: true });
  else console.error(line);
  rowsWritten += Number(/(\d+) written/.exec(line)?.[1] ?? 0);
  if (rowsWritten === sampleRows.length) break;
}
dev.kill();
await ended;

const query = [weirflow, "query", `SELECT * FROM ${params.dataset}.orders ORDER BY id`, "--dir", dir];
process.exitCode =
  rowsWritten === sampleRows.length ? spawnSync(process.execPath, query, { stdio: "inherit" }).status : 1;
rmSync(dir, { recursive: true, force: true });
