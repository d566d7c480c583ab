import Papa from "papaparse";
import { MAX_COLUMNS, TOO_WIDE } from "../limits.ts";
import type { Frame, Framer } from "../text/frames.ts";
import { afterBreak, CARRIAGE_RETURN, LINE_FEED } from "../text/line-frames.ts";

export interface Dialect {
  delimiter: string;
  quotes: boolean;
}

/**
 * Papa Parse cuts records into cells. It reports neither lines nor which cells were quoted, and lets one stray quote
 * swallow the rows after it, so the framer finds the records first and gives it only sound ones.
 */
export interface CsvFrame extends Frame {
  /** Each record as it was, and the line where it starts. */
  records: string[];
  lines: number[];
  /** By index: what the parser gets in place of a record. */
  rewritten: Map<number, string>;
  /** By index: why a record has no cells. */
  problems: Map<number, string>;
}

/** Starts a quoted cell that would otherwise be trimmed or taken for null. No valid text starts with it. */
const VERBATIM = "\uDC00";
const QUOTE = 34;
const LONG_RECORD = 100_000;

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

/** The cells of each record. Read each through `cellText`. */
export function cellsOf({ records, rewritten }: CsvFrame, { delimiter, quotes }: Dialect): string[][] {
  const texts = rewritten.size === 0 ? records : records.map((record, i) => rewritten.get(i) ?? record);
  // The first, empty line keeps the parser from dropping a U+FEFF that is data.
  const config = { delimiter, newline: "\n", fastMode: !quotes } as const;
  return records.length === 0 ? [] : Papa.parse<string[]>(`\n${texts.join("\n")}`, config).data.slice(1);
}

/** A record whose quotes are malformed ends with the line on which the quote opened, so that later rows are kept. */
export function csvFramer({ delimiter, quotes }: Dialect): Framer<CsvFrame> {
  const delimiterCode = delimiter.charCodeAt(0);
  const isPadding = (code: number): boolean => isSpace(code) && code !== delimiterCode;

  return (text, from, isLast) => {
    const frame: CsvFrame = {
      records: [],
      lines: [],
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

    for (let start = 0; start < length; start = frame.length) {
      let end = lineEnd(start);
      let lineCount = 1;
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
        quote = close;
      }
      if (!isLast && end >= length - 1 && text.charCodeAt(end) !== LINE_FEED) return frame;

      if (end > start) {
        const record = text.slice(start, end);
        const index = frame.records.push(record) - 1;
        frame.lines.push(frame.line);
        if (record.length > LONG_RECORD && isTooWide(record, delimiterCode)) problem ??= TOO_WIDE;
        if (problem) frame.problems.set(index, problem);
        if (problem || rewritten) frame.rewritten.set(index, problem ? "" : rewritten + text.slice(rewrittenTo, end));
      }
      frame.line += lineCount;
      frame.length = Math.min(afterBreak(text, end), length);
    }
    return frame;
  };
}

/** Refuses a record of millions of cells before an array is made for them. */
function isTooWide(record: string, delimiterCode: number): boolean {
  let cells = 1;
  let isQuoted = false;
  for (let i = 0; i < record.length && cells <= MAX_COLUMNS; i++) {
    const code = record.charCodeAt(i);
    if (code === QUOTE) isQuoted = !isQuoted;
    else if (code === delimiterCode && !isQuoted) cells++;
  }
  return cells > MAX_COLUMNS;
}
