import * as parser from "@polyglot-sql/sdk";
import { expect, test } from "vitest";
import { fromFiles, lines, pipeline, toBigQuery } from "weirflow";
import { describePipeline } from "../../../cli/build/manifest.ts";
import { fillTemplate } from "../../../cli/build/param-templates.ts";
import { tablesIn } from "../../../cli/build/sql-tables.ts";

const schema = "id:INT64";

test("resources follow the params that stand in them, and a param that does more is fixed", async () => {
  const built = {
    input: "gs://sales/in/*.txt",
    dataset: "sales",
    day: "2026-01-02",
    copies: "1",
    place: "EU",
    note: "sales",
  };
  const manifest = await describePipeline(
    pipeline("traced", (p, params) => {
      const rows = p.read(fromFiles(params.input, lines())).map(() => ({ id: params.note.length }));
      for (let i = 0; i < Number(params.copies); i++)
        rows.write(toBigQuery(`${params.dataset}.rows_${params.day}`, { schema }));
      rows.write(toBigQuery(`archive_${params.place.toLowerCase()}.rows`, { schema }));
    }),
    built,
  );
  const promoted = { ...built, input: "gs://prod/in/*.txt", dataset: "live", day: "2027-03-04", note: "other" };
  expect(manifest.needs.map(({ to, at }) => `${to} ${fillTemplate(at, promoted)}`)).toEqual([
    "read-files gs://prod/in/*.txt",
    "load-table live.rows_2027-03-04",
    "load-table archive_eu.rows",
  ]);
  expect(manifest.fixedParams).toEqual(["copies", "place"]);
});

test.for<[string, (row, context) => string, string[]]>([
  ["a field", (row) => `sales.orders_${row.country.toLowerCase().replace(/\W/g, "_")}`, ["sales.*"]],
  ["a key", ([key]) => `other-project:sales.by_${key}`, ["other-project:sales.*"]],
  ["a date", (row) => `sales.days$${new Date(row.at).toISOString().slice(0, 10).replaceAll("-", "")}`, ["sales.*"]],
  ["the window", (_, { window }) => `sales.y${new Date(window.start).getUTCFullYear()}`, ["sales.*"]],
  ["a condition", (row) => (row.paid ? "paid.orders" : "unpaid.orders"), ["paid.*", "unpaid.*"]],
  ["a field for the dataset", (row) => `tenant_${row.tenant}.orders`, []],
  ["a number for the dataset", (row) => `year_${new Date(row.at).getUTCFullYear()}.orders`, []],
])("the datasets of a destination function that uses %s", async ([, destination, expected]) => {
  const routed = pipeline("routed", (p) => p.create([{ id: 1 }]).write(toBigQuery(destination, { schema })));
  const { needs, openSteps } = await describePipeline(routed, {});
  expect(needs.map(({ at }) => fillTemplate(at, {}))).toEqual(expected);
  expect(openSteps).toMatchObject([{ hasKnownDataset: expected.length > 0 }]);
});

test.for<[string, string[], string[]]>([
  [
    "SELECT EXTRACT(DAY FROM o.placed), 'FROM no.such' FROM `my-project.sales.orders` o, o.items, ref.days",
    ["my-project.sales.orders", "ref.days"],
    [],
  ],
  ["WITH recent AS (SELECT * FROM a.b) SELECT * FROM recent JOIN c.d USING (id) WHERE id = @id", ["a.b", "c.d"], []],
  [
    "SELECT COUNT(*) AS sales FROM sales.orders AS orders JOIN ref.days AS ref ON true",
    ["ref.days", "sales.orders"],
    [],
  ],
  ["INSERT INTO reports.log SELECT COUNT(*) FROM {{batch}} JOIN {{table}} USING (id)", [], ["reports.log"]],
  ["SELECT * FROM [my-project:sales.orders]", ["my-project:sales.orders"], []],
  ["CREATE OR REPLACE TABLE reports.daily AS SELECT * FROM sales.orders", ["sales.orders"], ["reports.daily"]],
  ["MERGE a.t USING b.s ON true WHEN MATCHED THEN DELETE; DELETE FROM c.u WHERE true", ["b.s"], ["a.t", "c.u"]],
  ["UPDATE a.t SET n = s.n FROM b.s s WHERE true; INSERT c.u SELECT * FROM d.v", ["b.s", "d.v"], ["a.t", "c.u"]],
])("the tables in %s", ([sql, read, written]) => {
  const tables = (isWritten: boolean) =>
    tablesIn(sql, parser)!.flatMap((use) => (use.isWritten === isWritten ? [use.table] : []));
  expect([tables(false).sort(), tables(true).sort()]).toEqual([read, written]);
});
