export { csv } from "./csv.ts";
export type { Format, ReadableFile, RowOutput, SplitOptions, WritableFormat } from "./format.ts";
export { jsonl } from "./jsonl.ts";
export { lines } from "./lines.ts";
