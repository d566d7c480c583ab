import type { RowOf, SchemaInput } from "../../bigquery/schema/schema.ts";
import type { Format, ReadableFile } from "../format.ts";
import { checkOptions, matching, type OptionRules } from "../../base/option-rules.ts";
import { readRange } from "../readable.ts";
import { asUtf8 } from "../text/encoding.ts";
import { type Framer, readFrames, splitFrames, type TextRange, WHOLE_FILE } from "../text/frames.ts";
import { TypedRecords } from "../typed-records.ts";
import { flatRowParser } from "./flat-rows.ts";
import { type ItemFrame, itemFramer } from "./items.ts";
import { JSONL_RULES, type JsonlOptions } from "./jsonl.ts";

/** How `json()` reads. */
export interface JsonOptions<S extends SchemaInput | undefined = SchemaInput | undefined> extends JsonlOptions<S> {
  /** The keys that lead to the array of rows, such as `"data.items"`. Default: the top, or GeoJSON's `features`. */
  path?: string;
}

export const JSON_RULES: OptionRules<JsonOptions> = {
  ...JSONL_RULES,
  path: matching('keys joined by dots, such as "data.items"', /./),
};

/** Where keys are sorted, `type` comes after all the features, so the first of those must tell. */
const FEATURE_COLLECTION =
  /^\uFEFF?\s*\{(?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*"(?:type"\s*:\s*"FeatureCollection"|features"\s*:\s*\[\s*\{\s*(?:"bbox"[^\]]*\]\s*,\s*)?"(?:geometry"|type"\s*:\s*"Feature"))/;

export function jsonFormat<T>(options: JsonOptions, rows: TypedRecords<T>): Format<T, TextRange<ItemFrame["state"]>> {
  const open = async (stored: ReadableFile): Promise<[ReadableFile, Framer<ItemFrame>]> => {
    const file = await asUtf8(stored, options);
    const path =
      options.path ?? (FEATURE_COLLECTION.test(String(await readRange(file, 0, 1024))) ? "features" : undefined);
    return [file, itemFramer(path?.split(".") ?? [])];
  };
  return {
    name: "json",
    async *split(stored, splitOptions) {
      const [file, framer] = await open(stored);
      yield* splitFrames(file, WHOLE_FILE, framer, splitOptions);
    },
    async read(stored, range = WHOLE_FILE, output) {
      const [file, framer] = await open(stored);
      await readFrames(file, range, framer, output, ({ items, lines }) => {
        const parseFlat = items.length > 1 ? flatRowParser(items[0]) : undefined;
        items.forEach((item, i) => {
          const flat = parseFlat?.(item);
          if (flat) rows.emit(flat, lines[i], output, item);
          else rows.emitJson(item, lines[i], true, output);
        });
      });
    },
    reread: rows.reread,
  };
}

/**
 * A JSON array of any size, with a row for each item. A value at the top that is no array is one row. Numbers and
 * `schema` are as in `jsonl`.
 */
export function json<const S extends SchemaInput>(options: JsonOptions<S> & { schema: S }): Format<RowOf<S>>;
export function json<T = Record<string, unknown>>(options?: JsonOptions): Format<T>;
export function json(options: JsonOptions = {}): Format<unknown> {
  checkOptions("json", options, JSON_RULES);
  return jsonFormat(options, new TypedRecords(options));
}
