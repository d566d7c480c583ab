import { expect, test } from "vitest";
import type { Pipeline } from "weirflow";
import changeLog from "../../examples/change-log/pipeline.ts";
import correctedFiles from "../../examples/corrected-files/pipeline.ts";
import dailyReport from "../../examples/daily-report/pipeline.ts";
import nightlySnapshot from "../../examples/nightly-snapshot/pipeline.ts";
import { world } from "../support/world.ts";

async function rowsAfter(pipeline: Pipeline, table: string, ...files: [name: string, text: string][]) {
  const project = world();
  const live = project.deploy(pipeline, { input: "gs://in/*", dataset: "d" });
  for (const [name, text] of files) await live.land(`gs://in/${name}`, text);
  return project.rows(`d.${table}`);
}

test("corrected-files", async () => {
  const file = (amount: string): [string, string] => ["may.csv", `invoice,issued,amount\nA1,2026-05-01,${amount}\n`];
  expect(await rowsAfter(correctedFiles, "invoices", file("19.9"), file("9.9"))).toEqual([
    { invoice: "A1", issued: "2026-05-01", amount: "9.9", _source_file: "gs://in/may.csv" },
  ]);
});

test("nightly-snapshot", async () => {
  const night = (day: number): [string, string] => [`stock-2026-01-0${day}.csv`, `sku,in_stock\nkettle,${day}\n`];
  expect(await rowsAfter(nightlySnapshot, "stock", night(1), night(3), night(2))).toEqual([
    { sku: "kettle", in_stock: "3" },
  ]);
});

test("change-log", async () => {
  const change = (id: number, day: number, more: object): [string, string] => [
    `${id}-${day}.jsonl`,
    JSON.stringify({ id, changed_at: `2026-01-0${day}T00:00:00Z`, ...more }),
  ];
  const changes = [
    change(1, 2, { deleted: true }),
    change(1, 1, { city: "Oslo" }),
    change(2, 2, { city: "Bern" }),
    change(2, 1, { city: "Riga" }),
  ];
  expect(await rowsAfter(changeLog, "customers", ...changes)).toMatchObject([{ id: "2", city: "Bern" }]);
});

test("daily-report", async () => {
  const sale = (amount: string): [string, string] => [`${amount}.csv`, `day,amount\n2026-01-02,${amount}\n`];
  expect(await rowsAfter(dailyReport, "takings", sale("1.25"), sale("2.5"))).toEqual([
    { day: "2026-01-02", total: "3.75" },
  ]);
});
