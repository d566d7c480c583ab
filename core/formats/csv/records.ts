import { characterPattern } from "../../base/compile.ts";
import { getOrCreate } from "../../base/values.ts";
import type { Frame, Framer } from "../text/frames.ts";
import { type Dialect, parseCells } from "./cells.ts";
import { type ScannedRecords, Scanner } from "./scanner.ts";

/**
 * uDSV cuts records into cells. It reports neither lines nor which cells were quoted, and lets a short record or a stray
 * quote swallow the rows after it, so the framer finds the records first and gives it only sound ones.
 */
export interface CsvFrame extends Frame {
  /** The cells of each record. Read each through `cellText`. One with a problem has a single empty cell. */
  cells(): string[][];
  /** The record as it was. */
  recordAt(index: number): string;
  /** The line where it starts. */
  lineAt(index: number): number;
  /** By index: why a record has no cells. */
  problems: ReadonlyMap<number, string>;
}

/** A pattern keeps a place to go back to for each cell, so it is not given more text than this. */
const MAX_PLAIN_LENGTH = 256 * 1024;
const NO_PROBLEMS = new Map<number, string>();

/** Given a `header`, it tries each piece of text as plain records of that width before it scans them one by one. */
export function csvFramer(dialect: Dialect & { header?: string[] }): Framer<CsvFrame> {
  const width = dialect.header?.length ?? 0;
  const scan: Framer<CsvFrame> = (text, { line }, isLast) =>
    new ScannedFrame(new Scanner(text, dialect, isLast).scan(line), dialect);
  if (width < 2) return scan;

  const patterns = { "\n": plainRecords(dialect, width, "\n"), "\r\n": plainRecords(dialect, width, "\r\n") };
  return (text, from, isLast) => {
    const length = text.lastIndexOf("\n") + 1;
    if (length < 2 || isLast || text.length > MAX_PLAIN_LENGTH) return scan(text, from, isLast);
    const lineBreak = text[length - 2] === "\r" ? "\r\n" : "\n";
    const pattern = patterns[lineBreak];
    pattern.lastIndex = 0;
    return pattern.test(text) && pattern.lastIndex === length
      ? new PlainFrame(text.slice(0, length), from.line, { width, dialect, lineBreak })
      : scan(text, from, isLast);
  };
}

/** Matches records that the parser can take as they are: one to a line, of one width, and with nothing to rewrite. */
function plainRecords({ delimiter, quotes }: Dialect, width: number, lineBreak: string): RegExp {
  const between = characterPattern(delimiter);
  const quoted = String.raw`"(?![ \t\xa0]|"[^"])[^"\r\n]*(?:""[^"\r\n]*)*(?<![ \t\xa0])"`;
  const cell = quotes ? `(?:${quoted}|[^${between}"\\r\\n]*)` : `[^${between}\\r\\n]*`;
  return new RegExp(`(?:(?:${cell}${between}){${width - 1}}${cell}${lineBreak})*`, "y");
}

interface PlainShape {
  width: number;
  dialect: Dialect;
  lineBreak: string;
}

class PlainFrame implements CsvFrame {
  readonly length: number;
  readonly line: number;
  readonly problems = NO_PROBLEMS;
  readonly #text: string;
  readonly #firstLine: number;
  readonly #shape: PlainShape;
  #records: string[] | undefined;

  constructor(text: string, firstLine: number, shape: PlainShape) {
    this.length = text.length;
    this.line = firstLine + countLines(text);
    this.#text = text;
    this.#firstLine = firstLine;
    this.#shape = shape;
  }

  cells(): string[][] {
    const { width, dialect, lineBreak } = this.#shape;
    return parseCells(this.#text, width, dialect, lineBreak);
  }

  recordAt(index: number): string {
    return (this.#records ??= this.#text.split(this.#shape.lineBreak))[index];
  }

  lineAt(index: number): number {
    return this.#firstLine + index;
  }
}

function countLines(text: string): number {
  let count = 0;
  for (let at = text.indexOf("\n"); at >= 0; at = text.indexOf("\n", at + 1)) count++;
  return count;
}

class ScannedFrame implements CsvFrame {
  readonly length: number;
  readonly line: number;
  readonly problems: ReadonlyMap<number, string>;
  readonly #scanned: ScannedRecords;
  readonly #dialect: Dialect;

  constructor(scanned: ScannedRecords, dialect: Dialect) {
    this.length = scanned.length;
    this.line = scanned.line;
    this.problems = scanned.problems;
    this.#scanned = scanned;
    this.#dialect = dialect;
  }

  cells(): string[][] {
    const { records, widths, rewritten, problems } = this.#scanned;
    const texts = rewritten.size === 0 ? records : records.map((record, i) => rewritten.get(i) ?? record);
    if (texts.length === 0) return [];
    if (problems.size === 0 && widths.every((width) => width === widths[0])) return this.#parse(texts, widths[0]);

    const byWidth = new Map<number, number[]>();
    widths.forEach((width, i) => problems.has(i) || getOrCreate(byWidth, width, () => []).push(i));
    const rows = texts.map(() => [""]);
    for (const [width, indexes] of byWidth) {
      const ofOneWidth = indexes.map((i) => texts[i]);
      this.#parse(ofOneWidth, width).forEach((cells, i) => (rows[indexes[i]] = cells));
    }
    return rows;
  }

  recordAt(index: number): string {
    return this.#scanned.records[index];
  }

  lineAt(index: number): number {
    return this.#scanned.lines[index];
  }

  #parse(records: string[], width: number): string[][] {
    if (width > 1) return parseCells(`${records.join("\n")}\n`, width, this.#dialect);
    // uDSV takes the line break after a first cell for an empty line, so a lone cell is given a neighbour.
    const paired = records.map((record) => record + this.#dialect.delimiter);
    return this.#parse(paired, 2).map(([cell]) => [cell]);
  }
}
