import { preview } from "../base/errors.ts";
import type { Format, WritableFormat } from "./format.ts";
import { badRow } from "./bad-input.ts";
import { checkOptions } from "../base/option-rules.ts";
import { asUtf8, ENCODING_RULES, type EncodingOptions } from "./text/encoding.ts";
import { readFrames, splitFrames, type TextRange, WHOLE_FILE } from "./text/frames.ts";
import { frameLines } from "./text/line-frames.ts";

/** Text, with a string for each line, empty ones too. It writes strings, numbers and booleans, each on a line. */
export function lines(
  options: EncodingOptions = {},
): Format<string, TextRange> & WritableFormat<string | number | bigint | boolean> {
  checkOptions("lines", options, ENCODING_RULES);
  return {
    name: "lines",
    extension: "txt",
    async *split(file, splitOptions) {
      yield* splitFrames(await asUtf8(file, options), WHOLE_FILE, frameLines, splitOptions);
    },
    async read(file, range = WHOLE_FILE, output) {
      await readFrames(await asUtf8(file, options), range, frameLines, output, ({ lines }, { line }) => {
        for (let i = 0; i < lines.length; i++) output.row(lines[i], line + i);
      });
    },
    reread: (raw) => raw,
    openEncoder: () => (value) => {
      if (typeof value === "string" || ["number", "bigint", "boolean"].includes(typeof value)) return `${value}\n`;
      throw badRow(`lines() writes text, and ${preview(value)} is not. Map it to a string, or write jsonl().`);
    },
  };
}
