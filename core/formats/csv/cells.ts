import { initParser, type Schema, type SchemaColumn } from "udsv";

export interface Dialect {
  delimiter: string;
  quotes: boolean;
}

/** Starts a quoted cell that would otherwise be trimmed or taken for null. No valid text starts with it. */
export const VERBATIM = "\uDC00";

export const isSpace = (code: number): boolean => code === 32 || code === 9 || code === 0xa0;

/** A cell's text, or null for an empty one that was not quoted. */
export function cellText(cell: string, trims: boolean): string | null {
  if (cell === "") return null;
  const first = cell.charCodeAt(0);
  if (first === 0xdc00) return cell.slice(1);
  return trims && (isSpace(first) || isSpace(cell.charCodeAt(cell.length - 1))) ? cell.trim() || null : cell;
}

export function isBlank(cell: string): boolean {
  return cellText(cell, true) === null;
}

/** Cuts sound records into cells. Each has `width` cells, which is two at least, and ends with `lineBreak`. */
export function parseCells(
  records: string,
  width: number,
  { delimiter, quotes }: Dialect,
  lineBreak = "\n",
): string[][] {
  const quote = quotes ? '"' : "";
  const cols = new Array<SchemaColumn>(width);
  const parser = initParser({
    skip: 0,
    col: delimiter,
    row: lineBreak,
    encl: quote,
    esc: quote,
    trim: false,
    cols,
  } as Schema);
  // The parser drops one U+FEFF from the start, which must not be one that is data.
  return parser.stringArrs(records[0] === "\uFEFF" ? `\uFEFF${records}` : records);
}
