import { expect, test } from "vitest";
import { runPipeline } from "weirflow/testing";
import folderExports from "../../examples/folder-exports/pipeline.ts";

test("only the finished folder is loaded, in one job, and then archived", async () => {
  const part = (sku: string) => `sku,counted,quantity\n${sku},2026-12-31,1\n`;
  const result = await runPipeline(folderExports, {
    params: { bucket: "b", dataset: "d" },
    files: {
      "gs://b/stock/mon/0.csv": part("bolt"),
      "gs://b/stock/mon/1.csv": part("nut"),
      "gs://b/stock/mon/_SUCCESS": "",
      "gs://b/stock/tue/0.csv": part("washer"),
    },
  });
  expect(
    result
      .rows("d.stock")
      .map(({ sku }) => sku)
      .sort(),
  ).toEqual(["bolt", "nut"]);
  expect(result.counts.loadJobs).toBe(1);
  expect(Object.keys(result.files)).toEqual(["gs://b/archive/stock/mon/0.csv", "gs://b/archive/stock/mon/1.csv"]);
});
