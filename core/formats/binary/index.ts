import type { RowOf, SchemaInput } from "../../bigquery/schema/schema.ts";
import type { Format, ReadableFile, SplitOptions } from "../format.ts";
import { damaged } from "../bad-input.ts";
import { checkOptions } from "../../base/option-rules.ts";
import { RECORD_RULES, type RecordOptions, TypedRecords } from "../typed-records.ts";
import type { Column } from "./columns.ts";

/** A file that says what its rows are. A row's "line" is its number, from 1. */
export interface DeclaredFile<Range = unknown> {
  row: Column;
  ranges(options: SplitOptions): AsyncIterable<Range> | Iterable<Range>;
  /** Decoded rows, a few at a time, each with the range that begins with them. */
  batches(range: Range | undefined): AsyncIterable<{ rows: unknown[]; line: number; unread: Range }>;
}

/** Each decoder is imported only when a file needs it. */
export const OPENERS = {
  avro: async (file: ReadableFile): Promise<DeclaredFile> => (await import("./avro.ts")).openAvro(file),
  parquet: async (file: ReadableFile): Promise<DeclaredFile> => (await import("./parquet.ts")).openParquet(file),
};

/** What `items` gives, with the file blamed for what it throws. Errors of whoever takes them pass by. */
async function* decoding<T>(name: string, items: () => AsyncIterable<T>): AsyncGenerator<T> {
  try {
    yield* items();
  } catch (error) {
    throw damaged(name, error);
  }
}

function declaredFormat(name: keyof typeof OPENERS, options: RecordOptions): Format<unknown> {
  checkOptions(name, options, RECORD_RULES);
  const records = new TypedRecords(options);
  return {
    name,
    split: (file, splitOptions) =>
      decoding(name, async function* () {
        yield* (await OPENERS[name](file)).ranges(splitOptions);
      }),
    async read(file, range, output) {
      const batches = decoding(name, async function* () {
        const declared = await OPENERS[name](file);
        for await (const batch of declared.batches(range))
          yield { ...batch, rows: batch.rows.map((row) => declared.row.convert(row as never)) };
      });
      for await (const { rows, line, unread } of batches) {
        if (!(await output.proceed(unread))) return;
        rows.forEach((row, i) => records.emit(row, line + i, output));
      }
    },
    reread: records.reread,
  };
}

/** An Avro container file. Decimals, dates and times are canonical strings, and a long beyond 2^53 is a `bigint`. */
export function avro<const S extends SchemaInput>(options: RecordOptions<S> & { schema: S }): Format<RowOf<S>>;
export function avro<T = Record<string, unknown>>(options?: RecordOptions): Format<T>;
export function avro(options: RecordOptions = {}): Format<unknown> {
  return declaredFormat("avro", options);
}

/** A Parquet file. Decimals, dates and times are canonical strings, and an integer beyond 2^53 is a `bigint`. */
export function parquet<const S extends SchemaInput>(options: RecordOptions<S> & { schema: S }): Format<RowOf<S>>;
export function parquet<T = Record<string, unknown>>(options?: RecordOptions): Format<T>;
export function parquet(options: RecordOptions = {}): Format<unknown> {
  return declaredFormat("parquet", options);
}
