import { expect, test } from "vitest";
import type { TableField } from "../../core/ports/warehouse.ts";
import { PROJECT } from "./scratch.ts";
import { fails, field, onEachAdapter, ref, refused, schemaOf, succeeds } from "./warehouse-kit.ts";

onEachAdapter((open) => {
  test("a table is inserted once, read back with standard type names, and deleted", async () => {
    const { warehouse, clock } = await open();
    const tableReference = ref("t");
    expect(await warehouse.listTables(PROJECT)).toEqual([]);
    const fields = [{ name: "id", type: "integer" }, field("at", [field("x", "FLOAT"), field("ok", "BOOLEAN")])];
    const table = await warehouse.insertTable({ tableReference, schema: { fields }, description: "{{projectId}}" });
    expect(table).toEqual({
      tableReference,
      schema: schemaOf("id:INT64", field("at", [field("x", "FLOAT64"), field("ok", "BOOL")])),
      description: "{{projectId}}",
      location: "US",
      numRows: "0",
      creationTime: String(clock.now()),
      etag: expect.any(String),
    });
    expect(await warehouse.listTables(PROJECT)).toEqual([table]);
    expect(await warehouse.listRows(tableReference)).toEqual({ schema: table.schema, rows: [] });
    await refused(warehouse.insertTable({ tableReference }), "conflict", "duplicate");
    for (let i = 0; i < 2; i++) await warehouse.deleteTable(tableReference);
    expect(await warehouse.getTable(tableReference)).toBeUndefined();
    await refused(warehouse.listRows(tableReference), "not-found", "notFound");
    await refused(warehouse.patchTable({ tableReference }), "not-found", "notFound");
  });

  test("a table with no schema takes its first job's", async () => {
    const { warehouse, load, ids } = await open();
    await warehouse.insertTable({ tableReference: ref("t") });
    expect(await ids("t")).toEqual([]);
    await succeeds(load("t", [{ id: 1 }]));
    expect(await ids("t")).toEqual([1]);
  });

  test("schemas and layouts that BigQuery refuses", async () => {
    const { warehouse } = await open();
    const nest = (depth: number): TableField => field("a", depth > 0 ? [nest(depth - 1)] : "STRING");
    const schema = schemaOf("id:INT64", "day:DATE", "x:FLOAT64");
    const names = ["a.b", "a$", 'a"', "", "a".repeat(301), "_PARTITIONTIME", "_table_x"];
    for (const table of [
      ...names.map((name) => ({ schema: schemaOf(field(name, "STRING")) })),
      ...["a:TEXT", "a:RECORD", "a:STRING:OPTIONAL", nest(16)].map((bad) => ({ schema: schemaOf(bad) })),
      { schema: schemaOf("a:STRING", "A:STRING") },
      { schema: schemaOf(...Array.from({ length: 10_001 }, (_, i) => `c${i}:BOOL`)) },
      { schema, timePartitioning: { type: "DAY", field: "id" } as const },
      { schema, timePartitioning: { type: "HOUR", field: "day" } as const },
      { schema, rangePartitioning: { field: "id", range: { start: "0", end: "9", interval: "1; DROP" } } },
      { schema, clustering: { fields: ["x"] } },
      { schema, clustering: { fields: ["absent"] } },
    ]) {
      await refused(warehouse.insertTable({ tableReference: ref("t"), ...table }), "rejected", "invalid");
    }
    await warehouse.insertTable({ tableReference: ref("t"), schema: schemaOf(nest(15)) });
  });

  test("a patch may add fields at the end and relax them, under the latest etag", async () => {
    const { warehouse, load, rows } = await open();
    const tableReference = ref("t");
    const place = (...members: string[]) => field("place", schemaOf(...members).fields);
    const schema = schemaOf("id:INT64:REQUIRED", place("city:STRING"));
    await succeeds(load("t", [{ id: 1, place: { city: "Oslo" } }, { id: 2 }], { schema }));
    const { etag } = (await warehouse.getTable(tableReference))!;
    for (const bad of [
      schemaOf("id:INT64:REQUIRED"),
      schemaOf(place("city:STRING"), "id:INT64"),
      schemaOf("id:FLOAT64", place("city:STRING")),
      schemaOf("id:INT64", place("zip:STRING", "city:STRING")),
      schemaOf("id:INT64", place("city:STRING:REQUIRED")),
      schemaOf(...schema.fields, "more:STRING:REQUIRED"),
    ]) {
      await refused(warehouse.patchTable({ tableReference, schema: bad }), "rejected", "invalid");
    }
    await refused(warehouse.patchTable({ tableReference, timePartitioning: { type: "DAY" } }), "rejected", "invalid");
    const wider = schemaOf(
      "id:INT64",
      place("city:STRING", "zip:STRING"),
      field("more", [field("n", "INT64", "REQUIRED")]),
    );
    expect((await warehouse.patchTable({ tableReference, schema: wider, etag })).schema).toEqual(wider);
    await refused(warehouse.patchTable({ tableReference, schema: wider, etag }), "conflict", "conditionNotMet");
    await succeeds(load("t", [{}], { schema: undefined }));
    expect(await rows("t")).toEqual([
      { id: "1", place: { city: "Oslo", zip: null }, more: null },
      { id: "2", place: null, more: null },
      { id: null, place: null, more: null },
    ]);
  });

  test("a table expires", async () => {
    const { warehouse, clock, copy } = await open();
    const expirationTime = String(clock.now() + 1000);
    for (const id of ["t", "kept"])
      await warehouse.insertTable({ tableReference: ref(id), schema: schemaOf("id:INT64"), expirationTime });
    await warehouse.patchTable({ tableReference: ref("kept"), expirationTime: String(clock.now() + 5000) });
    clock.advance(999);
    expect(await warehouse.getTable(ref("t"))).toBeDefined();
    clock.advance(1);
    await fails(copy(["t"], "u"), "notFound");
    expect(await warehouse.listTables(PROJECT)).toMatchObject([{ tableReference: ref("kept") }]);
  });

  test("tables that differ only in case, dataset or project are apart", async () => {
    const { warehouse, load, ids } = await open();
    const tables = [
      ref("t"),
      ref("T"),
      ref("t", "SHOP"),
      ref("t", "temp", "local"),
      ref("t", "shop", "example.com:x"),
      ref("é t-1"),
    ];
    for (const [id, destinationTable] of tables.entries()) await succeeds(load("", [{ id }], { destinationTable }));
    await warehouse.deleteTable(tables[0]);
    expect(await Promise.all(tables.slice(1).map(ids))).toEqual([[1], [2], [3], [4], [5]]);
    expect(await warehouse.listTables(PROJECT)).toHaveLength(3);
  });

  test("names stay names", async () => {
    const { warehouse, load, rows } = await open();
    for (const bad of [ref('t"; DROP TABLE x; --'), ref("../t"), ref("t", "a.b"), ref("t", "shop", 'p"')]) {
      await refused(warehouse.insertTable({ tableReference: bad }), "rejected", "invalid");
      await refused(load("", [], { destinationTable: bad }), "rejected", "invalid");
    }
    const names = ["select", "it's", "a|b+", "größe", "rowid", "__proto__", "constructor"];
    const flat = Object.fromEntries(names.map((name) => [name, name]));
    const fields = names.map((name) => field(name, "STRING"));
    const row = { ...flat, "--": [flat] };
    const text = `${JSON.stringify(row)}\n ${JSON.stringify(row)}`;
    await succeeds(load("t", text, { schema: schemaOf(...fields, field("--", fields, "REPEATED")) }));
    expect(JSON.stringify(await rows("t"))).toBe(JSON.stringify([row, row]));
  });

  test("rows come in pages, in the order that they were written", async () => {
    const { warehouse, load } = await open();
    for (const ids of [[5, 3, 9], [1]])
      await succeeds(
        load(
          "t",
          ids.map((id) => ({ id })),
        ),
      );
    const first = await warehouse.listRows(ref("t"), { maxResults: 2 });
    const last = await warehouse.listRows(ref("t"), { maxResults: 2, pageToken: first.pageToken });
    expect([...first.rows, ...last.rows].map((row) => row.id)).toEqual(["5", "3", "9", "1"]);
    expect(last.pageToken).toBeUndefined();
    await refused(warehouse.listRows(ref("t"), { pageToken: "1; --" }), "rejected", "invalid");
  });
});
