// Runs and times whole processes, and fingerprints what they wrote.
import { spawnSync } from "node:child_process";
import { createReadStream, mkdirSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join, resolve } from "node:path";
import { createInterface } from "node:readline";
import { crc32 } from "node:zlib";

export const ROOT = resolve(import.meta.dirname, "../..");
export const CACHE = join(ROOT, ".cache/bench");
export const MAIN = join(ROOT, "dist/cli/main.js");

export function emptyFolder(name) {
  const folder = join(CACHE, name);
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  return folder;
}

/** Wall seconds from spawn to exit. It throws unless the command succeeds. */
export function timed([command, ...args], { env, ...options } = {}) {
  const environment = { ...process.env, METADATA_SERVER_DETECTION: "none", GOOGLE_CLOUD_PROJECT: "bench", ...env };
  const start = performance.now();
  const result = spawnSync(command, args, { encoding: "utf8", maxBuffer: 2 ** 28, env: environment, ...options });
  const seconds = (performance.now() - start) / 1000;
  if (result.status !== 0) throw new Error(`${command} ${args.join(" ")} failed:\n${result.error ?? result.stderr}`);
  return { seconds, stdout: result.stdout };
}

/** Runs the `weirflow` command by default on a fresh local folder, and gives its time, its peak memory and its JSON summary. */
export function weirflow(args, dir = emptyFolder("state")) {
  const peakFile = join(dir, "peak");
  const hook = join(import.meta.dirname, "report-peak.cjs");
  const command = [process.execPath, "--require", hook, MAIN, ...args, "--dir", dir, "--json"];
  const { seconds, stdout } = timed(command, { env: { PEAK_FILE: peakFile } });
  return { seconds, dir, peakMiB: Number(readFileSync(peakFile, "utf8")) / 1024, summary: JSON.parse(stdout) };
}

export function runPipeline(name, params, { args = [], dir } = {}) {
  const given = Object.entries(params).flatMap(([param, value]) => ["--param", `${param}=${value}`]);
  return weirflow(["run", join(import.meta.dirname, `pipelines/${name}.ts`), ...given, ...args], dir);
}

/** The same for the same rows in any order, however each program spells a time or a number, or names a word. */
export async function fingerprint(folder) {
  let rows = 0;
  let sum = 0;
  const spelt = ([name, value]) => {
    if (name === "placed_at") return Date.parse(value.replace(" ", "T").replace(/\+00$/, "Z"));
    return name === "id" || name === "quantity" ? Number(value) : value;
  };
  for (const name of readdirSync(folder)) {
    for await (const line of createInterface({ input: createReadStream(join(folder, name)) })) {
      const fields = Object.entries(JSON.parse(line.replace('{"element":', '{"word":'))).sort(([a], [b]) =>
        a < b ? -1 : 1,
      );
      sum = (sum + crc32(JSON.stringify(fields.map((field) => [field[0], spelt(field)])))) % 2 ** 52;
      rows++;
    }
  }
  return `${rows} rows, checksum ${sum}`;
}

export function printTable(header, rows) {
  for (const cells of [header, header.map(() => "---"), ...rows]) console.log(`| ${cells.join(" | ")} |`);
  console.log();
}
