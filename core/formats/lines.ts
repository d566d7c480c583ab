import type { Format, WritableFormat } from "./format.ts";
import { type LineRange, readLines, splitLines } from "./text-lines.ts";

/** Text, with a string for each line. */
export function lines(): Format<string, LineRange> & WritableFormat<string> {
  return {
    name: "lines",
    extension: "txt",
    split: splitLines,
    read: (file, range, output) => readLines(file, range, output, (text, line) => output.row(text, line)),
    openEncoder: () => (text) => `${text}\n`,
  };
}
