import type { UnknownFields } from "../../core/bigquery/options.ts";
import type { CsvOptions, JsonOptions, XmlOptions } from "../../core/formats/index.ts";
import type { StoredObject } from "../../core/ports/objects.ts";
import type { TableSchema } from "../../core/ports/warehouse.ts";

export const FORMAT_NAMES = ["csv", "jsonl", "json", "lines", "avro", "parquet", "xml"] as const;

export type FormatName = (typeof FORMAT_NAMES)[number];

/** The options of every format. Each takes those that it has. */
export type ReadingOptions = CsvOptions & JsonOptions & XmlOptions & { format?: FormatName };

export interface LoadFile extends StoredObject {
  /** How often it has been loaded before, which tells one load of the same bytes from the next. */
  revision?: number;
}

/** All that one load is. Every thread builds the pipeline from it, and it is kept so that the load can be resumed. */
export interface LoadSpec {
  namespace: string;
  table: string;
  schema: TableSchema;
  files: LoadFile[];
  /** Whether each row records its file, and takes the place of that file's earlier rows. */
  replaces: boolean;
  reading: ReadingOptions;
  unknownFields: UnknownFields;
}
