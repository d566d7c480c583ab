// The four workloads beside Beam and DuckDB. Every program's answer must equal DuckDB's.
import assert from "node:assert/strict";
import { closeSync, openSync } from "node:fs";
import { join } from "node:path";
import { emptyFolder, fingerprint, MAIN, printTable, runPipeline, timed } from "./measure.mjs";
import { inputs, peers } from "./peers.mjs";

const WORKLOADS = ["ingest", "wordcount", "windows", "join"];
const IN_BEAM_TYPESCRIPT = ["ingest", "wordcount"];

export async function speed({ rows, seed, repeats }) {
  /** For each program, the best of the repeats and its answer. They take turns, so a slow spell falls on them all. */
  const race = async (programs) => {
    const results = {};
    for (let round = 1; round <= repeats; round++) {
      for (const [who, run] of Object.entries(programs)) {
        const out = emptyFolder("out");
        const seconds = Math.min(run(out).seconds, results[who]?.seconds ?? Infinity);
        results[who] = { seconds, answer: round === repeats && (await fingerprint(out)) };
      }
    }
    return results;
  };

  const intoTable = (data) => (out) => {
    const run = runPipeline("ingest-table", { data });
    const file = openSync(join(out, "rows.jsonl"), "w");
    timed([process.execPath, MAIN, "rows", "bench.orders", "--dir", run.dir], { stdio: ["ignore", file, "pipe"] });
    closeSync(file);
    return run;
  };

  const compare = async (name, data, others, more = {}) => {
    const results = await race({
      weirflow: (out) => runPipeline(name, { data, out }),
      ...more,
      ...Object.fromEntries([...others, "duckdb"].map((peer) => [peer, (out) => peers[peer](name, data, out)])),
    });
    for (const [who, { answer }] of Object.entries(results))
      assert.equal(answer, results.duckdb.answer, `${who} on ${name}`);
    console.error(`${name}: all agree on ${results.duckdb.answer}`);
    return results;
  };

  const data = inputs(rows, seed);
  const table = new Map();
  for (const name of WORKLOADS) {
    const others = ["beamPython", ...(IN_BEAM_TYPESCRIPT.includes(name) ? ["beamTypeScript"] : [])];
    table.set(name, await compare(name, data, others, name === "ingest" ? { intoTable: intoTable(data) } : {}));
  }
  const ingest = table.get("ingest");
  table.set("ingest into the table", { weirflow: ingest.intoTable, beamPython: ingest.beamPython });
  table.set("ingest, 1,000 rows", await compare("ingest", inputs(1000, seed), ["beamPython"]));

  const ratio = (results, peer) => results[peer].seconds / results.weirflow.seconds;
  const cell = (results, peer) =>
    results[peer]
      ? `${results[peer].seconds.toFixed(2)} s (${ratio(results, peer).toFixed(peer === "duckdb" ? 2 : 1)}x)`
      : "";
  printTable(
    ["workload", "weirflow", "Beam Python, 2 workers", "Beam TypeScript", "DuckDB"],
    [...table].map(([name, results]) => [
      name,
      `${results.weirflow.seconds.toFixed(2)} s`,
      ...["beamPython", "beamTypeScript", "duckdb"].map((peer) => cell(results, peer)),
    ]),
  );
  const mean = (peer) =>
    WORKLOADS.reduce((product, name) => product * ratio(table.get(name), peer), 1) ** (1 / WORKLOADS.length);
  console.log(`Geometric mean: ${mean("beamPython").toFixed(1)}x Beam Python, ${mean("duckdb").toFixed(2)}x DuckDB.\n`);
}
