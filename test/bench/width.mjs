// Every format, transform and write method, through `run`, `load` and `dev`, on a small input and a large one.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { copyFileSync, readdirSync, readFileSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { emptyFolder, MAIN, printTable, runPipeline, weirflow } from "./measure.mjs";
import { widthInputs } from "./width-inputs.mjs";

const SMALL_ROWS = 1000;
const DEV_DEADLINE_MS = 120_000;

/** Seconds from a file landing under `dev` until its output shows. */
async function throughDev(data) {
  const [landing, out, dir] = ["landing", "out", "state"].map(emptyFolder);
  const file = join(dir, "pipeline.mjs");
  writeFileSync(
    file,
    `import { csv, jsonl, pipeline, toFiles, watchFiles } from "weirflow";
     export default pipeline("dev", (p, { landing, out }) => p.read(watchFiles(landing + "/*.csv", csv())).write(toFiles(out + "/", jsonl())));`,
  );
  const args = [
    MAIN,
    "dev",
    file,
    "--dir",
    dir,
    "--port",
    "0",
    "--param",
    `landing=${landing}`,
    "--param",
    `out=${out}`,
  ];
  const dev = spawn(process.execPath, args, {
    stdio: "ignore",
    env: { ...process.env, METADATA_SERVER_DETECTION: "none" },
  });
  const land = async (name) => {
    const finished = () => readdirSync(out).filter((each) => each.endsWith(".jsonl")).length;
    const before = finished();
    copyFileSync(join(data, "plain.csv"), join(dir, name));
    const start = performance.now();
    renameSync(join(dir, name), join(landing, name));
    while (finished() === before) {
      assert(performance.now() - start < DEV_DEADLINE_MS, "dev wrote nothing");
      await sleep(10);
    }
    return { seconds: (performance.now() - start) / 1000 };
  };
  try {
    await land("first.csv");
    await sleep(1000);
    return await land("second.csv");
  } finally {
    dev.kill();
    await once(dev, "exit");
  }
}

export async function width({ rows, only }) {
  const sizes = [SMALL_ROWS, rows];
  const folders = [await widthInputs(SMALL_ROWS), await widthInputs(rows)];
  const out = emptyFolder("out");
  runPipeline("width", { case: "", data: "", out });
  const names = readdirSync(out).flatMap((name) => readFileSync(join(out, name), "utf8").trim().split("\n"));

  const run = (name, data, options) => runPipeline("width", { case: name, data, out: emptyFolder("out") }, options);
  const cases = new Map(
    names.map((name) => [
      `run: ${name}`,
      (data) => run(name, data, name.startsWith("read table") ? { dir: run("write table, JSON files", data).dir } : {}),
    ]),
  );
  for (const file of ["plain.csv", "european.csv", "wide.csv", "nested.jsonl", "plain.avro", "plain.parquet"]) {
    cases.set(`load: ${file}`, (data) => weirflow(["load", join(data, file), "--table", "bench.loaded"]));
  }
  cases.set("dev: a CSV file, from landing to output", throughDev);

  const table = [];
  for (const [name, measure] of cases) {
    if (!name.includes(only)) continue;
    const results = [await measure(folders[0]), await measure(folders[1])];
    for (const { summary } of results) assert(!summary || summary.rowsWritten > 0, `${name} wrote nothing`);
    table.push([
      name,
      ...results.map(({ seconds }) => `${seconds.toFixed(2)} s`),
      results[1].peakMiB ? `${results[1].peakMiB.toFixed(0)} MiB` : "",
    ]);
    console.error(table.at(-1).join("  "));
  }
  printTable(["case", ...sizes.map((size) => `${size.toLocaleString("en")} rows`), "peak memory"], table);
}
