import {
  type AsyncBuffer,
  cachedAsyncBuffer,
  type ParquetParsers,
  parquetMetadataAsync,
  parquetReadObjects,
  parquetSchema,
  type SchemaElement,
  type SchemaTree,
} from "hyparquet";
import type { ReadableFile } from "../format.ts";
import { parseJson } from "../json/parse.ts";
import { blockTooLarge, MAX_BLOCK_BYTES } from "../limits.ts";
import { PIECE_BYTES, readRange } from "../readable.ts";
import {
  BYTES,
  type Column,
  DATE,
  decimal,
  integer,
  INTERVAL,
  list,
  map,
  plain,
  record,
  temporal,
  type TimeUnit,
} from "./columns.ts";
import type { DeclaredFile } from "./index.ts";

/** Rows, counted from 0. */
interface ParquetRange {
  start: number;
  end: number;
}

/** A row group is decoded in slices of about this many values, or bytes, which keeps memory flat. */
const SLICE_VALUES = 1_000_000;
const SLICE_BYTES = 16 * 1024 * 1024;

const PHYSICAL: Record<string, Column> = {
  BOOLEAN: plain("BOOL"),
  INT32: plain("INT64"),
  INT64: integer(),
  INT96: temporal("TIMESTAMP", "nanos"),
  FLOAT: plain("FLOAT64"),
  DOUBLE: plain("FLOAT64"),
};
const ANNOTATED: Record<string, Column> = {
  UTF8: plain("STRING"),
  STRING: plain("STRING"),
  UUID: plain("STRING"),
  JSON: plain("JSON"),
  FLOAT16: plain("FLOAT64"),
  GEOMETRY: plain("JSON"),
  GEOGRAPHY: plain("JSON"),
  UINT_64: integer("NUMERIC"),
};
const PARSERS: Partial<ParquetParsers> = {
  timestampFromNanoseconds: (nanos) => nanos,
  jsonFromBytes: (bytes) => bytes && parseJson(Buffer.from(bytes).toString(), false),
};

/** The types that hyparquet would refuse, or turn into doubles or Dates and so round. */
function exactColumn({
  converted_type: legacy,
  logical_type: logical,
  precision,
  scale,
}: SchemaElement): Column | undefined {
  if (logical?.type === "DECIMAL") return decimal(logical.precision, logical.scale);
  if (legacy === "DECIMAL") return decimal(precision ?? 38, scale ?? 0);
  if (logical?.type === "DATE" || legacy === "DATE") return DATE;
  if (legacy === "INTERVAL") return INTERVAL;
  if (logical?.type === "TIME" || logical?.type === "TIMESTAMP") {
    const isCivil = logical.type === "TIMESTAMP" && !logical.isAdjustedToUTC;
    return temporal(isCivil ? "DATETIME" : logical.type, logical.unit.toLowerCase() as TimeUnit);
  }
  const [, type, unit] = /^(TIME|TIMESTAMP)_(MILLIS|MICROS)$/.exec(legacy ?? "") ?? [];
  return type ? temporal(type as "TIME" | "TIMESTAMP", unit.toLowerCase() as TimeUnit) : undefined;
}

/** It changes the element, so that hyparquet hands over what is stored for the types that are converted here. */
function leafColumn(element: SchemaElement): Column {
  const exact = exactColumn(element);
  if (exact) element.converted_type = element.logical_type = undefined;
  if (element.converted_type === "ENUM" || element.logical_type?.type === "ENUM") element.converted_type = "UTF8";
  return (
    exact ?? ANNOTATED[element.converted_type ?? element.logical_type?.type ?? ""] ?? PHYSICAL[element.type!] ?? BYTES
  );
}

/** hyparquet has made a property's name of it: digits, or the bytes of a decimal joined by commas. */
function storedKey(text: string, { type }: SchemaElement): never {
  return (
    type === "INT32" ? Number(text) : type === "INT64" ? BigInt(text) : Uint8Array.from(text.split(","), Number)
  ) as never;
}

/** The shapes are those that hyparquet assembles. */
function columnOf(node: SchemaTree): Column {
  const { element, children } = node;
  const [only] = children.length === 1 && children[0].element.repetition_type === "REPEATED" ? children : [];
  let column: Column;
  if (element.logical_type?.type === "VARIANT") column = plain("JSON");
  else if (element.converted_type === "LIST" && only?.children.length <= 1)
    column = only.children.length === 0 ? columnOf(only) : list(columnOf(only.children[0]));
  else if (element.converted_type === "MAP" && only?.children.length === 2) {
    // A key becomes the name of a property, so it must be text.
    const [key, value] = only.children;
    if (key.element.type === "BYTE_ARRAY" && !exactColumn(key.element)) key.element.converted_type = "UTF8";
    const exactKey = exactColumn(key.element) && leafColumn(key.element);
    column = map(columnOf(value), exactKey && ((text) => String(exactKey.convert(storedKey(text, key.element)))));
  } else if (element.type === undefined)
    column = record(children.map((child) => [child.element.name, columnOf(child)]));
  else column = leafColumn(element);
  return element.repetition_type === "REPEATED" && node.path.length > 0 ? list(column) : column;
}

async function asyncBuffer(file: ReadableFile): Promise<AsyncBuffer> {
  let byteLength = file.isSeekable === false ? 0 : file.sizeBytes;
  if (file.isSeekable === false) for await (const chunk of file.read()) byteLength += chunk.length;
  return {
    byteLength,
    async slice(start, end = byteLength) {
      if (end - start > MAX_BLOCK_BYTES) throw blockTooLarge("a row group");
      const bytes = await readRange(file, start, end);
      return (bytes.length === bytes.buffer.byteLength ? bytes : new Uint8Array(bytes)).buffer as ArrayBuffer;
    },
  };
}

export async function openParquet(stored: ReadableFile): Promise<DeclaredFile<ParquetRange>> {
  const { compressors } = await import("hyparquet-compressors");
  const file = await asyncBuffer(stored);
  const metadata = await parquetMetadataAsync(file);
  let rowCount = 0;
  const groups = metadata.row_groups.map(({ columns, num_rows }) => {
    const total = (measure: "total_compressed_size" | "total_uncompressed_size" | "num_values"): number =>
      columns.reduce((sum, { meta_data }) => sum + Number(meta_data?.[measure] ?? 0), 0);
    const rows = Number(num_rows);
    const rowsIn = (amount: number, whole: number): number => Math.ceil((rows * amount) / Math.max(whole, 1));
    const sizeBytes = total("total_uncompressed_size");
    return {
      start: rowCount,
      end: (rowCount += rows),
      storedBytes: total("total_compressed_size"),
      sliceRows: Math.min(rowsIn(SLICE_VALUES, total("num_values")), rowsIn(SLICE_BYTES, sizeBytes)),
      batchRows: Math.min(rowsIn(PIECE_BYTES / 8, total("num_values")), rowsIn(PIECE_BYTES, sizeBytes)),
    };
  });
  if (groups.some(({ storedBytes }) => storedBytes > MAX_BLOCK_BYTES)) throw blockTooLarge("a row group");

  return {
    row: columnOf(parquetSchema(metadata)),
    *ranges({ rangeBytes }) {
      let [start, sizeBytes] = [0, 0];
      for (const group of groups.slice(0, -1)) {
        if ((sizeBytes += group.storedBytes) < rangeBytes) continue;
        yield { start, end: group.end };
        [start, sizeBytes] = [group.end, 0];
      }
      yield { start, end: rowCount };
    },
    async *batches({ start, end } = { start: 0, end: rowCount }) {
      for (const group of groups) {
        const stop = Math.min(end, group.end);
        const options = {
          file: cachedAsyncBuffer(file, { minSize: 0 }),
          metadata,
          compressors,
          parsers: PARSERS,
          utf8: false,
        };
        for (let rowStart = Math.max(start, group.start); rowStart < stop; rowStart += group.sliceRows) {
          const rows = await parquetReadObjects({
            ...options,
            rowStart,
            rowEnd: Math.min(rowStart + group.sliceRows, stop),
          });
          for (let i = 0; i < rows.length; i += group.batchRows)
            yield {
              rows: rows.slice(i, i + group.batchRows),
              line: rowStart + i + 1,
              unread: { start: rowStart + i, end },
            };
        }
      }
    },
  };
}
