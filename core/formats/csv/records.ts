import { initParser, type Schema, type SchemaColumn } from "udsv";
import { getOrCreate } from "../../base/values.ts";
import { MAX_COLUMNS, TOO_WIDE } from "../limits.ts";
import type { Frame, Framer } from "../text/frames.ts";
import { afterBreak, CARRIAGE_RETURN, LINE_FEED } from "../text/line-frames.ts";

export interface Dialect {
  delimiter: string;
  quotes: boolean;
}

/**
 * uDSV cuts records into cells. It reports neither lines nor which cells were quoted, and lets a short record or a stray
 * quote swallow the rows after it, so the framer finds the records first and gives it only sound ones.
 */
export interface CsvFrame extends Frame {
  /** Each record as it was, and the line where it starts. */
  records: string[];
  lines: number[];
  /** How many cells each has. */
  widths: number[];
  /** By index: what the parser gets in place of a record. */
  rewritten: Map<number, string>;
  /** By index: why a record has no cells. */
  problems: Map<number, string>;
}

/** Starts a quoted cell that would otherwise be trimmed or taken for null. No valid text starts with it. */
const VERBATIM = "\uDC00";
const QUOTE = 34;

const BAD_QUOTE =
  'has a quote that is not closed at the end of its cell. Write a quote inside quotes as "", or set quotes: false (--no-quotes) if the file never quotes cells.';

const isSpace = (code: number): boolean => code === 32 || code === 9 || code === 0xa0;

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

/** The cells of each record. Read each through `cellText`. One with a problem has a single empty cell. */
export function cellsOf({ records, widths, rewritten, problems }: CsvFrame, dialect: Dialect): string[][] {
  const texts = rewritten.size === 0 ? records : records.map((record, i) => rewritten.get(i) ?? record);
  if (texts.length === 0) return [];
  if (problems.size === 0 && widths.every((width) => width === widths[0])) return parse(texts, widths[0], dialect);

  const byWidth = new Map<number, number[]>();
  widths.forEach((width, i) => problems.has(i) || getOrCreate(byWidth, width, () => []).push(i));
  const rows = texts.map(() => [""]);
  for (const [width, indexes] of byWidth)
    parse(
      indexes.map((i) => texts[i]),
      width,
      dialect,
    ).forEach((cells, i) => (rows[indexes[i]] = cells));
  return rows;
}

function parse(records: string[], width: number, { delimiter, quotes }: Dialect): string[][] {
  const quote = quotes ? '"' : "";
  const cols = new Array<SchemaColumn>(width);
  const parser = initParser({
    skip: 0,
    col: delimiter,
    row: "\n",
    encl: quote,
    esc: quote,
    trim: false,
    cols,
  } as Schema);
  // The parser drops one U+FEFF from the start, which must not be one that is data.
  const rows = parser.stringArrs(`${records[0][0] === "\uFEFF" ? "\uFEFF" : ""}${records.join("\n")}\n`);
  rows.length = records.length;
  return rows;
}

/** A record whose quotes are malformed ends with the line on which the quote opened, so that later rows are kept. */
export function csvFramer({ delimiter, quotes }: Dialect): Framer<CsvFrame> {
  const delimiterCode = delimiter.charCodeAt(0);
  const isPadding = (code: number): boolean => isSpace(code) && code !== delimiterCode;

  return (text, from, isLast) => {
    const frame: CsvFrame = {
      records: [],
      lines: [],
      widths: [],
      rewritten: new Map(),
      problems: new Map(),
      length: 0,
      line: from.line,
    };
    const { length } = text;
    const find = (character: string, start: number): number => {
      const at = text.indexOf(character, start);
      return at < 0 ? length : at;
    };
    let [lineFeed, carriageReturn, quote] = [-1, -1, quotes ? -1 : length];
    const lineEnd = (start: number): number => {
      if (lineFeed < start) lineFeed = find("\n", start);
      if (carriageReturn < start) carriageReturn = find("\r", start);
      return Math.min(lineFeed, carriageReturn);
    };

    let nextDelimiter = -1;
    const delimitersIn = (start: number, end: number): number => {
      let count = 0;
      if (nextDelimiter < start) nextDelimiter = find(delimiter, start);
      for (; nextDelimiter < end; count++) nextDelimiter = find(delimiter, nextDelimiter + 1);
      return count;
    };

    for (let start = 0; start < length; start = frame.length) {
      let end = lineEnd(start);
      let lineCount = 1;
      let width = 1;
      let countedTo = start;
      let problem: string | undefined;
      let rewritten = "";
      let rewrittenTo = start;
      for (quote = quote < start ? find('"', start) : quote; quote < end; quote = find('"', quote + 1)) {
        const open = quote;
        let cellStart = open;
        while (cellStart > start && isPadding(text.charCodeAt(cellStart - 1))) cellStart--;
        if (cellStart > start && text.charCodeAt(cellStart - 1) !== delimiterCode) continue;

        let close = find('"', open + 1);
        while (text.charCodeAt(close + 1) === QUOTE) close = find('"', close + 2);
        let cellEnd = close + 1;
        while (isPadding(text.charCodeAt(cellEnd))) cellEnd++;
        if (cellEnd >= length && !isLast) return frame;
        const next = cellEnd === length ? LINE_FEED : text.charCodeAt(cellEnd);
        if (next !== delimiterCode && next !== LINE_FEED && next !== CARRIAGE_RETURN) {
          problem = BAD_QUOTE;
          break;
        }
        for (; end < close; lineCount++) end = lineEnd(afterBreak(text, end));
        const isPadded = cellStart < open || cellEnd > close + 1;
        if (
          isPadded ||
          close === open + 1 ||
          isSpace(text.charCodeAt(open + 1)) ||
          isSpace(text.charCodeAt(close - 1))
        ) {
          rewritten += `${text.slice(rewrittenTo, cellStart)}"${VERBATIM}${text.slice(open + 1, close + 1)}`;
          rewrittenTo = cellEnd;
        }
        width += delimitersIn(countedTo, open);
        countedTo = quote = close;
      }
      if (!isLast && end >= length - 1 && text.charCodeAt(end) !== LINE_FEED) return frame;

      if (end > start) {
        const record = text.slice(start, end);
        const index = frame.records.push(record) - 1;
        frame.lines.push(frame.line);
        frame.widths.push((width += delimitersIn(countedTo, end)));
        if (width > MAX_COLUMNS) problem ??= TOO_WIDE;
        if (problem) frame.problems.set(index, problem);
        else if (rewritten) frame.rewritten.set(index, rewritten + text.slice(rewrittenTo, end));
      }
      frame.line += lineCount;
      frame.length = Math.min(afterBreak(text, end), length);
    }
    return frame;
  };
}
