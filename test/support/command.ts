import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { onTestFinished, vi } from "vitest";

export const ROOT = resolve(import.meta.dirname, "../..");
export const MAIN = join(ROOT, "dist/cli/main.js");

/** A scratch folder holding `files`, in which the built command can be run. Make it inside a test. */
export function project(files: Record<string, string | Uint8Array> = {}) {
  const folder = mkdtempSync(join(tmpdir(), "weirflow-"));
  onTestFinished(() => rmSync(folder, { recursive: true, force: true }));
  const write = (name: string, content: string | Uint8Array) => {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  };
  for (const [name, content] of Object.entries(files)) write(name, content);
  const exec = (file: string, args: string[], env = {}) =>
    new Promise<{ status: number; stdout: string; stderr: string }>((done) => {
      const options = { cwd: folder, maxBuffer: 2 ** 30, env: { ...process.env, ...env } };
      execFile(file, args, options, (error, stdout, stderr) =>
        done({ status: error ? Number(error.code ?? -1) : 0, stdout, stderr }),
      );
    });
  return { folder, write, exec, weirflow: (...args: string[]) => exec(process.execPath, [MAIN, ...args]) };
}

/** The text of a pipeline file, in which `body` starts on line 3. */
export const pipelineSource = (body: string, top = "") =>
  `import { csv, fromFiles, jsonl, pipeline, toBigQuery, toFiles, watchFiles } from "weirflow";${top}\nexport default pipeline("p", (p, params) => {\n${body}\n});`;

/** Starts the built command, and gathers what it prints. */
export function start(folder: string, ...args: string[]) {
  const child = spawn(process.execPath, [MAIN, ...args], { cwd: folder });
  onTestFinished(() => void child.kill("SIGKILL"));
  const output = { stdout: "", stderr: "" };
  for (const stream of ["stdout", "stderr"] as const) child[stream].on("data", (chunk) => (output[stream] += chunk));
  return { child, output, closed: once(child, "close") };
}

export const eventually = <T>(check: () => T | Promise<T>, timeout = 120_000) =>
  vi.waitFor(check, { timeout, interval: 100 });
