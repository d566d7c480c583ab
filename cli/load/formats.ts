import { extname } from "node:path";
import { WeirflowError } from "../../core/base/errors.ts";
import { getOrCreate } from "../../core/base/values.ts";
import { CSV_RULES } from "../../core/formats/csv/options.ts";
import { avro, csv, type Format, json, jsonl, lines, parquet, xml } from "../../core/formats/index.ts";
import { JSON_RULES } from "../../core/formats/json/json.ts";
import { JSONL_RULES } from "../../core/formats/json/jsonl.ts";
import { GZIP_EXTENSION } from "../../core/formats/readable.ts";
import { fieldsOf, RECORD_RULES, TypedRecords } from "../../core/formats/typed-records.ts";
import { XML_RULES } from "../../core/formats/xml.ts";
import type { TableField, TableSchema } from "../../core/ports/warehouse.ts";
import { FORMAT_NAMES, type FormatName, type ReadingOptions } from "./spec.ts";

const BY_EXTENSION: Record<string, FormatName | undefined> = {
  ...Object.fromEntries(
    ["csv", "jsonl", "json", "avro", "parquet", "xml"].map((name) => [`.${name}`, name as FormatName]),
  ),
  ".tsv": "csv",
  ".tab": "csv",
  ".psv": "csv",
  ".ndjson": "jsonl",
  ".geojson": "json",
  ".pq": "parquet",
  ".txt": "lines",
  ".log": "lines",
};

export function formatNameOf(uri: string, options: ReadingOptions): FormatName {
  const byName = BY_EXTENSION[extname(uri.replace(GZIP_EXTENSION, "")).toLowerCase()];
  // Spreadsheets save tab-separated text as .txt.
  const hasColumns = (): boolean =>
    options.delimiter !== undefined || (byName === "lines" && (fieldsOf(options)?.length ?? 0) > 1);
  const name = options.format ?? ((byName ?? "lines") === "lines" && hasColumns() ? "csv" : byName);
  if (name) return name;
  throw new WeirflowError(
    "usage",
    `The name ${uri} does not tell its format. Give --format: ${FORMAT_NAMES.join(", ")}.`,
  );
}

function only(options: ReadingOptions, rules: object): ReadingOptions {
  return Object.fromEntries(Object.entries(options).filter(([name]) => name in rules));
}

/** Text, as rows whose one field is `line`, or the schema's only column. */
function lineRows(options: ReadingOptions): Format<unknown> {
  const text: Format<string> = lines({ encoding: options.encoding });
  const fields = fieldsOf(options);
  const column = fields?.length === 1 ? fields[0].name : "line";
  const records = new TypedRecords(options);
  return {
    ...text,
    read: (file, range, output) =>
      text.read(file, range, { ...output, row: (value, line) => records.emit({ [column]: value }, line, output) }),
    reread: records.reread,
  };
}

export const FORMATS: Record<FormatName, (options: ReadingOptions) => Format<unknown>> = {
  csv: (options) => csv(only(options, CSV_RULES)),
  jsonl: (options) => jsonl(only(options, JSONL_RULES)),
  json: (options) => json(only(options, JSON_RULES)),
  lines: lineRows,
  avro: (options) => avro(only(options, RECORD_RULES)),
  parquet: (options) => parquet(only(options, RECORD_RULES)),
  xml: (options) => xml(only(options, XML_RULES)),
};

/** No type is promised to any code here, so an INT64 may be as large as BigQuery's. */
export function withWideIntegers(fields: TableField[]): TableField[] {
  return fields.map((field) => ({
    ...field,
    type: field.type === "INT64" ? "BIGINT" : field.type,
    fields: field.fields && withWideIntegers(field.fields),
  }));
}

/** Reads each file in the format that its name calls for. */
export function formatByName({ fields }: TableSchema, reading: ReadingOptions): Format<unknown> {
  const options = { ...reading, schema: withWideIntegers(fields) };
  const made = new Map<FormatName, Format<unknown>>();
  const named = (name: FormatName): Format<unknown> => getOrCreate(made, name, () => FORMATS[name](options));
  return {
    name: "by extension",
    async *split(file, splitOptions) {
      yield* named(formatNameOf(file.uri, options)).split?.(file, splitOptions) ?? [undefined];
    },
    read: (file, range, output) => named(formatNameOf(file.uri, options)).read(file, range, output),
    // Only CSV rows have a context, and all others are kept as JSON.
    reread: (raw, rawContext) => named(rawContext ? "csv" : "jsonl").reread!(raw, rawContext),
  };
}
