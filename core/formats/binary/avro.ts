import { crc32, inflateRawSync } from "node:zlib";
import avsc, { type Schema, type Type } from "avsc";
import { preview } from "../../base/errors.ts";
import { avroType } from "../../bigquery/rows/avro.ts";
import type { ReadableFile } from "../format.ts";
import { badFile } from "../bad-input.ts";
import { blockTooLarge, MAX_BLOCK_BYTES } from "../limits.ts";
import { PIECE_BYTES } from "../readable.ts";
import { avroColumn } from "./avro-columns.ts";
import type { DeclaredFile } from "./index.ts";

/** Whole blocks, less the first `skip` rows. `line` is the number of the first block's first row. */
interface AvroRange {
  start: number;
  end?: number;
  line: number;
  skip?: number;
}

type Bytes = Pick<ReadableFile, "read">;

interface Header {
  meta: Record<string, Buffer | undefined>;
  sync: Buffer;
}

const MAGIC = "Obj\x01";
const SYNC_BYTES = 16;
const MAX_BLOCK_START_BYTES = 20;
const MAX_HEADER_BYTES = 16 * 1024 * 1024;
const MAX_BATCH_ROWS = 4096;

const recordOf = (fields: Record<string, unknown>): Type =>
  avsc.Type.forSchema({
    type: "record",
    fields: Object.entries(fields).map(([name, type]) => ({ name, type })),
  } as Schema);
const HEADER = recordOf({ meta: { type: "map", values: "bytes" }, sync: { type: "fixed", size: SYNC_BYTES } });
const BLOCK_START = recordOf({ rows: "long", sizeBytes: "long" });

/** Takes bytes from a stream by the count. */
class ByteCursor {
  offset: number;
  readonly #chunks: AsyncIterator<Uint8Array>;
  #waiting: Buffer = Buffer.alloc(0);

  constructor(file: Bytes, start: number, end?: number) {
    this.offset = start;
    this.#chunks = file.read(start, end)[Symbol.asyncIterator]();
  }

  /** At least this many bytes, unless the stream ends first. */
  async peek(count: number): Promise<Buffer> {
    const parts: Uint8Array[] = [this.#waiting];
    for (let length = this.#waiting.length; length < count; length += parts.at(-1)!.length) {
      const next = await this.#chunks.next();
      if (next.done) break;
      parts.push(next.value);
    }
    return (this.#waiting = parts.length === 1 ? this.#waiting : Buffer.concat(parts));
  }

  advance(count: number): void {
    this.#waiting = this.#waiting.subarray(count);
    this.offset += count;
  }

  async close(): Promise<void> {
    await this.#chunks.return?.();
  }
}

export async function readHeader(file: Bytes): Promise<Header & { end: number }> {
  const cursor = new ByteCursor(file, 0);
  try {
    for (let count = 1024; count <= MAX_HEADER_BYTES; count *= 4) {
      const bytes = await cursor.peek(count);
      if (bytes.toString("latin1", 0, MAGIC.length) !== MAGIC)
        throw new Error("it does not start as a container file does.");
      const decoded = HEADER.decode(bytes, MAGIC.length);
      if (decoded.offset >= 0) return { ...(decoded.value as Header), end: decoded.offset };
    }
    throw new Error("its header does not end.");
  } finally {
    await cursor.close();
  }
}

export async function* blocks(
  file: Bytes,
  range: AvroRange,
  sync: Buffer,
): AsyncGenerator<{ at: AvroRange; rows: number; bytes: Buffer }> {
  const cursor = new ByteCursor(file, range.start, range.end);
  try {
    for (let line = range.line; (await cursor.peek(1)).length > 0;) {
      const { value, offset } = BLOCK_START.decode(await cursor.peek(MAX_BLOCK_START_BYTES)) as {
        value?: { rows: number; sizeBytes: number };
        offset: number;
      };
      const { rows = -1, sizeBytes = 0 } = value ?? {};
      if (sizeBytes > MAX_BLOCK_BYTES) throw blockTooLarge("a block");
      const end = offset + sizeBytes;
      const bytes = await cursor.peek(end + SYNC_BYTES);
      if (rows < 0 || !sync.equals(bytes.subarray(end, end + SYNC_BYTES)))
        throw new Error(`the block after row ${line - 1} is damaged or cut short.`);
      yield { at: { start: cursor.offset, end: range.end, line }, rows, bytes: bytes.subarray(offset, end) };
      cursor.advance(end + SYNC_BYTES);
      line += rows;
    }
  } finally {
    await cursor.close();
  }
}

function inflate(bytes: Buffer): Buffer {
  try {
    return inflateRawSync(bytes, { maxOutputLength: MAX_BLOCK_BYTES });
  } catch (error) {
    throw (error as NodeJS.ErrnoException).code === "ERR_BUFFER_TOO_LARGE" ? blockTooLarge("a block") : error;
  }
}

/** A frame need not say how large it is, so it is unpacked as a stream that can be stopped. */
async function zstandard(): Promise<(bytes: Buffer) => Uint8Array> {
  const { Decompress } = await import("fzstd");
  return (bytes) => {
    const chunks: Uint8Array[] = [];
    let sizeBytes = 0;
    new Decompress((chunk) => {
      if ((sizeBytes += chunk.length) > MAX_BLOCK_BYTES) throw blockTooLarge("a block");
      chunks.push(chunk);
    }).push(bytes, true);
    return Buffer.concat(chunks);
  };
}

export async function decompressor(codec: string): Promise<(bytes: Buffer) => Uint8Array> {
  if (codec === "null") return (bytes) => bytes;
  if (codec === "deflate") return inflate;
  if (codec === "zstandard") return zstandard();
  const { compressors } = await import("hyparquet-compressors");
  if (codec !== "snappy")
    throw badFile(`Its codec is ${preview(codec)}. Write it with deflate, snappy, zstandard or none.`);
  return (bytes) => {
    // Snappy starts with the length as a varint, and Avro puts a checksum after it.
    let sizeBytes = 0;
    for (let i = 0; i === 0 || bytes[i - 1] >= 0x80; i++) sizeBytes += (bytes[i] & 0x7f) * 128 ** i;
    if (!(sizeBytes <= MAX_BLOCK_BYTES)) throw blockTooLarge("a block");
    const unpacked = compressors.SNAPPY!(bytes.subarray(0, -4), sizeBytes);
    if (crc32(unpacked) !== bytes.readUInt32BE(bytes.length - 4)) throw new Error("a block fails its checksum.");
    return unpacked;
  };
}

export async function openAvro(file: ReadableFile): Promise<DeclaredFile<AvroRange>> {
  const { meta, sync, end } = await readHeader(file);
  const schema = JSON.parse(String(meta["avro.schema"])) as Schema;
  const type = await avroType(schema as object, "always");
  const decompress = await decompressor(String(meta["avro.codec"] ?? "null"));
  const whole: AvroRange = { start: end, line: 1 };
  return {
    row: avroColumn(type, schema),
    async *ranges(options) {
      let range = whole;
      for await (const { at } of blocks(file, whole, sync)) {
        if (options.timeIsShort()) break;
        if (at.start - range.start < options.rangeBytes) continue;
        yield { ...range, end: at.start };
        range = at;
      }
      yield range;
    },
    async *batches(range = whole) {
      for await (const block of blocks(file, range, sync)) {
        const unpacked = decompress(block.bytes);
        const bytes = Buffer.from(unpacked.buffer, unpacked.byteOffset, unpacked.length);
        const skip = block.at.start === range.start ? (range.skip ?? 0) : 0;
        let offset = 0;
        for (let index = 0; index < block.rows;) {
          const first = Math.max(index, skip);
          const rows: unknown[] = [];
          for (
            const stop = offset + PIECE_BYTES;
            index < block.rows && offset < stop && rows.length < MAX_BATCH_ROWS;
            index++
          ) {
            const decoded = type.decode(bytes, offset);
            if ((offset = decoded.offset) < 0) throw new Error(`row ${block.at.line + index} is cut short.`);
            if (index >= skip) rows.push(decoded.value);
          }
          if (rows.length > 0) yield { rows, line: block.at.line + first, unread: { ...block.at, skip: first } };
        }
        if (offset !== bytes.length)
          throw new Error(`the block after row ${block.at.line - 1} holds more than its rows.`);
      }
    },
  };
}
