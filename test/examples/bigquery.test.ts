import { expect, test } from "vitest";
import { runPipeline } from "weirflow/testing";
import coldDays from "../../examples/cold-days/pipeline.ts";
import dailyTables from "../../examples/daily-tables/pipeline.ts";
import stationJoin from "../../examples/station-join/pipeline.ts";
import stationLookup from "../../examples/station-lookup/pipeline.ts";
import tornadoes from "../../examples/tornadoes/pipeline.ts";
import { world } from "../support/world.ts";

const day = (station: string, month: number, mean_temp: number | null, tornado = false) => ({
  station,
  month,
  mean_temp,
  tornado,
});
const given = {
  params: { dataset: "weather", month: "7", input: "gs://in/*.csv" },
  files: { "gs://in/a.csv": "station,temp\nA,1.5\nC,2\n" },
  tables: {
    "weather.days": {
      schema: "station:STRING,month:INT64,mean_temp:FLOAT64,tornado:BOOL",
      rows: [day("A", 1, 0, true), day("A", 7, 10, true), day("B", 7, 50, true), day("B", 7, null)],
    },
    "weather.stations": { schema: "station:STRING,country:STRING", rows: [{ station: "A", country: "NO" }] },
  },
};
const valuesIn = (rows: object[]) => rows.map((row) => Object.values(row).join()).sort();

test.each([
  [tornadoes, { tornadoes: ["1,1", "7,2"] }],
  [coldDays, { cold_days: ["A,7,10"], warmest: ["1,0", "7,50"] }],
  [stationJoin, { station_days: ["A,NO,2", "B,,2"] }],
  [stationLookup, { readings: ["A,1.5,NO", "C,2,"] }],
])("the example $0.name gives its tables, also under faults", async (example, expected) => {
  const result = await runPipeline(example, { ...given, simulate: 3 });
  for (const [table, rows] of Object.entries(expected)) expect(valuesIn(result.rows(`weather.${table}`))).toEqual(rows);
});

test("the example daily-tables puts each hour's counts in that day's table", async () => {
  const w = world();
  const deployed = w.deploy(dailyTables, { dataset: "traffic", topic: "views" });
  for (const pages of [["/a", "/a", "/b"], ["/a"]]) {
    await deployed.queue.publish(
      "views",
      pages.map((page) => ({ data: Buffer.from(page) })),
    );
    await deployed.pass(0);
    await deployed.pass(24 * 3_600_000);
  }
  expect(valuesIn(await w.rows("traffic.views_20270101"))).toEqual([
    "2027-01-01T00:00:00.000000Z,/a,2",
    "2027-01-01T00:00:00.000000Z,/b,1",
  ]);
  expect(valuesIn(await w.rows("traffic.views_20270102"))).toEqual(["2027-01-02T00:00:00.000000Z,/a,1"]);
});
