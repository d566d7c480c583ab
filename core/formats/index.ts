export { avro, parquet } from "./binary/index.ts";
export { csv } from "./csv/index.ts";
export type { CsvOptions } from "./csv/options.ts";
export type { Format, ReadableFile, RowOutput, SplitOptions, WritableFormat } from "./format.ts";
export { json, type JsonOptions } from "./json/json.ts";
export { jsonl, type JsonlOptions } from "./json/jsonl.ts";
export { lines } from "./lines.ts";
export type { RecordOptions } from "./typed-records.ts";
export { xml, type XmlOptions } from "./xml.ts";
