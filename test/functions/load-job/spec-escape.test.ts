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
  [() => "local.shop.t", "shop.t"],
  [(row) => `local.shop.${row.name.split(".")[1]}`, "shop.t"],
  [(row) => (row.name === "shop.t" ? "local.shop.t" : "shop.rest"), "shop.t"],
])("a row may still name its project or dataset: %#", async ([table, name]) => {
  const bq = project();
  await bq.deploy(watching(table, { schema })).land("gs://in/a", lines([{ id: 1, name }]));
  expect(await bq.ids("shop.t")).toEqual([1]);
});

test.for<[(row: Record<string, string>) => string, unknown]>([
  [(row) => `shop.t_${row.name.trim()}`, " x.y "],
  [(row) => `shop.t_${row.name.replaceAll(" ", "_")}`, "x y.z"],
  [(row) => `shop.t_${row.name.slice(0, 3)}`, "x.yz"],
  [(row) => `shop.t_${row.name}_all`, "."],
  [(row) => `shop.t_${row.name}`, 1.5],
  [(row) => `${row.name}.t`, "other.shop"],
  [(row) => `shop.t_${new Date(row.at).toISOString().slice(0, 4)}_${row.name}`, "x.y"],
])("a value cannot move its table, whatever the function makes of it: %#", async ([table, name]) => {
  const bq = project();
  await bq
    .deploy(watching(table, { schema, row: ({ id }: { id: number }) => ({ id }) }))
    .land("gs://in/a", lines([{ id: 1, at: "2026-01-02T03:04:05Z", name }]));
  expect(bq.jobs).toEqual([]);
  expect(await bq.deadLetters()).toMatchObject([{ reason: expect.stringContaining("another project") }]);
});
