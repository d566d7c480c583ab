export { csv } from "./csv/index.ts";
export type { CsvOptions } from "./csv/options.ts";
export type { Format, ReadableFile, RowOutput, SplitOptions, WritableFormat } from "./format.ts";
export { jsonl, type JsonlOptions } from "./json/jsonl.ts";
export { lines } from "./lines.ts";
