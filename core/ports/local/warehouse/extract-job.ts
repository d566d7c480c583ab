import { randomBytes } from "node:crypto";
import { avroRows } from "../../../bigquery/rows/avro.ts";
import { ByteBuffer } from "../../../formats/byte-buffer.ts";
import type { ExtractConfiguration, RowPage, TableField } from "../../warehouse.ts";
import { fieldsOf, sqlNameOf } from "./catalogue.ts";
import type { JobContext, JobStatistics } from "./job-context.ts";
import { invalid, splitDecorator } from "./names.ts";
import { streamRows } from "./read-rows.ts";
import { wherePartition } from "./write-table.ts";

const ROWS_PER_FILE = 250_000;
const MAX_FILE_BYTES = 1024 ** 3;
const AVRO_BLOCK_BYTES = 1024 * 1024;
const SYNC_MARKER_BYTES = 16;

type Batches = AsyncIterable<RowPage["rows"]>;

export async function runExtract(context: JobContext, extract: ExtractConfiguration): Promise<JobStatistics> {
  const { catalogue, objects } = context;
  const { destinationUris: uris } = extract;
  const { reference, partition } = splitDecorator(extract.sourceTable);
  const table = catalogue.get(reference);
  const fields = fieldsOf(table);
  if (fields.length === 0) throw invalid("A table with no schema cannot be exported.");
  const source = `${sqlNameOf(table)} ${wherePartition(table, partition)}`;
  const rowCount = await catalogue.database.count(`SELECT count(*) FROM ${source}`);
  const hasWildcard = uris[0].includes("*");
  const rowsPerFile = hasWildcard ? ROWS_PER_FILE : Math.max(rowCount, 1);
  const fileCounts = uris.map(() => 0);
  // Even an empty table gives one file.
  for (let file = 0; file === 0 || file * rowsPerFile < rowCount; file++) {
    const pattern = file % uris.length;
    const uri = uris[pattern].replace("*", String(fileCounts[pattern]++).padStart(12, "0"));
    const batches = streamRows(
      catalogue.database,
      fields,
      `(FROM ${source} LIMIT ${rowsPerFile} OFFSET ${file * rowsPerFile})`,
    );
    const writer = objects.create(uri);
    try {
      const chunks =
        extract.destinationFormat === "AVRO"
          ? avroFile(batches, fields, extract.useAvroLogicalTypes ?? false)
          : jsonLines(batches, fields);
      let sizeBytes = 0;
      for await (const chunk of chunks) {
        if ((sizeBytes += chunk.length) > MAX_FILE_BYTES && !hasWildcard) {
          throw invalid("The table is too large to be exported to a single file. Give a URI with a * in it.");
        }
        await writer.write(chunk);
      }
      await writer.close();
    } catch (error) {
      await writer.abort();
      throw error;
    }
  }
  return { extract: { destinationUriFileCounts: fileCounts.map(String) } };
}

async function* avroFile(batches: Batches, fields: TableField[], logicalTypes: boolean): AsyncGenerator<Buffer> {
  const avro = await avroRows({ fields }, { exported: { logicalTypes } });
  const sync = randomBytes(SYNC_MARKER_BYTES);
  const block = new ByteBuffer();
  yield avro.fileHeader(sync);
  for await (const rows of batches) {
    for (let first = 0, next = 0; first < rows.length; first = next) {
      while (next < rows.length && block.length < AVRO_BLOCK_BYTES) avro.encode(rows[next++], block);
      yield avro.fileBlock(block.take(), next - first, sync);
    }
  }
}

async function* jsonLines(batches: Batches, fields: TableField[]): AsyncGenerator<Buffer> {
  for await (const rows of batches) yield Buffer.from(rows.map((row) => `${exportedRecord(row, fields)}\n`).join(""));
}

/** As BigQuery exports JSON: without nulls, with JSON columns inline, and timestamps as `2026-01-02 03:04:05 UTC`. */
function exportedRecord(record: Record<string, unknown>, fields: TableField[]): string {
  const members = fields.flatMap((field) => {
    const value = record[field.name];
    if (value === null) return [];
    const json = Array.isArray(value)
      ? `[${value.map((element) => exportedValue(element, field)).join()}]`
      : exportedValue(value, field);
    return `${JSON.stringify(field.name)}:${json}`;
  });
  return `{${members.join()}}`;
}

function exportedValue(value: unknown, { type, fields }: TableField): string {
  if (type === "RECORD") return exportedRecord(value as Record<string, unknown>, fields!);
  if (type === "JSON") return value as string;
  if (type === "TIMESTAMP") return `"${(value as string).replace("T", " ").replace(/\.?0*Z$/, "")} UTC"`;
  return Object.is(value, -0) ? "-0.0" : JSON.stringify(value);
}
