import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { dataFile, expectedRows } from "../support/shared-data.ts";
import { LANDING, liveProject } from "./dev-server.ts";

const PIPELINE = `
  import { combiners, csv, fromFiles, lines, pipeline, toBigQuery, toFiles } from "weirflow";
  export default pipeline("public-data", (p) => {
    p.read(fromFiles("gs://landing/kinglear.txt", lines()))
      .flatMap((line) => (line.match(/[\\w']+/g) ?? []).map((word) => [word, 1]))
      .combinePerKey(combiners.sum)
      .map(([word, count]) => word + ": " + count)
      .write(toFiles("gs://results/counts", lines()));
    p.read(fromFiles("gs://landing/birdstrikes.csv", csv()))
      .map((strike) => [strike["Origin State"], Number(strike["Cost Total $"])])
      .groupByKey()
      .map(([state, grouped]) => {
        const costs = [...grouped];
        return { state, count: costs.length, total_cost: costs.reduce((a, b) => a + b) };
      })
      .write(toBigQuery("d.strikes", { schema: "state:STRING,count:FLOAT64,total_cost:FLOAT64" }));
    p.read(fromFiles("gs://landing/weather.csv", csv()))
      .map((day) => [[day.location, day.date.slice(0, 7)], Number(day.temp_max)])
      .combinePerKey(combiners.max)
      .map(([[location, month], max_temp_max]) => ({ location, month, max_temp_max }))
      .write(toBigQuery("d.hottest", { schema: "location:STRING,month:STRING,max_temp_max:FLOAT64" }));
  });`;

/** What Beam's own WordCount integration test expects of King Lear. */
const BEAM_CHECKSUM = "33535a832b7db6d78389759577d4ff495980b9c0";

export function publicDataProject() {
  const scratch = liveProject({
    "pipeline.ts": PIPELINE,
    [`${LANDING}/kinglear.txt`]: dataFile("beam/kinglear.txt"),
    [`${LANDING}/birdstrikes.csv`]: dataFile("vega/birdstrikes.csv"),
    [`${LANDING}/weather.csv`]: dataFile("vega/weather.csv"),
  });
  async function expectResults() {
    const results = join(scratch.folder, ".weirflow/buckets/results");
    const counts = readdirSync(results).flatMap(
      (name) => readFileSync(join(results, name), "utf8").match(/.*\n/g) ?? [],
    );
    expect(createHash("sha1").update(counts.sort().join("")).digest("hex")).toBe(BEAM_CHECKSUM);
    const sorted = (rows: object[]) => rows.map((row) => JSON.stringify(row)).sort();
    expect(sorted(await scratch.rows("d.strikes"))).toEqual(sorted(expectedRows("birdstrikes.per-state")));
    expect(sorted(await scratch.rows("d.hottest"))).toEqual(
      sorted(expectedRows("weather.max-temp-per-location-month")),
    );
  }
  return { ...scratch, expectResults };
}
