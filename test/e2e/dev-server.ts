import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, renameSync, utimesSync } from "node:fs";
import { dirname, join } from "node:path";
import { onTestFinished } from "vitest";
import { eventually, MAIN, project } from "../support/command.ts";

export function childrenOf(pid: number) {
  const processes = execFileSync("ps", ["-A", "-o", "pid=,ppid=,args="], { encoding: "utf8" }).trim().split("\n");
  return processes
    .map((line) => line.trim().split(/\s+/))
    .filter(([, parent]) => Number(parent) === pid)
    .map(([child, , ...command]) => ({ pid: Number(child), command: command.join(" ") }));
}

export function isAlive(pid: number) {
  try {
    return process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** A scratch project in which long-running commands can be started. */
export function liveProject(files: Parameters<typeof project>[0]) {
  const scratch = project(files);

  function start(args: string[], env = {}) {
    const child = spawn(process.execPath, [MAIN, ...args], { cwd: scratch.folder, env: { ...process.env, ...env } });
    const ended = once(child, "exit");
    let output = "";
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (output += chunk));
    const stop = async (signal: NodeJS.Signals = "SIGTERM") => (child.kill(signal), (await ended)[0]);
    onTestFinished(async ({ task }) => {
      await stop();
      if (task.result?.state === "fail") console.error(`weirflow ${args.join(" ")} said:\n${output}`);
    });
    /** Waits until the command has printed something, and fails at once if it ends first. */
    async function says(pattern: RegExp) {
      await eventually(() => {
        if (!pattern.test(output) && child.exitCode === null) throw new Error(`Still waiting for ${pattern}.`);
      });
      const match = pattern.exec(output);
      if (!match) throw new Error(`It ended without printing ${pattern}.`);
      return match;
    }
    const rowsWritten = () =>
      [...output.matchAll(/^Rows:.*?([\d,]+) written/gm)].reduce(
        (sum, [, n]) => sum + Number(n.replaceAll(",", "")),
        0,
      );
    const writes = (count: number) =>
      eventually(() => {
        if (rowsWritten() < count) throw new Error(`${rowsWritten()} of ${count} rows are written.`);
      });
    return { pid: child.pid!, output: () => output, says, writes, stop, ended };
  }

  return {
    ...scratch,
    start,
    dev: async (args: string[] = [], env = {}) => {
      const server = start(["dev", "pipeline.ts", ...args], env);
      await server.says(/Ctrl-C stops/);
      return server;
    },
    /** Renames in a file that was finished a while ago. */
    land: (path: string, content: string | Uint8Array) => {
      scratch.write("incoming", content);
      const [from, to] = [join(scratch.folder, "incoming"), join(scratch.folder, path)];
      utimesSync(from, 1e9, 1e9);
      mkdirSync(dirname(to), { recursive: true });
      renameSync(from, to);
    },
    rows: async (table: string) => {
      const { stdout } = await scratch.weirflow("rows", table);
      return stdout
        .split("\n")
        .filter(Boolean)
        .map((line) => JSON.parse(line));
    },
  };
}

export const LANDING = ".weirflow/buckets/landing";

/** Each ID in `gs://landing/*.csv` becomes a row of `d.ids`, after passing through `step`. */
export const idsPipeline = (step = "(row) => row", imports = "", glob = "gs://landing/*.csv") => `
  import { csv, pipeline, toBigQuery, watchFiles } from "weirflow";
  ${imports}
  const schema = "id:INT64";
  export default pipeline("ids", (p) => {
    p.read(watchFiles(${JSON.stringify(glob)}, csv({ schema }))).map(${step}).write(toBigQuery("d.ids", { schema }));
  });`;

export const range = (from: number, count: number) => Array.from({ length: count }, (_, i) => from + i);
export const idsFile = (ids: number[]) => `id\n${ids.join("\n")}\n`;
export const idsIn = (rows: { id: string }[]) => rows.map(({ id }) => Number(id)).sort((a, b) => a - b);
