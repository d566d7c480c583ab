import type { Format, WritableFormat } from "./format.ts";
import { type LineRange, readLines, splitLines } from "./text-lines.ts";

/** JSON Lines: one JSON value on each line. */
export function jsonl<T = Record<string, unknown>>(): Format<T, LineRange> & WritableFormat<unknown> {
  return {
    name: "jsonl",
    extension: "jsonl",
    split: splitLines,
    read: (file, range, output) =>
      readLines(file, range, output, (raw, line) => {
        if (raw === "") return;
        let row: T;
        try {
          row = JSON.parse(raw) as T;
        } catch (error) {
          return output.reject({ error, line, raw });
        }
        output.row(row, line);
      }),
    openEncoder: () => (row) => `${JSON.stringify(row)}\n`,
  };
}
