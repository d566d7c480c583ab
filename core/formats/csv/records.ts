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

function parse(records: string[], width: number, dialect: Dialect): string[][] {
  const { delimiter, quotes } = dialect;
  // uDSV takes the line break after a first cell for an empty line, so a lone cell is given a neighbour.
  if (width === 1)
    return parse(
      records.map((record) => record + delimiter),
      2,
      dialect,
    ).map(([cell]) => [cell]);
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
export function csvFramer(dialect: Dialect): Framer<CsvFrame> {
  return (text, from, isLast) => new Scanner(text, dialect, isLast).frame(from.line);
}

/** Finds one character again and again in a text that is read from start to end. Its length stands for "nowhere". */
class Finder {
  readonly #text: string;
  readonly #character: string;
  #at = -1;

  constructor(text: string, character: string) {
    this.#text = text;
    this.#character = character;
  }

  from(start: number): number {
    if (this.#at < start) this.#at = find(this.#text, this.#character, start);
    return this.#at;
  }
}

function find(text: string, character: string, start: number): number {
  const at = text.indexOf(character, start);
  return at < 0 ? text.length : at;
}

class Scanner {
  readonly #text: string;
  readonly #quotes: boolean;
  readonly #delimiter: number;
  readonly #isLast: boolean;
  readonly #lineFeeds: Finder;
  readonly #carriageReturns: Finder;
  readonly #delimiters: Finder;

  constructor(text: string, { delimiter, quotes }: Dialect, isLast: boolean) {
    this.#text = text;
    this.#quotes = quotes;
    this.#delimiter = delimiter.charCodeAt(0);
    this.#isLast = isLast;
    this.#lineFeeds = new Finder(text, "\n");
    this.#carriageReturns = new Finder(text, "\r");
    this.#delimiters = new Finder(text, delimiter);
  }

  frame(line: number): CsvFrame {
    const frame: CsvFrame = {
      records: [],
      lines: [],
      widths: [],
      rewritten: new Map(),
      problems: new Map(),
      length: 0,
      line,
    };
    const text = this.#text;
    let quote = this.#quotes ? find(text, '"', 0) : text.length;
    for (let start = 0; start < text.length; start = frame.length) {
      let end = this.#lineEnd(start);
      let lineCount = 1;
      let width = 1;
      let countedTo = start;
      let problem: string | undefined;
      let rewritten = "";
      let rewrittenTo = start;
      for (; quote < end; quote = find(text, '"', quote + 1)) {
        const open = quote;
        let cellStart = open;
        while (cellStart > start && this.#isPadding(cellStart - 1)) cellStart--;
        if (problem || (cellStart > start && text.charCodeAt(cellStart - 1) !== this.#delimiter)) continue;

        let close = find(text, '"', open + 1);
        while (this.#codeAt(close + 1) === QUOTE) close = find(text, '"', close + 2);
        let cellEnd = close + 1;
        while (this.#isPadding(cellEnd)) cellEnd++;
        if (cellEnd >= text.length && !this.#isLast) return frame;
        if (!this.#endsCell(cellEnd)) {
          problem = BAD_QUOTE;
          continue;
        }
        for (; end < close; lineCount++) end = this.#lineEnd(afterBreak(text, end));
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
        width += this.#delimitersIn(countedTo, open);
        countedTo = quote = close;
      }
      // A CR at the very end may be half of a CRLF.
      if (!this.#isLast && end >= text.length - 1 && this.#codeAt(end) !== LINE_FEED) return frame;

      if (end > start) {
        const index = frame.records.push(text.slice(start, end)) - 1;
        frame.lines.push(frame.line);
        frame.widths.push((width += this.#delimitersIn(countedTo, end)));
        if (width > MAX_COLUMNS) problem ??= TOO_WIDE;
        if (problem) frame.problems.set(index, problem);
        else if (rewritten) frame.rewritten.set(index, rewritten + text.slice(rewrittenTo, end));
      }
      frame.line += lineCount;
      frame.length = end < text.length ? afterBreak(text, end) : end;
    }
    return frame;
  }

  /** Reading past the end of a string would make V8 give up its fast code for this. */
  #codeAt(at: number): number {
    return at < this.#text.length ? this.#text.charCodeAt(at) : -1;
  }

  #isPadding(at: number): boolean {
    const code = this.#codeAt(at);
    return isSpace(code) && code !== this.#delimiter;
  }

  #endsCell(at: number): boolean {
    const code = this.#codeAt(at);
    return code === this.#delimiter || code === LINE_FEED || code === CARRIAGE_RETURN || at === this.#text.length;
  }

  #lineEnd(start: number): number {
    return Math.min(this.#lineFeeds.from(start), this.#carriageReturns.from(start));
  }

  #delimitersIn(start: number, end: number): number {
    let count = 0;
    for (let at = this.#delimiters.from(start); at < end; at = this.#delimiters.from(at + 1)) count++;
    return count;
  }
}
