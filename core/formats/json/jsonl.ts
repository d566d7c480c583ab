import type { RowOf, SchemaInput } from "../../bigquery/schema/schema.ts";
import type { Format, WritableFormat } from "../format.ts";
import { checkOptions } from "../../base/option-rules.ts";
import { asUtf8, ENCODING_RULES, type EncodingOptions } from "../text/encoding.ts";
import { readFrames, splitFrames, type TextRange, WHOLE_FILE } from "../text/frames.ts";
import { frameLines } from "../text/line-frames.ts";
import { RECORD_RULES, type RecordOptions, TypedRecords } from "../typed-records.ts";
import { flatRowParser } from "./flat-rows.ts";
import { mayLoseDigits } from "./parse.ts";
import { encodeJson, writeJsonLine } from "./encode.ts";

/** The argument of `jsonl`. */
export interface JsonlOptions<S extends SchemaInput | undefined = SchemaInput | undefined>
  extends RecordOptions<S>, EncodingOptions {}

export const JSONL_RULES = { ...RECORD_RULES, ...ENCODING_RULES };

export function jsonlFormat<T>(options: JsonlOptions, rows: TypedRecords<T>): Format<T, TextRange> {
  return {
    name: "jsonl",
    async *split(file, splitOptions) {
      yield* splitFrames(await asUtf8(file, options), WHOLE_FILE, frameLines, splitOptions);
    },
    async read(file, range = WHOLE_FILE, output) {
      await readFrames(await asUtf8(file, options), range, frameLines, output, ({ text, lines }, { line }) => {
        const parseFlat = lines.length > 1 ? flatRowParser(lines[0]) : undefined;
        const isRisky = parseFlat !== undefined || mayLoseDigits(text);
        for (let i = 0; i < lines.length; i++) {
          const flat = parseFlat?.(lines[i]);
          if (flat) {
            rows.emit(flat, line + i, output, lines[i]);
            continue;
          }
          // Files that were joined end to end may have a byte order mark on any line, which `trim` drops too.
          const raw = lines[i] !== "" && lines[i].charCodeAt(0) === 123 ? lines[i] : lines[i].trim();
          if (raw !== "") rows.emitJson(raw, line + i, isRisky, output);
        }
      });
    },
    reread: rows.reread,
  };
}

/**
 * JSON Lines: one JSON value on each line. No number is rounded: without a schema, a whole number beyond 2^53 is a
 * `bigint`. `T` is only a promise, while a `schema` is checked.
 */
export function jsonl<const S extends SchemaInput>(
  options: JsonlOptions<S> & { schema: S },
): Format<RowOf<S>, TextRange> & WritableFormat<unknown>;
export function jsonl<T = Record<string, unknown>>(
  options?: JsonlOptions,
): Format<T, TextRange> & WritableFormat<unknown>;
export function jsonl(options: JsonlOptions = {}): Format<unknown, TextRange> & WritableFormat<unknown> {
  checkOptions("jsonl", options, JSONL_RULES);
  return {
    ...jsonlFormat(options, new TypedRecords(options)),
    extension: "jsonl",
    openEncoder: () => (row) => `${encodeJson(row)}\n`,
    writeBytes: writeJsonLine,
  };
}
