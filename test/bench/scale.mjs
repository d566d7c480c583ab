// Time at ten times the size, and memory on inputs built to exhaust it.
import assert from "node:assert/strict";
import { appendFileSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { emptyFolder, printTable, runPipeline } from "./measure.mjs";
import { inputs } from "./peers.mjs";

const seconds = (run) => `${run.seconds.toFixed(2)} s`;
const memory = (run) => `${run.peakMiB.toFixed(0)} MiB`;

function csvOf(count, row) {
  return `id,at\n${Array.from({ length: count }, (_, i) => `${row(i).join()}\n`).join("")}`;
}

export async function scale({ rows, seed, repeats, only }) {
  const [usual, tenfold] = [rows, 10 * rows].map((size) => inputs(size, seed));
  const run = (name, data, options) => runPipeline("scale", { case: name, data, out: emptyFolder("out") }, options);
  const growth = [];
  const compare = (name, measure) => {
    if (!name.includes(only)) return;
    // They take turns, and each counts at its best: a slow spell in the small run would flatter the growth.
    const rounds = Array.from({ length: repeats }, () => [measure(1), measure(10)]);
    const [small, large] = [0, 1].map((size) =>
      rounds.map((round) => round[size]).reduce((best, run) => (run.seconds < best.seconds ? run : best)),
    );
    console.error(`${name}: ${seconds(small)}, ${seconds(large)}`);
    growth.push([
      name,
      seconds(small),
      seconds(large),
      `${(large.seconds / small.seconds).toFixed(1)}x`,
      memory(small),
      memory(large),
    ]);
  };

  for (const name of ["ingest", "wordcount", "windows", "join"]) {
    compare(name, (times) => runPipeline(name, { data: times === 1 ? usual : tenfold, out: emptyFolder("out") }));
  }
  compare("1,000 small files into a table", (times) => {
    const data = emptyFolder("small");
    for (let file = 0; file < 1000 * times; file++)
      writeFileSync(
        join(data, `${file}.csv`),
        csvOf(10, (i) => [file * 10 + i, 0]),
      );
    const result = run("smallFiles", data);
    assert.equal(result.summary.rowsWritten, 10_000 * times);
    console.error(`${1000 * times} files took ${result.summary.loadJobs} load jobs`);
    return result;
  });
  compare("one small file, 100,000 windows open", (times) => {
    const data = emptyFolder("small");
    const start = Date.now() - 20 * 3_600_000;
    writeFileSync(
      join(data, "a.csv"),
      csvOf(100_000 * times, (i) => [i, start + Math.floor(i / 1000) * 60_000]),
    );
    const { dir } = run("openWindows", data);
    writeFileSync(
      join(data, "b.csv"),
      csvOf(10, (i) => [i, start]),
    );
    const result = run("openWindows", data, { dir });
    assert.deepEqual([result.summary.rowsRead, result.summary.rowsWritten, result.summary.deadLetters], [10, 0, 0]);
    return result;
  });
  printTable(["input", "usual size", "ten times", "growth", "memory", "memory at ten times"], growth);

  // With one worker the process runs one task at a time, as a function's instance does. Tasks write no temporary files.
  // The process also holds the stand-ins for Firestore and BigQuery, so a task's own memory is below its peak.
  const peaks = [];
  const alone = (label, name, data, rowsWritten) => {
    if (!label.includes(only)) return;
    const result = run(name, typeof data === "function" ? data() : data, { args: ["--workers", "1"] });
    assert.equal(result.summary.rowsWritten, rowsWritten(result), label);
    peaks.push([label, seconds(result), memory(result)]);
    console.error(peaks.at(-1).join("  "));
  };
  const largeFile = () => {
    const folder = emptyFolder("large");
    const text = readFileSync(join(usual, "orders/0.csv"));
    const file = join(folder, "large.csv");
    writeFileSync(file, text);
    while (statSync(file).size < 2000 * rows) appendFileSync(file, text.subarray(text.indexOf("\n") + 1));
    return folder;
  };
  alone("a 2 GB file", "largeFile", largeFile, ({ summary }) => summary.rowsRead);
  rmSync(emptyFolder("large"), { recursive: true });
  alone("one key with 10M values", "hotKey", tenfold, () => 1);
  alone("5M distinct keys", "distinctKeys", tenfold, () => Math.min(10 * rows, 5_000_000));
  alone("2,000 destinations", "destinations", usual, () => rows);
  printTable(["input", "time on one worker", "peak memory of the whole process"], peaks);
}
