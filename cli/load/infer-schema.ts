import { messageOf, preview, WeirflowError } from "../../core/base/errors.ts";
import { isPlainObject } from "../../core/base/values.ts";
import { parseSchema } from "../../core/bigquery/schema/schema.ts";
import { OPENERS } from "../../core/formats/binary/index.ts";
import { findLayout } from "../../core/formats/csv/layout.ts";
import { cellText } from "../../core/formats/csv/cells.ts";
import { csvFramer } from "../../core/formats/csv/records.ts";
import { headerLikeness } from "../../core/formats/csv/repeated-header.ts";
import { fitsHeader, headerNames, isEmptyRow } from "../../core/formats/csv/rows.ts";
import { likelyMark } from "../../core/formats/csv/survey.ts";
import type { Format, ReadableFile } from "../../core/formats/format.ts";
import { jsonFormat } from "../../core/formats/json/json.ts";
import { jsonlFormat } from "../../core/formats/json/jsonl.ts";
import { badFile, damaged } from "../../core/formats/bad-input.ts";
import { foldName, matchNames } from "../../core/formats/names.ts";
import { asUtf8 } from "../../core/formats/text/encoding.ts";
import { frames } from "../../core/formats/text/frames.ts";
import { fieldReader, fieldsOf, TypedRecords } from "../../core/formats/typed-records.ts";
import { readableFile } from "../../core/io/files/file-reader.ts";
import type { Objects, StoredObject } from "../../core/ports/objects.ts";
import type { TableField, TableSchema } from "../../core/ports/warehouse.ts";
import { aligned } from "../terminal/output.ts";
import { ColumnGuess, type Notation } from "./column-guess.ts";
import { formatNameOf, FORMATS, withWideIntegers } from "./formats.ts";
import type { FormatName, ReadingOptions } from "./spec.ts";

export interface Inference extends TableSchema {
  notes: string[];
}

/** Says whether the file shows anything of its types, which a lone header does not. */
type Inspector = (
  file: ReadableFile,
  row: ColumnGuess,
  options: ReadingOptions,
  notes: Set<string>,
) => Promise<boolean>;

/**
 * Looks at every row of every file, so that no value can surprise the load. Undefined if they have no rows. Up to
 * `maxBadFiles` that cannot be read are left out, for the load to set aside.
 */
export async function inferSchema(
  objects: Objects,
  files: StoredObject[],
  options: ReadingOptions,
  maxBadFiles = 0,
): Promise<Inference | undefined> {
  const row = new ColumnGuess(options);
  const notes = new Set<string>();
  const failures = new Map<StoredObject, WeirflowError>();
  let hasRows = false;
  for (const object of files) {
    const format = formatNameOf(object.uri, options);
    if (format === "lines" && !options.format)
      notes.add("Text is loaded line by line. If it has columns, give --format csv.");
    try {
      hasRows = (await INSPECTORS[format](readableFile(objects, object), row, options, notes)) || hasRows;
    } catch (cause) {
      if (!(cause instanceof WeirflowError)) throw cause;
      failures.set(object, new WeirflowError("failed", `${object.uri}: ${cause.message}`, { cause }));
      if (failures.size > maxBadFiles) break;
    }
  }
  if (failures.size > 0) {
    // What they showed before they failed must shape no column.
    const sound = failures.size > maxBadFiles ? [] : files.filter((object) => !failures.has(object));
    const inference = await inferSchema(objects, sound, options);
    if (inference) return inference;
    throw [...failures.values()][0];
  }
  return hasRows ? { ...parseSchema(row.fields()), notes: [...notes, ...row.surprises()] } : undefined;
}

/** The columns of the files that `schema` lacks. The sink could add them too, but knows only the plainest spellings. */
export async function inferNewColumns(
  objects: Objects,
  files: StoredObject[],
  options: ReadingOptions,
  schema: TableSchema,
  maxBadFiles?: number,
): Promise<TableField[]> {
  const { fields = [] } = (await inferSchema(objects, files, { ...options, schema }, maxBadFiles)) ?? {};
  const known = new Set(schema.fields.map(({ name }) => foldName(name)));
  return fields.filter(({ name }) => !known.has(foldName(name)));
}

async function inspectCsv(
  stored: ReadableFile,
  row: ColumnGuess,
  options: ReadingOptions,
  notes: Set<string>,
): Promise<boolean> {
  const file = await asUtf8(stored, options);
  const layout = await findLayout(file, options, fieldsOf(options));
  if (!layout) return false;
  const { header, titleLines = [] } = layout;
  if (titleLines.length > 0)
    notes.add(`The text down to line ${titleLines.at(-1)} was taken for a title. If it is not, give --skip-lines.`);
  const names = headerNames(header);
  const named = row.membersFor(names.filter((_, i) => header[i] !== "")).values();
  // A column with no name counts only once it has a value.
  const columns = header.map((name) => (name === "" ? undefined : (named.next().value as ColumnGuess).scalars));
  const trims = options.trim ?? true;
  const likenessToHeader = headerLikeness(layout, options);
  let hasRows = false;
  for await (const [frame] of frames(file, layout.body, csvFramer(layout))) {
    hasRows ||= frame.problems.size > 0;
    for (const cells of frame.cells()) {
      const likeness = likenessToHeader(cells);
      if (likeness === "certain") notes.add("Rows that repeat the header are left out.");
      else hasRows ||= !isEmptyRow(cells);
      // If it is data after all, other rows make its columns text.
      if (likeness) continue;
      // A row of the wrong width is a bad row, and must not widen any type.
      if (!fitsHeader(cells, header, options)) continue;
      for (let i = 0; i < header.length && i < cells.length; i++) {
        const text = cellText(cells[i], trims);
        if (text) (columns[i] ??= row.membersFor([names[i]])[0].scalars).addText(text);
      }
    }
  }
  const likely = likelyMark(
    columns.flatMap((column) => column?.provenMark ?? []),
    layout.delimiter,
  );
  for (const column of columns) column?.endFile(likely);
  return hasRows;
}

function inspectRecords(notation: Notation, formatFor: (options: ReadingOptions) => Format<unknown>): Inspector {
  return async (file, row, options, notes) => {
    let firstProblem: string | undefined;
    let rows = 0;
    let listKey: string | undefined;
    await formatFor(options).read(file, undefined, {
      row(value, line) {
        if (isPlainObject(value)) row.add(value, notation);
        if (rows++ === 0 && isPlainObject(value))
          listKey = Object.keys(value).find((key) => Array.isArray(value[key]) && isPlainObject(value[key][0]));
        if (!isPlainObject(value) || row.members.size === 0)
          firstProblem ??= `Line ${line} holds ${preview(value)}, and a row must be an object with fields.`;
      },
      // The load itself reports it, unless there is nothing to load.
      reject: ({ line, error }) => void (firstProblem ??= `Line ${line}: ${messageOf(error)}`),
      proceed: async () => true,
    });
    if (row.members.size === 0 && firstProblem) throw badFile(firstProblem);
    if (rows === 1 && listKey !== undefined && formatNameOf(file.uri, options) === "json" && !options.path)
      notes.add(`A whole file is one row. For a row for each item of ${preview(listKey)}, give that as --path.`);
    for (const column of row.all()) column.scalars.endFile(undefined);
    return row.members.size > 0;
  };
}

function inspectDeclared(name: keyof typeof OPENERS): Inspector {
  return async (file, row) => {
    const declared = await OPENERS[name](file).catch((error: unknown) => Promise.reject(damaged(name, error) as Error));
    if (!declared.row.fields) throw badFile("Its rows are not records.");
    const { fields, mayNotFit } = declared.row;
    row.declare(mayNotFit ? await widenedToFit(fields, FORMATS[name]({}), file) : fields);
    return true;
  };
}

/** Nanoseconds make a column STRING, and a null in a list makes it JSON. Only the rows can tell if there are any. */
async function widenedToFit(
  declared: TableField[],
  format: Format<unknown>,
  file: ReadableFile,
): Promise<TableField[]> {
  const fields = [...declared];
  let checks: { key: string; column: number; read: (value: unknown) => unknown }[] | undefined;
  const checksFor = (keys: string[]): NonNullable<typeof checks> =>
    matchNames(
      keys,
      fields.map(({ name }) => name),
    ).flatMap(({ column }, i) =>
      column === undefined
        ? []
        : { key: keys[i], column, read: fieldReader(withWideIntegers([fields[column]])[0], {}) },
    );
  await format.read(file, undefined, {
    row(value) {
      const record = value as Record<string, unknown>;
      for (const { key, column, read } of (checks ??= checksFor(Object.keys(record)))) {
        if (fields[column] !== declared[column]) continue;
        try {
          read(record[key]);
        } catch {
          const { name, mode, fields: nested } = declared[column];
          fields[column] = { name, type: nested || mode === "REPEATED" ? "JSON" : "STRING" };
        }
      }
    },
    reject() {},
    proceed: async () => true,
  });
  return fields;
}

const INSPECTORS: Record<FormatName, Inspector> = {
  csv: inspectCsv,
  jsonl: inspectRecords("json", (options) => jsonlFormat(options, new TypedRecords({}, true))),
  json: inspectRecords("json", (options) => jsonFormat(options, new TypedRecords({}, true))),
  xml: inspectRecords("xml", (options) => FORMATS.xml({ ...options, schema: undefined })),
  async lines(_, row) {
    row.declare([{ name: "line", type: "STRING" }]);
    return true;
  },
  avro: inspectDeclared("avro"),
  parquet: inspectDeclared("parquet"),
};

export function describeInference(
  { fields, notes }: Inference,
  heading = "Inferred this schema (--schema gives another):",
): string {
  const rowsOf = (some: TableField[], indent: string): string[][] =>
    some.flatMap(({ name, type, mode, fields: nested = [] }) => [
      [indent + name, type, mode === "REPEATED" ? mode : ""],
      ...rowsOf(nested, `${indent}  `),
    ]);
  const columns = aligned(rowsOf(fields, ""), "  ").join("").trimEnd();
  return [heading, columns, ...notes].join("\n");
}
