import { avroType } from "../rows/avro.ts";
import { avro } from "../../formats/binary/index.ts";
import { fileReader, readableFile } from "../../io/files/file-reader.ts";
import type { SplittableDoFn, SplittableProcess } from "../../model/splittable.ts";
import type { StoredObject } from "../../ports/objects.ts";
import type { TypedRow } from "../../ports/streams.ts";
import type { TableField } from "../../ports/warehouse.ts";
import type { SourceProcess } from "../../runtime/source.ts";
import { readDatetime } from "../rows/civil-time.ts";
import { JSON_FROM_TEXT, namesIn, rowMapper } from "../rows/row-mapping.ts";

/** What one task reads of a table: an exported file, or a stream of a read session. */
export type Piece = { fields: TableField[] } & ({ file: StoredObject } | { stream: string; avroSchema: string });

/** Part of a file, or the row of a stream from which to go on. */
interface Restriction {
  range?: unknown;
}

type Process = SplittableProcess<TypedRow, Restriction, unknown> & SourceProcess;

const files = fileReader(avro());

/** Avro cannot hold every column name, so BigQuery may have changed some. Columns are matched by position. */
function fromAvro(fields: TableField[], avroFields: TableField[]): (row: object) => TypedRow {
  const from = namesIn<Partial<TableField>>({ fields: avroFields }, (field) => field.fields ?? []);
  return rowMapper(fields, { ...JSON_FROM_TEXT, DATETIME: readDatetime }, { from });
}

export const pieceReader: SplittableDoFn<Piece, TypedRow, Restriction, unknown, SourceProcess> = {
  initialRestriction: () => ({}),
  split: (piece, whole, process) => ("file" in piece ? files.split!(piece.file, whole, process) : [whole]),
  createTracker: (restriction) => files.createTracker(restriction),
  async process(piece, process) {
    if (!("file" in piece)) return readStream(piece, process);
    const { openAvro } = await import("../../formats/binary/avro.ts");
    const declared = await openAvro(readableFile(process.runtime.objects, piece.file));
    const typed = fromAvro(piece.fields, declared.row.fields ?? []);
    await files.process(piece.file, { ...process, emit: (row) => process.emit(typed(row)) });
  },
};

async function readStream(
  { fields, stream, avroSchema }: Extract<Piece, { stream: string }>,
  process: Process,
): Promise<void> {
  const { avroColumn } = await import("../../formats/binary/avro-columns.ts");
  const schema = JSON.parse(avroSchema) as object;
  const type = await avroType(schema, "always");
  const column = avroColumn(type, schema);
  const typed = fromAvro(fields, column.fields ?? []);
  let offset = (process.restriction.range as number | undefined) ?? 0;
  for (let blocks; (blocks = await process.runtime.warehouse.readRows(stream, offset)).length > 0;) {
    for (const { bytes, rowCount } of blocks) {
      if (!(await process.tryClaim(offset))) return;
      const buffer = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
      for (let row = 0, at = 0; row < rowCount; row++) {
        const decoded = type.decode(buffer, at);
        if ((at = decoded.offset) < 0) throw new Error(`The read stream ${stream} ends in the middle of a row.`);
        process.emit(typed(column.convert(decoded.value as never) as object));
      }
      offset += rowCount;
    }
  }
}
