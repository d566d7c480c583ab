import { pipeline } from "node:stream/promises";
import { inflateRawSync } from "node:zlib";
import avro from "avsc";
import type { StoredObject } from "../../objects.ts";
import { ServiceError } from "../../service-error.ts";
import type { LoadConfiguration, TableField } from "../../warehouse.ts";
import { avroReading, type AvroSchema, exactAvroType } from "./avro-types.ts";
import type { JobContext } from "./job-context.ts";
import { CheckedFiles } from "./json-source.ts";
import { invalid } from "./names.ts";
import { checkedFields, findField } from "./schemas.ts";
import { rowRewriter } from "./strict-rows.ts";

const MAX_BLOCK_BYTES = 16 * 1024 * 1024;
const BATCH_CHARACTERS = 1024 * 1024;
const SYNC_MARKER_BYTES = 16;
/** The other types that a value of each may be loaded into. */
const COERCIONS: Record<string, string[] | undefined> = {
  STRING: ["JSON", "GEOGRAPHY"],
  INT64: ["FLOAT64", "NUMERIC", "BIGNUMERIC"],
  NUMERIC: ["BIGNUMERIC"],
  BIGNUMERIC: ["NUMERIC"],
};

/** Checks the files against `fields`, or without any, against the schema of the alphabetically last file. */
export async function checkAvroFiles(
  context: JobContext,
  sources: StoredObject[],
  givenFields: TableField[] | undefined,
  load: LoadConfiguration,
): Promise<{ fields: TableField[]; files: CheckedFiles }> {
  let fields = givenFields;
  if (!fields) {
    const last = sources.reduce((a, b) => (a.uri > b.uri ? a : b));
    await decode(context, last.uri, (schema) => {
      fields = checkedFields(avroReading(schema, load));
      return () => {};
    });
  }
  const files = new CheckedFiles(context);
  const rewrite = rowRewriter(fields!, { ignoreUnknownValues: load.ignoreUnknownValues, jsonAsText: true });
  let batch = "";
  for (const { uri } of sources) {
    await decode(context, uri, (schema) => {
      const reading = avroReading(schema, load);
      checkTypes(reading.fields, fields!);
      return (record) => {
        batch += rewrite(reading.read(record));
        if (batch.length < BATCH_CHARACTERS) return;
        files.addLines(Buffer.from(batch));
        batch = "";
      };
    });
  }
  files.addLines(Buffer.from(batch));
  return { fields: fields!, files };
}

function checkTypes(inFile: TableField[], fields: TableField[]): void {
  for (const { name, type, fields: members } of inFile) {
    const field = findField(fields, name);
    if (field && field.type !== type && !COERCIONS[type]?.includes(field.type)) {
      throw invalid(`Field ${name} is ${field.type} in the schema, but ${type} in the file.`);
    }
    if (field?.fields && members) checkTypes(members, field.fields);
  }
}

async function decode(
  { objects }: JobContext,
  uri: string,
  start: (schema: AvroSchema) => (record: unknown) => void,
): Promise<void> {
  let take: ((record: unknown) => void) | undefined;
  let syncMarker: Buffer | undefined;
  let tail = Buffer.alloc(0);
  const codec =
    (unpack: (block: Buffer) => Buffer) =>
    (block: Buffer, done: (error: Error | null, unpacked?: Buffer) => void): void => {
      let unpacked: Buffer;
      try {
        if (block.length > MAX_BLOCK_BYTES) throw new Error("A data block is larger than 16 MB.");
        unpacked = unpack(block);
      } catch (error) {
        return done(error as Error);
      }
      done(null, unpacked);
    };
  const decoder = new avro.streams.BlockDecoder({
    codecs: { null: codec((block) => block), deflate: codec(inflateRawSync) },
    parseHook(schema: AvroSchema) {
      take = start(schema);
      return exactAvroType(schema);
    },
  } as object);
  decoder.on("metadata", (_type, _codec, header: { sync: Buffer }) => (syncMarker = header.sync));
  decoder.on("data", (record) => {
    try {
      take!(record);
    } catch (error) {
      decoder.destroy(error as Error);
    }
  });
  try {
    const ended = new Promise((resolve, reject) => decoder.on("end", resolve).on("error", reject));
    const fed = pipeline(async function* () {
      for await (const bytes of objects.read(uri)) {
        tail = Buffer.concat([tail, bytes.subarray(-SYNC_MARKER_BYTES)]).subarray(-SYNC_MARKER_BYTES);
        yield Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
      }
    }, decoder);
    await Promise.all([fed, ended]);
    // The decoder stops without complaint at a block that was cut short.
    if (!syncMarker?.equals(tail)) throw new Error("It is not a whole Avro file.");
  } catch (error) {
    if (error instanceof ServiceError && error.reason !== "invalid") throw error;
    throw invalid(`Error while reading ${uri}: ${(((error as Error).cause ?? error) as Error).message}`);
  }
}
