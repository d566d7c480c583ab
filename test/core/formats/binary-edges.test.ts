import { deflateRawSync } from "node:zlib";
import avsc from "avsc";
import { parquetMetadata } from "hyparquet";
import { ByteWriter, parquetWriteBuffer } from "hyparquet-writer";
import { writeMetadata } from "hyparquet-writer/src/metadata.js";
import { expect, test } from "vitest";
import { avro, parquet } from "weirflow";
import { avroFile, parquetFile } from "./binary-files.ts";
import { read, rowsOf } from "./reading.ts";

const MIB = 2 ** 20;
const SCHEMA = { type: "record", name: "Row", fields: [{ name: "word", type: "string" }] };

function packedAvro(codec: string, pack: (block: Buffer) => Buffer, rows = [{ word: "a" }]) {
  const compress = (block: Buffer, done: (error: null, packed: Buffer) => void) => done(null, pack(block));
  return avroFile(SCHEMA, rows, { codec, codecs: { [codec]: compress } });
}

/** A frame that does not state its size (RFC 8878): bytes as they are, and runs of one byte. */
function zstandardFrame(blocks: (Buffer | { byte: number; count: number })[]) {
  const parts = blocks.flatMap((block, i) => {
    const [type, size, bytes] = "byte" in block ? [1, block.count, Buffer.of(block.byte)] : [0, block.length, block];
    const header = Buffer.alloc(3);
    header.writeUIntLE(size * 8 + type * 2 + Number(i === blocks.length - 1), 0, 3);
    return [header, bytes];
  });
  return Buffer.concat([Buffer.from("28b52ffd0038", "hex"), ...parts]);
}

/** The same data under a changed footer. */
function withFooter(file: Uint8Array, change: (metadata: ReturnType<typeof parquetMetadata>) => void) {
  const metadata = parquetMetadata(new Uint8Array(file).buffer);
  change(metadata);
  const footer = new ByteWriter();
  writeMetadata(footer, metadata);
  const data = file.subarray(0, file.length - metadata.metadata_length - 8);
  return Buffer.concat([data, new Uint8Array(footer.getBuffer()), Buffer.from("PAR1")]);
}

test("Avro blocks in zstandard are read, and one that is cut short is a bad file", async () => {
  const rows = [{ word: "a".repeat(50) }];
  const pack = (block: Buffer) => zstandardFrame([block.subarray(0, 1), { byte: 97, count: 50 }]);
  expect(await rowsOf(avro(), await packedAvro("zstandard", pack, rows))).toEqual(rows);
  const short = await packedAvro("zstandard", (block) => pack(block).subarray(0, -2), rows);
  await expect(read(avro(), short)).rejects.toThrow(/not valid avro/);
});

test("an Avro block past the limit is refused, as stored or as it unpacks", async () => {
  const long = avsc.Type.forSchema("long");
  const empty = await avroFile(SCHEMA, [], { writeHeader: "always" });
  const zeros = deflateRawSync(Buffer.alloc(MIB), { finishFlush: 3 });
  for (const file of [
    Buffer.concat([empty, long.toBuffer(1), long.toBuffer(257 * MIB)]),
    await packedAvro("deflate", () => Buffer.concat(Array.from({ length: 1000 }, () => zeros))),
    await packedAvro("zstandard", () => zstandardFrame(Array(100_000).fill({ byte: 0, count: MIB / 8 }))),
    await packedAvro("snappy", () => Buffer.from("ffffffff0f00000000", "hex")),
  ])
    await expect(read(avro(), file)).rejects.toThrow(/a block larger than the limit of 256 MiB/);
});

test("a Parquet row group past the limit is refused from the footer", async () => {
  const file = withFooter(await parquetFile("SELECT 1 AS id"), ({ row_groups: [{ columns }] }) => {
    columns[0].meta_data!.total_compressed_size = BigInt(257 * MIB);
  });
  await expect(read(parquet(), file)).rejects.toThrow(/a row group larger than the limit of 256 MiB/);
});

test("Parquet's INT96 timestamps, as Spark and Hive write them, keep every digit", async () => {
  const int96 = (julianDay: number, nanos: bigint) => {
    const bytes = Buffer.alloc(12);
    bytes.writeBigInt64LE(nanos);
    bytes.writeInt32LE(julianDay, 8);
    return new Uint8Array(bytes);
  };
  const data = [int96(2440587, 86_399_999_999_000n), null, int96(5373484, 0n), int96(2440588, 1n)];
  const written = parquetWriteBuffer({
    columnData: [{ name: "at", data, encoding: "PLAIN" }],
    schema: [
      { name: "root", num_children: 1 },
      { name: "at", type: "FIXED_LEN_BYTE_ARRAY", type_length: 12, repetition_type: "OPTIONAL" },
    ],
    statistics: false,
  });
  const file = withFooter(new Uint8Array(written), ({ schema, row_groups: [{ columns }] }) => {
    schema[1].type = columns[0].meta_data!.type = "INT96";
  });
  expect((await rowsOf(parquet(), file)).map(({ at }) => at)).toEqual([
    "1969-12-31T23:59:59.999999Z",
    null,
    "9999-12-31T00:00:00.000000Z",
    "1970-01-01T00:00:00.000000001Z",
  ]);
});

test("the keys of a Parquet map are read by their type", async () => {
  const file = await parquetFile("SELECT MAP {DATE '2026-01-02': 1} AS days, MAP {1.50::DECIMAL(4, 2): 2} AS prices");
  expect(await rowsOf(parquet(), file)).toEqual([{ days: { "2026-01-02": 1 }, prices: { "1.5": 2 } }]);
});

test("a Parquet interval is text, and an infinite date costs at most its row", async () => {
  const file = await parquetFile(`FROM (VALUES
    (INTERVAL '14 months 3 days 4.005 seconds', DATE '2026-01-02', TIMESTAMP '2026-01-02'),
    (NULL, DATE 'infinity', TIMESTAMP '-infinity'),
    (NULL, DATE '5000000-01-01', NULL)) AS t(span, day, moment)`);
  expect(await rowsOf(parquet(), file)).toEqual([
    { span: "P14M3DT4.005S", day: "2026-01-02", moment: "2026-01-02T00:00:00" },
    { span: null, day: "infinity", moment: "-infinity" },
    { span: null, day: expect.stringMatching(/^day \d+ from 1970$/), moment: null },
  ]);
  const { lines, rejected } = await read(parquet({ schema: "span:STRING,day:DATE,moment:DATETIME" }), file);
  expect([lines, rejected.map(({ line }) => line)]).toEqual([[1], [2, 3]]);
});
