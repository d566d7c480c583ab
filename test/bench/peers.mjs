// The inputs and the programs that weirflow is timed against. Their scripts are kept outside this project.
import { existsSync, mkdirSync, renameSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { CACHE, emptyFolder, ROOT, timed } from "./measure.mjs";

const SCRIPTS = process.env.WEIRFLOW_BENCH_SCRIPTS ?? resolve(ROOT, "../shared/bench");
if (!existsSync(SCRIPTS)) {
  throw new Error("Set WEIRFLOW_BENCH_SCRIPTS to the folder with the input generator and the peers' workloads.");
}

export function inputs(rows, seed = 1) {
  const folder = join(CACHE, `data-${rows}-${seed}`);
  if (!existsSync(folder)) {
    const unfinished = emptyFolder("data");
    timed([process.execPath, join(SCRIPTS, "generate.mjs"), unfinished, String(rows), String(seed)]);
    renameSync(unfinished, folder);
  }
  return folder;
}

function python() {
  const environment = process.env.WEIRFLOW_BENCH_PYTHON_ENV ?? join(CACHE, "python");
  if (!existsSync(join(environment, "bin/python"))) {
    console.error("Installing Beam's Python SDK and DuckDB…");
    const packages = ["python=3.11", "apache-beam", "python-duckdb"];
    timed(["micromamba", "create", "-y", "-q", "-p", environment, "-c", "conda-forge", ...packages]);
  }
  return join(environment, "bin/python");
}

function beamTypeScript() {
  const cwd = join(CACHE, "beam-typescript");
  if (!existsSync(join(cwd, "node_modules/apache-beam"))) {
    console.error("Installing Beam's TypeScript SDK…");
    mkdirSync(cwd, { recursive: true });
    writeFileSync(join(cwd, "package.json"), "{}");
    timed(["npm", "install", "--ignore-scripts", "apache-beam", "udsv"], { cwd });
  }
  return cwd;
}

const pythonEnv = { PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION: "python", PYTHONDONTWRITEBYTECODE: "1" };

/** Each takes a workload's name, the input folder and the output folder. */
export const peers = {
  beamPython: (...args) => timed([python(), join(SCRIPTS, "beam_workloads.py"), ...args, "2"], { env: pythonEnv }),
  beamTypeScript: (...args) =>
    timed([process.execPath, join(SCRIPTS, "beam_ts.cjs"), ...args], { cwd: beamTypeScript() }),
  duckdb: (...args) => timed([python(), join(SCRIPTS, "duckdb_workloads.py"), ...args], { env: pythonEnv }),
};
