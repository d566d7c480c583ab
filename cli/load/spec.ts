import type { CsvOptions, JsonOptions, XmlOptions } from "../../core/formats/index.ts";
import type { StoredObject } from "../../core/ports/objects.ts";
import type { TableSchema } from "../../core/ports/warehouse.ts";

export const FORMAT_NAMES = ["csv", "jsonl", "json", "lines", "avro", "parquet", "xml"] as const;

export type FormatName = (typeof FORMAT_NAMES)[number];

/** The options of every format. Each takes those that it has. */
export type ReadingOptions = CsvOptions & JsonOptions & XmlOptions & { format?: FormatName };

/** All that one load is. Every thread builds the pipeline from it, and it is kept so that the load can be resumed. */
export interface LoadSpec {
  namespace: string;
  table: string;
  schema: TableSchema;
  files: StoredObject[];
  reading: ReadingOptions;
  addsFields: boolean;
}
