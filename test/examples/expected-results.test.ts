import { expect, test } from "vitest";
import belowMean from "../../examples/below-mean/pipeline.ts";
import birdstrikes from "../../examples/birdstrikes/pipeline.ts";
import earthquakes from "../../examples/earthquakes/pipeline.ts";
import flightsPerState from "../../examples/flights-per-state/pipeline.ts";
import maxTemperature from "../../examples/max-temperature/pipeline.ts";
import rainyDays from "../../examples/rainy-days/pipeline.ts";
import wordCount from "../../examples/word-count/pipeline.ts";
import { dataFile, expectedRows, needsData } from "../support/shared-data.ts";
import { world } from "../support/world.ts";

type World = ReturnType<typeof world>;
const HOUR = 3_600_000;

async function runOn(example: typeof wordCount, files: Record<string, string>) {
  const w = world({ splitBytes: 40_000 });
  const params = Object.entries(files).map(([name, file]) => [
    name,
    w.objects.put(`gs://in/${file}`, dataFile(file)).uri,
  ]);
  expect((await w.run(example, { dataset: "d", ...Object.fromEntries(params) })).error).toBeUndefined();
  return w;
}

/** The warehouse gives integers as text and timestamps to the microsecond, so each column is read as it is expected. */
async function expectTable(w: World, table: string, expectedName: string) {
  const expected = expectedRows(expectedName);
  const asExpected = ([name, value]: [string, unknown]) => {
    if (name.startsWith("window_")) return [name, new Date(value as string).toISOString()];
    return [name, typeof expected[0][name] === "number" ? Number(value) : value];
  };
  const rows = (await w.rows(`d.${table}`)).map((row) => Object.fromEntries(Object.entries(row).map(asExpected)));
  const sorted = (all: unknown[]) => all.map((row) => JSON.stringify(row)).sort();
  expect(sorted(rows)).toEqual(sorted(expected));
}

async function expectEarthquakes(w: World) {
  await expectTable(w, "quakes_hourly", "earthquakes.fixed-1h");
  await expectTable(w, "quakes_sliding", "earthquakes.sliding-6h-1h");
  await expectTable(w, "quake_swarms", "earthquakes.sessions-30m");
}

test.for([
  ["kinglear.word-counts", wordCount, "word_counts", { input: "beam/kinglear.txt" }],
  ["seattle-weather.rainy-days-per-month", rainyDays, "rainy_days", { input: "vega/seattle-weather.csv" }],
  ["weather.max-temp-per-location-month", maxTemperature, "max_temperature", { input: "vega/weather.csv" }],
  ["birdstrikes.per-state", birdstrikes, "birdstrikes", { input: "vega/birdstrikes.csv" }],
  [
    "flights.outbound-per-state",
    flightsPerState,
    "flights_per_state",
    { routes: "vega/flights-airport.csv", airports: "vega/airports.csv" },
  ],
] as const)("%s", async ([expectedName, example, table, files], context) => {
  needsData(context);
  await expectTable(await runOn(example, files), table, expectedName);
});

test("seattle-weather.below-mean", async (context) => {
  needsData(context);
  const rows = await (await runOn(belowMean, { input: "vega/seattle-weather.csv" })).rows("d.below_mean");
  const [{ count, mean_temp_max }] = expectedRows("seattle-weather.below-mean");
  expect(rows).toEqual([{ count: String(count), mean_temp_max: expect.closeTo(mean_temp_max, 9) }]);
});

test("the earthquake windows, from one file", async (context) => {
  needsData(context);
  await expectEarthquakes(await runOn(earthquakes, { input: "vega/earthquakes.by-updated.ndjson" }));
});

test("the earthquake windows, when the out-of-order file lands in 50 pieces", async (context) => {
  needsData(context);
  const lines = String(dataFile("vega/earthquakes.by-updated.ndjson")).split(/(?<=\n)/);
  const w = world();
  const deployed = w.deploy(earthquakes, { input: "gs://in/*.ndjson", delay: "160h", dataset: "d" });
  for (let piece = 0; piece < 50; piece++) {
    const [from, to] = [piece, piece + 1].map((n) => Math.round((n * lines.length) / 50));
    await deployed.land(`gs://in/${piece}.ndjson`, lines.slice(from, to).join(""));
    // Nearly the delay, so that the watermark follows the pieces as closely as it can.
    await deployed.pass(150 * HOUR);
  }
  await deployed.pass(11 * HOUR);
  expect((await w.rows("d.quakes_hourly")).length).toBeLessThan(20);
  await deployed.pass(170 * HOUR);
  await expectEarthquakes(w);
  expect(await w.deadLetters()).toEqual([]);
});
