import avro from "avsc";
import { buffer } from "node:stream/consumers";
import { expect, test } from "vitest";
import { listObjects, readBytes } from "../../core/ports/objects.ts";
import { all } from "../support/world.ts";
import { edgeFields, edgeLines, edgeRows } from "./warehouse-edges.ts";
import { fails, field, onEachAdapter, ref, schemaOf, succeeds } from "./warehouse-kit.ts";

const schema = { fields: edgeFields };
const asAvro = { sourceFormat: "AVRO", useAvroLogicalTypes: true, schema: undefined };

function avroFile(fields: object[], records: object[], options = {}) {
  const encoder = new avro.streams.BlockEncoder({ type: "record", name: "Row", fields } as never, options);
  for (const record of records) encoder.write(record);
  return buffer(encoder.end());
}

onEachAdapter((open) => {
  test("the edge values of every type come back unchanged, however a row is spaced", async () => {
    const { load, rows, copy } = await open();
    await succeeds(load("t", edgeLines.join("\n"), { schema }));
    await succeeds(load("spaced", edgeLines.map((line) => ` ${line}\r\n`).join(""), { schema }));
    await succeeds(copy(["t"], "copied"));
    for (const table of ["t", "spaced", "copied"]) expect(await rows(table)).toEqual(edgeRows);
  });

  test("other spellings that BigQuery takes", async () => {
    const { load, rows } = await open();
    const cases = [
      ["INT64", '"+007"', "7"],
      ["FLOAT64", "-0", -0],
      ["FLOAT64", '"1e3"', 1000],
      ["FLOAT64", '"-inf"', "-Infinity"],
      ["FLOAT64", "123456789012345678901", 123456789012345680000],
      ["NUMERIC", "12345678901234567890.123456789", "12345678901234567890.123456789"],
      ["NUMERIC", '"100.50"', "100.5"],
      ["NUMERIC", '"-0"', "0"],
      ["BIGNUMERIC", '"1.50e2"', "150"],
      ["BOOL", '"TRUE"', true],
      ["STRING", "12", "12"],
      ["STRING", "1.50", "1.50"],
      ["STRING", '"\\ud83e\\udd86"', "🦆"],
      ["DATE", '"2026-1-2"', "2026-01-02"],
      ["TIME", '"03:04:05.5"', "03:04:05.500000"],
      ["DATETIME", '"2026-01-02"', "2026-01-02T00:00:00"],
      ["TIMESTAMP", '"2026-01-02 03:04:05.000006-05:30"', "2026-01-02T08:34:05.000006Z"],
      ["TIMESTAMP", '"2026-01-02 03:04 UTC"', "2026-01-02T03:04:00.000000Z"],
      ["JSON", "null", "null"],
      ["JSON", '{"__proto__": [1e400, -0], "n": 1.0}', '{"__proto__":[1e400,-0],"n":1.0}'],
      ["JSON", '{"isLosslessNumber":true}', '{"isLosslessNumber":true}'],
    ] as const;
    for (const [type, json, value] of cases) {
      await succeeds(load("t", `{"v":${json}}`, { schema: schemaOf(`v:${type}`), writeDisposition: "WRITE_TRUNCATE" }));
      expect(await rows("t"), `${type} ${json}`).toEqual([{ v: value }]);
    }
  });

  test("one bad row fails the job", async () => {
    const { warehouse, load } = await open();
    const badValues = {
      INT64: ["1.7", '"1.7"', '""', "9007199254740993", '"9223372036854775808"', "true", "[1]", "{}"],
      FLOAT64: ["1e999", '"x"', '""', "NaN"],
      NUMERIC: ['"0.0000000001"', '"1e29"'],
      BIGNUMERIC: ['"6e38"', '"1e-39"', '"x"'],
      BOOL: ["2", '"maybe"'],
      STRING: ['"\\ud800"', "{}", '"a\tb"'],
      BYTES: ['"a"', '"****"'],
      DATE: ['"2026-02-29"', '"2026-13-01"', '"0000-01-01"', '"10000-01-01"', '"infinity"', '"2026-01-02 03:04:05"'],
      TIME: ['"24:00:00"', '"01:02:03.1234567"'],
      DATETIME: ['"2026-01-02T03:04:05Z"', '"2026-02-30T03:04:05"'],
      TIMESTAMP: ['"0001-01-01 00:00:00+01"', '"2026-02-30T00:00:00Z"'],
      GEOGRAPHY: ['"Oslo"'],
      "INT64:REQUIRED": ["null"],
      "INT64:REPEATED": ["1", "[null]", "[[1]]", "[1,]"],
    };
    for (const [type, values] of Object.entries(badValues)) {
      for (const json of values) {
        const job = await load("t", `{"v":${json}}\n`, { schema: schemaOf(`v:${type}`) });
        expect(job.status?.errorResult?.reason, `${type} ${json}`).toBe("invalid");
      }
    }
    const nested = { schema: schemaOf("id:INT64", field("r", [field("n", "INT64", "REQUIRED")])) };
    await fails(load("t", '{"id":1}\n{"id":2,"x":3}', nested), "invalid", "position 9 .* No such field: x");
    await fails(load("t", '{"r":{"n":1,"x":3}}', nested), "invalid", "No such field: r.x");
    await fails(load("t", '{"r":{}}', nested), "invalid", "r.n cannot be null");
    for (const line of ['{"id":1,}', '{"id":1}{"id":2}', '{"id":1', "[]", "null", '{"id":1,"ID":2}', '{"r":1}']) {
      await fails(load("t", line, nested), "invalid");
    }
    await fails(load("t", Buffer.from('{"v":"\xff"}', "latin1"), { schema: schemaOf("v:STRING") }), "invalid", "UTF-8");
    expect(await warehouse.getTable(ref("t"))).toBeUndefined();
  });

  test("ignoreUnknownValues and maxBadRecords", async () => {
    const { load, ids } = await open();
    await succeeds(load("t", [{ id: 1, x: 2 }], { ignoreUnknownValues: true }));
    await succeeds(load("t", [{ id: "a" }, { id: 2 }], { maxBadRecords: 1 }));
    await fails(load("t", [{ id: "a" }, { id: "b" }], { maxBadRecords: 1 }), "invalid");
    expect(await ids("t")).toEqual([1, 2]);
  });

  test("an extract into several files holds every row once", async () => {
    const { run, load, objects } = await open();
    const ids = Array.from({ length: 500_001 }, (_, id) => id);
    await succeeds(load("t", ids.map((id) => `{"id":${id}}`).join("\n"), { schema: schemaOf(field("id", "INT64")) }));
    const destinationUris = ["gs://out/a-*", "gs://out/b-*"];
    const { statistics } = await succeeds(
      run({ extract: { sourceTable: ref("t"), destinationUris, destinationFormat: "NEWLINE_DELIMITED_JSON" } }),
    );
    expect(statistics?.extract).toEqual({ destinationUriFileCounts: ["2", "1"] });
    const files = await all(listObjects(objects, "gs://out/"));
    const text = (await Promise.all(files.map(({ uri }) => readBytes(objects, uri)))).join("");
    expect(Int32Array.from(text.match(/\d+/g)!, Number).sort().join() === ids.join()).toBe(true);
  });

  test("an extract job's files load back unchanged", async () => {
    const { run, load, rows, fields, objects } = await open();
    await succeeds(load("t", edgeLines.join("\n"), { schema }));
    await succeeds(load("empty", "", { schema }));
    const extract = (table: string, destinationFormat: "AVRO" | "NEWLINE_DELIMITED_JSON") => {
      const destinationUris = [`gs://out/${destinationFormat}/${table}-*`];
      return run({
        extract: { sourceTable: ref(table), destinationUris, destinationFormat, useAvroLogicalTypes: true },
      });
    };
    for (const table of ["t", "empty"]) {
      const { statistics } = await succeeds(extract(table, "AVRO"));
      expect(statistics?.extract).toEqual({ destinationUriFileCounts: ["1"] });
    }
    await succeeds(extract("t", "NEWLINE_DELIMITED_JSON"));
    await fails(extract("absent", "AVRO"), "notFound");
    expect((await all(listObjects(objects, "gs://out/AVRO/t"))).map(({ uri }) => uri)).toEqual([
      "gs://out/AVRO/t-000000000000",
    ]);
    const json = await readBytes(objects, "gs://out/NEWLINE_DELIMITED_JSON/t-000000000000");
    expect(String(json)).toContain('"timestamp":"0001-01-01 00:00:00 UTC"');
    await succeeds(load("json", json, { schema }));
    expect(await rows("json")).toEqual(edgeRows);

    const fromAvro = { ...asAvro, sourceUris: ["gs://out/AVRO/*"], decimalTargetTypes: ["NUMERIC", "BIGNUMERIC"] };
    await succeeds(load("avro", "", fromAvro));
    expect(await rows("avro")).toEqual(edgeRows);
    // BigQuery exports a DATETIME as a string, and does not load that back as one.
    expect(await fields("avro")).toEqual(JSON.parse(JSON.stringify(edgeFields).replaceAll("DATETIME", "STRING")));
    await fails(load("t", "", { ...fromAvro, schema }), "invalid", "datetime is DATETIME in the schema, but STRING");
    await fails(load("narrow", "", { ...fromAvro, decimalTargetTypes: undefined }), "invalid", "to NUMERIC");
  });

  test("Avro's own types, with and without logical types", async () => {
    const { load, rows, fields } = await open();
    const file = await avroFile(
      [
        { name: "at", type: { type: "long", logicalType: "local-timestamp-micros" } },
        { name: "kind", type: { type: "enum", name: "Kind", symbols: ["A", "B"] } },
        { name: "other", type: ["null", "Kind"] },
        { name: "counts", type: { type: "map", values: "int" } },
      ],
      [{ at: -1, kind: "B", other: null, counts: { x: 1 } }],
      { codec: "deflate" },
    );
    await succeeds(load("t", file, asAvro));
    const row = { kind: "B", other: null, counts: [{ key: "x", value: "1" }] };
    expect(await rows("t")).toEqual([{ at: "1969-12-31T23:59:59.999999", ...row }]);
    const counts = field("counts", schemaOf("key:STRING:REQUIRED", "value:INT64:REQUIRED").fields, "REPEATED");
    expect(await fields("t")).toEqual(
      schemaOf("at:DATETIME:REQUIRED", "kind:STRING:REQUIRED", "other:STRING", counts).fields,
    );
    await succeeds(load("raw", file, { ...asAvro, useAvroLogicalTypes: false }));
    expect(await rows("raw")).toEqual([{ at: "-1", ...row }]);
  });

  test("an Avro file must be whole, in blocks of at most 16 MB", async () => {
    const { load, ids } = await open();
    const file = await avroFile([{ name: "id", type: "long" }], [{ id: 1 }, { id: 2 }]);
    await succeeds(load("t", ""));
    await succeeds(load("t", file, asAvro));
    for (const bad of [
      file.subarray(0, -1),
      file.subarray(0, -18),
      file.subarray(0, 9),
      "",
      "not an Avro file at all",
    ]) {
      await fails(load("t", bad, asAvro), "invalid");
    }
    expect(await ids("t")).toEqual([1, 2]);
    const large = await avroFile([{ name: "text", type: "string" }], [{ text: "x".repeat(16 * 1024 * 1024) }]);
    await fails(load("large", large, asAvro), "invalid", "16 MB");
  });
});
