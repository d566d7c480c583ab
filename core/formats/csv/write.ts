import { BadValueError, preview } from "../../base/errors.ts";
import { encodeJson } from "../json/encode.ts";
import { badRow } from "../bad-input.ts";
import type { CsvOptions } from "./options.ts";

/** Any delimiter that a reader might guess, and spaces that it might trim. */
const NEEDS_QUOTES = /[",;|\t\r\n]|^\s|\s$|^$/;
const STARTS_FORMULA = /^(?:\s*[=+\-@\uff1d\uff0b\uff0d\uff20]|[\t\r])/;
const NUMBER = /^[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d+)?$/;

/** Encodes one file's rows, and puts the header before the first. Without `given` columns, they are the first row's. */
export function csvEncoder(given: readonly string[] | undefined, options: CsvOptions): (row: object) => string {
  const { delimiter = ",", escapeFormulas = true } = options;
  const enclose = (text: string): string =>
    NEEDS_QUOTES.test(text) || text.includes(delimiter) ? `"${text.replaceAll('"', '""')}"` : text;
  const textCell = (text: string): string =>
    enclose(escapeFormulas && STARTS_FORMULA.test(text) && !NUMBER.test(text) ? `'${text}` : text);
  const cell = (value: unknown): string => {
    if (typeof value === "string") return textCell(value);
    if (value === null || value === undefined) return "";
    if (typeof value === "number" || typeof value === "bigint" || typeof value === "boolean")
      return Object.is(value, -0) ? "-0" : `${value}`;
    const json = encodeJson(value);
    return json[0] === '"' ? textCell(JSON.parse(json) as string) : enclose(json);
  };

  let columns = given;
  let known = new Set(given);
  let needsHeader = options.header !== false;
  const valuesOf = (row: object, names: readonly string[]): unknown[] => {
    if (Array.isArray(row)) {
      if (row.length === names.length) return row;
      throw badRow(`${preview(row)} has ${row.length} values, for the ${names.length} columns ${names.join(", ")}.`);
    }
    const values = row as Record<string, unknown>;
    for (const name in values) {
      if (known.has(name) || values[name] === undefined) continue;
      throw new BadValueError(
        name,
        values[name],
        "has no column in the CSV header. List them all in csv({ columns }).",
      );
    }
    return names.map((name) => (Object.hasOwn(values, name) ? values[name] : undefined));
  };

  return (row) => {
    const hasNames = typeof row === "object" && row !== null && !Array.isArray(row) && Object.keys(row).length > 0;
    if (!hasNames && !(given && Array.isArray(row)))
      throw badRow(`csv() writes objects, or arrays if it is given columns, and ${preview(row)} is neither.`);
    const names = columns ?? Object.keys(row);
    if (!columns) known = new Set(names);
    const cells = valuesOf(row, names).map(cell);
    // A row of nulls would be taken for an empty line.
    if (!cells.some(Boolean)) cells[0] = '""';
    const header = needsHeader ? `${names.map(textCell).join(delimiter)}\n` : "";
    [columns, needsHeader] = [names, false];
    return `${header}${cells.join(delimiter)}\n`;
  };
}
