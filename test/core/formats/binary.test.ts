import { crc32, gzipSync } from "node:zlib";
import { snappyCompress } from "hyparquet-writer/src/snappy.js";
import { describe, expect, test } from "vitest";
import { avro, parquet } from "weirflow";
import { avroFile, EVERY_PARQUET_TYPE, parquetFile } from "./binary-files.ts";
import { read, rowsOf } from "./reading.ts";

const ids = Array.from({ length: 20_000 }, (_, id) => id);
const recordOf = (name: string, fields: object) => ({
  type: "record",
  name,
  fields: Object.entries(fields).map(([field, type]) => ({ name: field, type })),
});

describe("avro", () => {
  const logical = (type: string, logicalType: string, more = {}) => ({ type, logicalType, ...more });

  test("every type arrives exact", async () => {
    const schema = recordOf("shop.Row", {
      price: logical("bytes", "decimal", { precision: 20, scale: 2 }),
      day: ["null", logical("int", "date")],
      clock: logical("long", "time-micros"),
      instant: ["null", logical("long", "timestamp-micros")],
      civil: logical("long", "local-timestamp-millis"),
      either: ["null", "string", "long"],
      kind: { type: "enum", name: "Kind", symbols: ["A"] },
      again: "Kind",
      bytes: "bytes",
      counts: { type: "map", values: { type: "array", items: "long" } },
      node: recordOf("Node", { next: ["null", "Node"] }),
    });
    const row = {
      price: Buffer.of(0xfb, 0x2e),
      day: null,
      clock: 6,
      instant: -1,
      civil: 1000,
      either: 5,
      kind: "A",
      again: "A",
      bytes: Buffer.of(1),
      counts: { k: [1] },
      node: { next: { next: null } },
    };
    expect(await rowsOf(avro(), await avroFile(schema, [row]))).toEqual([
      {
        ...row,
        price: "-12.34",
        clock: "00:00:00.000006",
        instant: "1969-12-31T23:59:59.999999Z",
        civil: "1970-01-01T00:00:01",
        bytes: Uint8Array.of(1),
      },
    ]);
  });

  test("a long beyond 2^53 is a bigint", async () => {
    // Ten fixed bytes that are the largest long as a varint, under a header that is then made to say so.
    const fixed = { type: "fixed", name: "F", size: 10 };
    const file = await avroFile(recordOf("R", { n: fixed }), [{ n: Buffer.from("feffffffffffffffff01", "hex") }]);
    const declared = /\{[^{]*"fixed"[^}]*\}/;
    const content = Buffer.from(
      file.toString("latin1").replace(declared, (text) => '"long"'.padEnd(text.length)),
      "latin1",
    );
    expect(await rowsOf(avro(), content)).toEqual([{ n: 2n ** 63n - 1n }]);
  });

  const snappy = (bytes: Buffer, done: (error: null, packed: Buffer) => void) => {
    const checksum = Buffer.alloc(4);
    checksum.writeUInt32BE(crc32(bytes));
    done(null, Buffer.concat([snappyCompress(bytes), checksum]));
  };

  test.for([
    { codec: "null", blockSize: 2 ** 20 },
    { codec: "deflate", blockSize: 999 },
    { codec: "snappy", codecs: { snappy } },
  ])("$codec blocks give the same rows in splits and across invocations", async (options) => {
    const content = await avroFile(
      recordOf("R", { id: "long", pad: "string" }),
      ids.map((id) => ({ id, pad: "text" })),
      options,
    );
    const found = await read(avro({ schema: "id:INT64,pad:STRING" }), content, {
      rangeBytes: 9000,
      isInterrupted: true,
    });
    expect(found.reads).toBeGreaterThan(2);
    expect(found.rows.map(({ id }) => id)).toEqual(ids);
    expect(found.lines).toEqual(ids.map((id) => id + 1));
  });

  test("a file that is cut short, or is something else, is a bad file", async () => {
    const content = await avroFile(recordOf("R", { id: "long" }), [{ id: 1 }]);
    for (const bad of [content.subarray(0, -1), content.subarray(0, 20), "id\n1\n"])
      await expect(read(avro(), bad)).rejects.toMatchObject({ code: "bad-file" });
  });
});

describe("parquet", () => {
  test("every type arrives exact", async () => {
    expect(await rowsOf(parquet(), await parquetFile(EVERY_PARQUET_TYPE))).toEqual([
      {
        big: 9007199254740993n,
        huge: 2n ** 64n - 1n,
        "small one": 7,
        real: 1.5,
        flag: true,
        word: "é",
        bytes: Uint8Array.of(0, 255),
        wide: "-12345678901234567890.123456789",
        narrow: "0.07",
        day: "1969-12-31",
        clock: "03:04:05.000006",
        civil: "1969-12-31T23:59:59.999999",
        instant: "2026-01-02T03:04:05.000006Z",
        list: ["1.1", "2"],
        grid: [[1], []],
        buyer: { since: "2026-01-02", tags: ["a"] },
        map: { k: 9007199254740993n },
        doc: { n: 12345678901234567890n },
        missing: null,
        uuid: "00000000-0000-0000-0000-000000000001",
      },
    ]);
  });

  test("nanoseconds are not rounded", async () => {
    const content = await parquetFile("SELECT TIMESTAMP_NS '2026-01-02 03:04:05.000000007' AS t");
    expect(await rowsOf(parquet(), content)).toEqual([{ t: "2026-01-02T03:04:05.000000007" }]);
    expect((await read(parquet({ schema: "t:DATETIME" }), content)).rejected).toHaveLength(1);
  });

  test.for(["snappy", "zstd", "gzip"])(
    "%s row groups give the same rows in splits and across invocations",
    async (codec) => {
      const query = `SELECT range AS id, [range, 1] AS pair FROM range(${ids.length})`;
      const content = await parquetFile(query, `, COMPRESSION ${codec}, ROW_GROUP_SIZE 8192`);
      const found = await read(parquet<{ id: number; pair: number[] }>(), content, {
        rangeBytes: 1000,
        isInterrupted: true,
      });
      expect(found.reads).toBeGreaterThan(3);
      expect(found.rows.map(({ id, pair }) => id + pair[0])).toEqual(ids.map((id) => 2 * id));
      expect(found.lines).toEqual(ids.map((id) => id + 1));
    },
  );

  test("it may be served as gzip, and may not be cut short", async () => {
    const content = await parquetFile("SELECT 1 AS id");
    expect(await rowsOf(parquet(), gzipSync(content), { contentEncoding: "gzip" })).toEqual([{ id: 1 }]);
    await expect(read(parquet(), content.subarray(0, -1))).rejects.toMatchObject({ code: "bad-file" });
  });
});
