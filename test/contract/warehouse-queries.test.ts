import { expect, test } from "vitest";
import { duckdbTableName } from "../../core/ports/duckdb-names.ts";
import { PROJECT } from "./scratch.ts";
import { edgeFields, edgeLines, edgeRows } from "./warehouse-edges.ts";
import { fails, field, onEachAdapter, ref, refused, schemaOf, succeeds } from "./warehouse-kit.ts";

const parameter = (name: string, type: string, value: string | null) => ({
  name,
  parameterType: { type },
  parameterValue: { value },
});

onEachAdapter((open) => {
  test("a query sees natural types, and gives every value back", async () => {
    const { warehouse, load } = await open();
    await succeeds(load("t", edgeLines.join("\n"), { schema: { fields: edgeFields } }));
    expect(await warehouse.query(PROJECT, "select * from shop.t;")).toEqual({
      schema: schemaOf("id:INT64", ...edgeFields.slice(1)),
      rows: edgeRows,
    });
    const sql = `with t as (from shop.t) select sum(id) n, max(year("timestamp")) y, 1.5 d, 'a;b' s, interval 1 day i,
      [[1]] l, null::int[] blank from t -- ; the end`;
    expect((await warehouse.query(PROJECT, sql)).rows).toEqual([
      { n: "36", y: "9999", d: "1.5", s: "a;b", i: "1 day", l: ["[1]"], blank: [] },
    ]);
    expect((await warehouse.query(PROJECT, "describe shop.t")).rows).toHaveLength(edgeFields.length);
    expect((await warehouse.query(PROJECT, "from shop.t where false")).rows).toEqual([]);
    await refused(warehouse.query(PROJECT, "select nothing"), "rejected", "invalidQuery");
  });

  test("SQL finds tables by their exact case, and in other projects", async () => {
    const { warehouse, load } = await open();
    const tables = [ref("t"), ref("T"), ref("t", "shop", "local"), ref("t", "temp", "local")];
    for (const [id, destinationTable] of tables.entries()) await succeeds(load("", [{ id }], { destinationTable }));
    const idIn = async (name: string, project = PROJECT) => (await warehouse.query(project, `from ${name}`)).rows[0].id;
    expect(await Promise.all(tables.map((table) => idIn(duckdbTableName(table), "local")))).toEqual([
      "0",
      "1",
      "2",
      "3",
    ]);
    expect([await idIn("shop.t"), await idIn("shop.T"), await idIn('"local:shop".t')]).toEqual(["0", "1", "2"]);
    expect(await idIn("temp.t", "local")).toBe("3");
  });

  test("a script takes effect whole or not at all", async () => {
    const { load, script, rows } = await open();
    const schema = schemaOf("id:INT64:REQUIRED", "note:STRING");
    await succeeds(load("t", [{ id: 1 }, { id: 2 }], { schema }));
    await succeeds(load("changes", [{ id: 2 }, { id: 3 }]));
    const merge = `BEGIN TRANSACTION; DELETE FROM shop.t WHERE id IN (SELECT unnest($gone));
      MERGE INTO shop.t AS t USING shop.changes AS c ON t.id = c.id
      WHEN MATCHED THEN UPDATE SET note = $note WHEN NOT MATCHED THEN INSERT (id, note) VALUES (c.id, '$note'); COMMIT;`;
    const note = "'; {{projectId}} shop.t";
    const gone = {
      name: "gone",
      parameterType: { type: "ARRAY", arrayType: { type: "INT64" } },
      parameterValue: { arrayValues: [{ value: "1" }] },
    };
    const queryParameters = [parameter("note", "STRING", note), gone];
    const failing = `${merge} CREATE TABLE shop.made AS SELECT 1 n; INSERT INTO shop.t (note) VALUES ('no ID')`;
    await fails(script(failing, { queryParameters }), "invalidQuery", "NOT NULL");
    await fails(script(merge), "invalidQuery", "parameter 'gone' not found");
    expect(await rows("t")).toHaveLength(2);
    await expect(rows("made")).rejects.toMatchObject({ kind: "not-found" });
    const { statistics } = await succeeds(script(merge, { queryParameters }));
    expect(statistics?.query).toEqual({ numDmlAffectedRows: "3" });
    expect(await rows("t")).toEqual([
      { id: "2", note },
      { id: "3", note: "$note" },
    ]);
  });

  test("a query's destination takes its schema from the result", async () => {
    const { script, rows, fields } = await open();
    const options = {
      destinationTable: ref("t"),
      queryParameters: [
        parameter("at", "TIMESTAMP", "2026-01-02 03:04:05+01"),
        parameter("b", "BYTES", "AP8="),
        parameter("n", "INT64", null),
      ],
    };
    const sql = "SELECT $at AS at, $b AS b, $n AS n, [{'x': 1::FLOAT}] AS list";
    await succeeds(script(sql, options));
    expect(await fields("t")).toEqual(
      schemaOf("at:TIMESTAMP", "b:BYTES", "n:INT64", field("list", [field("x", "FLOAT64")], "REPEATED")).fields,
    );
    expect(await rows("t")).toEqual([{ at: "2026-01-02T02:04:05.000000Z", b: "AP8=", n: null, list: [{ x: 1 }] }]);
    await fails(script(sql, options), "duplicate");
    await fails(script("DELETE FROM shop.t", options), "invalidQuery", "Only a SELECT");
  });

  test("tables that SQL creates, alters and drops are tables like any other", async () => {
    const { warehouse, load, script, fields, ids } = await open();
    await succeeds(script("CREATE TEMP TABLE one AS SELECT 1 AS id; CREATE TABLE shop.report AS FROM one"));
    await succeeds(load("report", [{ id: 2 ** 40 }]));
    expect(await ids("report")).toEqual([1, 2 ** 40]);
    await succeeds(script("CREATE TEMP TABLE one AS SELECT 3 AS id; CREATE OR REPLACE TABLE shop.report AS FROM one"));
    expect(await ids("report")).toEqual([3]);

    const layout = { timePartitioning: { type: "DAY" } };
    await succeeds(
      load("t$20260102", [{ id: 1 }], { schema: schemaOf("id:INT64:REQUIRED", "big:BIGNUMERIC"), ...layout }),
    );
    await warehouse.query(PROJECT, "ALTER TABLE shop.t ADD COLUMN note TEXT; DROP TABLE shop.report");
    expect(await fields("t")).toEqual(schemaOf("id:INT64:REQUIRED", "big:BIGNUMERIC", "note:STRING").fields);
    expect(await ids("t$20260102")).toEqual([1]);
    expect(await warehouse.listTables(PROJECT)).toMatchObject([{ tableReference: ref("t"), ...layout }]);
  });

  test("SQL cannot put the warehouse's records out of step", async () => {
    const { warehouse, load } = await open();
    await succeeds(load("t", [{ id: 1 }], { clustering: { fields: ["id"] } }));
    const before = await warehouse.listTables(PROJECT);
    for (const sql of [
      'DELETE FROM "Weirflow-Catalogue".records',
      "DELETE FROM shop.t; ROLLBACK",
      "DELETE FROM shop.t; COMMIT; SELECT error('stop')",
      "SET TimeZone = 'Asia/Tokyo'",
      "USE system",
      "CREATE OR REPLACE TABLE shop.T AS SELECT 1 id",
      "CREATE MACRO strftime(a, b) AS 'x'",
      "CREATE UNIQUE INDEX i ON shop.t (id)",
      "CREATE TABLE loose AS SELECT 1 n",
      'CREATE TABLE shop.u AS SELECT 1 "a.b"',
      "ALTER TABLE shop.t RENAME id TO key",
      "",
    ]) {
      await expect(warehouse.query(PROJECT, sql), sql).rejects.toMatchObject({ kind: "rejected" });
    }
    expect(await warehouse.listTables(PROJECT)).toEqual(before);
  });

  test("an unlabelled query is GoogleSQL", async () => {
    const { run, load, rows } = await open();
    await succeeds(load("t", [{ id: 1 }, { id: 5 }]));
    const query = {
      query: "SELECT COUNTIF(id > @least) AS n FROM `shop.t`",
      queryParameters: [parameter("least", "INT64", "2")],
      destinationTable: ref("result"),
    };
    await fails(run({ query: { ...query, useLegacySql: true } }), "invalidQuery", "localQuery");
    await succeeds(run({ query: { ...query, useLegacySql: false } }));
    expect(await rows("result")).toEqual([{ n: "1" }]);
  });
});
