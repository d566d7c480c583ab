import { expect, test } from "vitest";
import { world } from "../../../support/world.ts";
import { ANSWERS, FAILURES } from "./googlesql-answers.ts";

function warehouseWith(setUp = "") {
  const w = world();
  let jobs = 0;
  const destinationTable = { projectId: "local", datasetId: "results", tableId: "last" };
  return async (query: string) => {
    if (jobs === 0 && setUp) await w.warehouse.query("local", setUp);
    const jobReference = { projectId: "local", jobId: `job${jobs++}` };
    const configuration = {
      query: { query, useLegacySql: false, destinationTable, writeDisposition: "WRITE_TRUNCATE" as const },
    };
    await w.warehouse.insertJob({ jobReference, configuration });
    const error = (await w.warehouse.getJob(jobReference))?.status?.errorResult;
    if (error) throw new Error(error.message);
    return w.rows("results.last");
  };
}

const SHOP = `CREATE SCHEMA shop;
  CREATE TABLE shop.orders AS FROM (VALUES (1::BIGINT, 'a', 10.0::DOUBLE), (2, 'a', 30), (3, 'b', NULL), (4, 'z', 5)) t(id, customer, amount);
  CREATE TABLE shop.customers AS FROM (VALUES ('a', {'city': 'Oslo'}), ('b', {'city': 'Lima'})) t(customer, address)`;

test("expressions mean what they do in GoogleSQL", async () => {
  const run = warehouseWith();
  const [row] = await run(`SELECT ${ANSWERS.map(([expression]) => expression).join(", ")}`);
  expect(ANSWERS.map(([expression], i) => [expression, row[`f${i}_`]])).toEqual(ANSWERS);
});

test("expressions fail where they do in GoogleSQL", async () => {
  const run = warehouseWith();
  for (const expression of FAILURES) await expect(run(`SELECT ${expression}`), expression).rejects.toThrow(/Error/);
});

test("joins, grouping, ordering and BigQuery's quoting", async () => {
  const run = warehouseWith(SHOP);
  const rows = await run(`
    # Orders by city
    SELECT c.address.city, COUNT(*) AS orders, COUNTIF(amount > 20) large, SAFE_DIVIDE(SUM(amount), COUNT(amount)) AS amount
    FROM \`local.shop.orders\` o LEFT OUTER JOIN shop.customers AS c USING (customer)
    WHERE o.CUSTOMER != "nobody" GROUP BY city HAVING MAX(id) > 0 ORDER BY 1`);
  expect(rows).toEqual([
    { city: null, orders: "1", large: "0", amount: 5 },
    { city: "Lima", orders: "1", large: "0", amount: null },
    { city: "Oslo", orders: "2", large: "1", amount: 20 },
  ]);
  expect(
    await run("SELECT * EXCEPT (amount) FROM shop.orders, (SELECT 1 AS one) ORDER BY amount DESC LIMIT 1 OFFSET 1"),
  ).toEqual([{ id: "1", customer: "a", one: "1" }]);
  const lonely =
    "WITH known AS (SELECT * FROM shop.customers) SELECT DISTINCT id FROM shop.orders o WHERE NOT EXISTS (SELECT 1 FROM known k WHERE k.customer = o.customer)";
  expect(await run(lonely)).toEqual([{ id: "4" }]);
});

test.each([
  ["SELECT ROW_NUMBER() OVER () FROM shop.orders", "WINDOW_FUNCTION"],
  ["SELECT JSON_VALUE('{}', '$.a')", "JSON_VALUE"],
  ["SELECT FARM_FINGERPRINT('a')", "FARM_FINGERPRINT"],
  ["SELECT x FROM UNNEST([1]) AS x", "UNNEST"],
  ["SELECT NUMERIC '1' / 3", "/ on NUMERIC"],
  ["SELECT DATE_TRUNC(DATE '2026-01-01', ISOWEEK)", "ISOWEEK"],
  ["SELECT DATE_TRUNC(DATE '2026-01-01', WEEK(MONDAY))", "WEEK"],
  ["SELECT DATE(CURRENT_TIMESTAMP(), 'Asia/Tokyo')", "time zone"],
  ["SELECT EXTRACT(HOUR FROM CURRENT_TIMESTAMP() AT TIME ZONE 'Asia/Tokyo')", "AT_TIME_ZONE"],
  ["SELECT CAST(1.0 AS STRING)", "CAST from FLOAT64 to STRING"],
  [String.raw`SELECT '\u00e9'`, String.raw`escape \u`],
  ["SELECT customer FROM shop.orders GROUP BY ROLLUP (customer)", "ROLLUP"],
  ["SELECT id FROM shop.orders QUALIFY id = 1", "QUALIFY"],
  ["SELECT * REPLACE (1 AS id) FROM shop.orders", "REPLACE"],
  ["SELECT id FROM shop.orders TABLESAMPLE SYSTEM (10 PERCENT)", "SAMPLE"],
  ["DELETE FROM shop.orders WHERE true", "DELETE"],
])("%s is refused by name", async (query, name) => {
  const error = await warehouseWith(SHOP)(query).catch((thrown: Error) => thrown.message);
  expect(error).toContain(name);
  expect(error).toContain("localQuery");
});

test("what BigQuery would refuse is refused, though DuckDB would run it", async () => {
  const run = warehouseWith(SHOP);
  await expect(run("SELECT id AS n FROM shop.orders WHERE n = 1")).rejects.toThrow("Unrecognized name: n");
  await expect(run("SELECT id FROM shop.orders WHERE id = '1'")).rejects.toThrow("No matching signature");
  await expect(run("SELECT customer FROM shop.orders, shop.customers")).rejects.toThrow("ambiguous");
  await expect(run("SELECT 1 FROM shop.missing")).rejects.toThrow("Not found");
});
