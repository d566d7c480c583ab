import { expect, test } from "vitest";
import { lines, project, schema, watching } from "./project.ts";

test("a table name made from a row stays in its dataset", async () => {
  const bq = project();
  const names = ["ok", "B.C", ":p:d.t", "../x", "x`; DROP TABLE t; --"];
  await bq
    .deploy(watching((row) => `shop.t${row.name.toLowerCase()}`, { schema }))
    .land("gs://in/a", lines(names.map((name, id) => ({ id, name }))));
  expect(bq.jobs.map(({ configuration }) => configuration.load?.destinationTable)).toEqual([
    { projectId: "local", datasetId: "shop", tableId: "tok" },
  ]);
  expect((await bq.deadLetters()).map(({ line }) => line)).toEqual([2, 3, 4, 5]);
});

test.for<[(row: Record<string, string>) => string, string]>([
  [(row) => row.name, "local.shop.t"],
  [(row) => `local:${row.name}`, "shop.t"],
  [() => "local.shop.t", "."],
])("a row may still name its project or dataset: %#", async ([table, name]) => {
  const bq = project();
  await bq.deploy(watching(table, { schema })).land("gs://in/a", lines([{ id: 1, name }]));
  expect(await bq.ids("shop.t")).toEqual([1]);
});
