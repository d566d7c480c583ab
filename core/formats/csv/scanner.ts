import { MAX_COLUMNS, TOO_WIDE } from "../limits.ts";
import type { Frame } from "../text/frames.ts";
import { afterBreak, CARRIAGE_RETURN, LINE_FEED } from "../text/line-frames.ts";
import { type Dialect, isSpace, VERBATIM } from "./cells.ts";

export interface ScannedRecords extends Frame {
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

const QUOTE = 34;

const BAD_QUOTE =
  'has a quote that is not closed at the end of its cell. Write a quote inside quotes as "", or set quotes: false (--no-quotes) if the file never quotes cells.';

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

/** A record whose quotes are malformed ends with the line on which the quote opened, so that later rows are kept. */
export class Scanner {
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

  scan(line: number): ScannedRecords {
    const frame: ScannedRecords = {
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
