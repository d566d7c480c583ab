import { findField } from "../../../bigquery/schema/schema.ts";
import { messageOf } from "../../../base/errors.ts";
import { avroType } from "../../../bigquery/rows/avro.ts";
import { blocks, decompressor, readHeader } from "../../../formats/binary/avro.ts";
import type { Objects, StoredObject } from "../../objects.ts";
import { ServiceError } from "../../service-error.ts";
import type { LoadConfiguration, TableField } from "../../warehouse.ts";
import { avroReading, type AvroSchema } from "./avro-reading.ts";
import type { JobContext } from "./job-context.ts";
import { CheckedFiles } from "./json-source.ts";
import { invalid } from "./names.ts";
import { checkedFields } from "./schemas.ts";
import { rowRewriter } from "./strict-rows.ts";

const MAX_BLOCK_BYTES = 16 * 1024 * 1024;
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
  const { objects } = context;
  const last = sources.reduce((a, b) => (a.uri > b.uri ? a : b)).uri;
  const fields =
    givenFields ??
    checkedFields(await whileReading(last, async () => avroReading((await openFile(objects, last)).schema, load)));
  const files = new CheckedFiles(context);
  const rewrite = rowRewriter(fields, { ignoreUnknownValues: load.ignoreUnknownValues, jsonAsText: true });
  for (const { uri } of sources) {
    await whileReading(uri, async () => {
      const file = await openFile(objects, uri);
      const reading = avroReading(file.schema, load);
      checkTypes(reading.fields, fields);
      const [type, decompress] = await Promise.all([avroType(file.schema as object), decompressor(file.codec)]);
      for await (const block of file.blocks) {
        if (block.bytes.length > MAX_BLOCK_BYTES) throw invalid("A data block is larger than 16 MB.");
        const bytes = Buffer.from(decompress(block.bytes));
        let lines = "";
        for (let row = 0, at = 0; row < block.rows; row++) {
          const decoded = type.decode(bytes, at);
          if ((at = decoded.offset) < 0) throw invalid("A row is cut short.");
          lines += rewrite(reading.read(decoded.value));
        }
        files.addLines(Buffer.from(lines));
      }
    });
  }
  return { fields, files };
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

async function openFile(
  objects: Objects,
  uri: string,
): Promise<{ schema: AvroSchema; codec: string; blocks: ReturnType<typeof blocks> }> {
  const file = { read: (start?: number, end?: number) => objects.read(uri, { start, end }) };
  const { meta, sync, end } = await readHeader(file);
  return {
    schema: JSON.parse(String(meta["avro.schema"])) as AvroSchema,
    codec: String(meta["avro.codec"] ?? "null"),
    blocks: blocks(file, { start: end, line: 1 }, sync),
  };
}

/** Names the file in any error that its contents cause. */
async function whileReading<T>(uri: string, read: () => Promise<T>): Promise<T> {
  try {
    return await read();
  } catch (error) {
    const isOfTheMachine =
      error instanceof ServiceError ? error.reason !== "invalid" : (error as NodeJS.ErrnoException).syscall;
    throw isOfTheMachine ? error : invalid(`Error while reading ${uri}: ${messageOf(error)}`);
  }
}
