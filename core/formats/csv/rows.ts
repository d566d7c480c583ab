import { compile, propertyKey } from "../../base/compile.ts";
import { BadValueError } from "../../base/errors.ts";
import type { FieldInput } from "../../bigquery/schema/schema.ts";
import { valueReader } from "../../bigquery/rows/values.ts";
import type { TableField } from "../../ports/warehouse.ts";
import { parseJson } from "../json/parse.ts";
import { badFile, badRow } from "../bad-input.ts";
import { freeName, matchNames } from "../names.ts";
import { quickDecimal, quickInteger } from "../spelling/numbers.ts";
import type { ConventionsOf } from "../spelling/options.ts";
import { textReader } from "../spelling/text-values.ts";
import { fieldReader } from "../typed-records.ts";
import type { CsvOptions } from "./options.ts";
import { cellText, isBlank } from "./cells.ts";
import type { PlacedColumn } from "./survey.ts";

export type Row = Record<string, unknown>;

export interface RowBuilder {
  columns: PlacedColumn[];
  /** Throws if the cells are no good row. */
  build(cells: string[], conventionsOf: ConventionsOf): Row;
}

type CellReader = (cell: string, conventionsOf: ConventionsOf) => unknown;

/** The name of each column where there is no schema. A repeated name gets a number. */
export function headerNames(header: string[]): string[] {
  const taken = new Set(header.map((name) => name.toLowerCase()));
  const seen = new Set<string>();
  return header.map((name, i) => {
    if (name === "" || seen.has(name)) return freeName(name || `column_${i + 1}`, taken);
    seen.add(name);
    return name;
  });
}

/** Compiles a function that makes a row from the cells under this header. */
export function rowBuilder(header: string[], fields: TableField[] | undefined, options: CsvOptions): RowBuilder {
  const trims = options.trim ?? true;
  const readers: CellReader[] = [];
  const properties: string[] = [];
  const columns: PlacedColumn[] = [];
  let names = headerNames(header);
  let isUntyped = header.map(() => true);

  if (fields) {
    const matches = matchNames(
      header.map((name, i) => name || names[i]),
      fields.map(({ name }) => name),
    );
    const places = new Map(matches.map(({ column }, index) => [column, index]));
    names = matches.map(({ name }) => name);
    isUntyped = matches.map(({ column }) => column === undefined && !options.ignoreUnknownValues);
    fields.forEach((field, column) => {
      const index = places.get(column);
      if (index === undefined && field.mode === "REQUIRED")
        throw badFile(`Its header lacks the REQUIRED column "${field.name}". It has ${names.slice(0, 30).join(", ")}.`);
      const reader = `readers[${readers.push(cellReader(field, options, trims)) - 1}]`;
      const cell = index === undefined ? '""' : `cells[${index}]`;
      properties.push(`${propertyKey(field.name)}: ${cellSource(field, cell, reader, options)}`);
      if (index !== undefined) columns.push({ name: field.name, type: field.type, index });
    });
  }

  // A column that the schema lacks stays in the row as text, for the sink to judge. One with no name is mostly a margin.
  const nameless: string[] = [];
  names.forEach((name, index) => {
    if (!isUntyped[index]) return;
    const text = `cellText(cells[${index}], ${trims})`;
    if (header[index] === "") nameless.push(`if ((value = ${text})) row[${propertyKey(name)}] = value;`);
    else properties.push(`${propertyKey(name)}: ${text}${fields ? "" : ' ?? ""'}`);
  });

  const fit = (cells: string[]): void => {
    if (!fitsHeader(cells, header, options)) {
      const hint =
        cells.length < namedWidth(header)
          ? "If rows may leave out their last cells, set allowJaggedRows (--allow-jagged-rows)."
          : "A cell that holds the delimiter needs quotes, and a column needs a name in the header. If the header is misread, set delimiter or skipLines (--delimiter, --skip-lines).";
      throw badRow(
        `The row has ${cells.length} ${cells.length === 1 ? "cell" : "cells"}, and the header has ${header.length}. ${hint}`,
      );
    }
    while (cells.length < header.length) cells.push("");
  };
  const build = compile<RowBuilder["build"]>(
    `(cells, conventionsOf) => {
      if (cells.length !== ${header.length}) fit(cells);
      let value;
      const row = { ${properties.join(",\n")} };
      ${nameless.join("\n")}
      return row;
    }`,
    { readers, fit, cellText, quickInteger, quickDecimal },
  );
  return { columns, build };
}

/** Without the columns at the end that have no name. */
export function namedWidth(header: string[]): number {
  return header.findLastIndex(Boolean) + 1;
}

/** In a row of another width than the header's, empty cells after the last named column are only trailing delimiters. */
export function fitsHeader(cells: string[], header: string[], { allowJaggedRows = false }: CsvOptions): boolean {
  if (cells.length === header.length) return true;
  const width = namedWidth(header);
  return cells.length < width ? allowJaggedRows : cells.slice(width).every((cell) => !cellText(cell, true));
}

export function isEmptyRow(cells: string[]): boolean {
  return isBlank(cells[0]) && cells.every(isBlank);
}

/** Reads the plainest spelling in line, and leaves all others to the column's reader. */
function cellSource(field: FieldInput, cell: string, reader: string, options: CsvOptions): string {
  const { type, mode, maxLength } = field;
  const read = `${reader}(${cell}, conventionsOf)`;
  if (mode === "REPEATED" || maxLength || options.nullValues?.length) return read;
  if (type === "INT64") return `(value = quickInteger(${cell})) === value ? value : ${read}`;
  if (type === "BIGINT") return `(value = quickInteger(${cell})) === value ? BigInt(value) : ${read}`;
  if (type === "FLOAT64") return `(value = quickDecimal(${cell})) === value ? value : ${read}`;
  if (type === "BOOL") return `${cell} === "true" ? true : ${cell} === "false" ? false : ${read}`;
  if (type === "STRING") return `cellText(${cell}, ${options.trim ?? true}) ?? ${mode === "REQUIRED" ? read : null}`;
  return read;
}

function cellReader(field: TableField, options: CsvOptions, trims: boolean): CellReader {
  const check = valueReader(field);
  let read = textReader(field, options);
  if (field.mode === "REPEATED" || field.fields || field.type === "JSON") {
    // A cell can hold a list or a record only as JSON.
    const readNested = fieldReader(field, options);
    read = (text) => {
      try {
        return readNested(text === "" ? null : parseJson(text, true));
      } catch (error) {
        throw error instanceof BadValueError ? error : new BadValueError(field.name, text, "is not valid JSON.");
      }
    };
  }
  return (cell, conventionsOf) => {
    const text = cellText(cell, trims);
    return text === null ? check(null) : read(text, conventionsOf);
  };
}
