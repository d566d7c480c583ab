import { preview } from "../../base/errors.ts";
import type { TableField } from "../../ports/warehouse.ts";
import type { ReadableFile } from "../format.ts";
import { badFile } from "../bad-input.ts";
import { MAX_COLUMNS, TOO_WIDE } from "../limits.ts";
import { foldName } from "../names.ts";
import { PIECE_BYTES, readRange } from "../readable.ts";
import { parseMoment } from "../spelling/dates.ts";
import { plainNumber } from "../spelling/numbers.ts";
import { notText } from "../text/encoding.ts";
import { decodeUtf8, markLength, type TextRange, wholeCharacters } from "../text/frames.ts";
import type { CsvOptions } from "./options.ts";
import { cellText, type Dialect } from "./cells.ts";
import { csvFramer } from "./records.ts";
import { namedWidth } from "./rows.ts";

/** How one file is laid out. It follows from the file's first bytes alone, so every split finds the same. */
export interface Layout extends Dialect {
  /** With `""` for a column that has no name. */
  header: string[];
  /** The lines above the header that were taken for a title. */
  titleLines?: number[];
  /** The cells of those lines, and of Excel's `sep=` line. */
  preamble?: string[][];
  /** All the rows. */
  body: TextRange;
}

const DELIMITERS = ["\t", ",", ";", "|"];
const SAMPLE_LINES = 100;
const MAX_TITLE_ROWS = 30;
const MAX_SAMPLE_BYTES = 4 * 1024 * 1024;

interface Row {
  cells: string[];
  /** How many cells are not empty. */
  filled: number;
  line: number;
  nextLine: number;
  problem?: string;
  /** Whether a space follows every delimiter, as in prose. */
  isSpaced: boolean;
}

/** The sample as it would be with one delimiter. */
interface Reading {
  delimiter: string;
  rows: Row[];
  headerAt: number;
  /** How many of the schema's columns the header names. */
  matches: number;
  /** The share of later rows that are as wide as the header. */
  agreement: number;
}

/** Undefined for a file with nothing in it. */
export async function findLayout(
  file: ReadableFile,
  options: CsvOptions,
  fields: TableField[] | undefined,
): Promise<Layout | undefined> {
  const sample = await readSample(file, options.skipLines ?? 0);
  // Excel reads and writes this line to name the delimiter.
  const declared = /^"?sep=(.)"?\s*$/i.exec(sample.lines[0] ?? "")?.[1];
  const skipped = Math.max(options.skipLines ?? 0, declared ? 1 : 0);
  const given =
    options.delimiter ??
    declared ??
    (/\.tsv(?:\.gz)?$/i.test(file.name) && sample.lines.some((line) => line.includes("\t")) ? "\t" : undefined);
  const present = DELIMITERS.filter((each) => each === "," || sample.lines.some((line) => line.includes(each)));
  const quotes = options.quotes ?? true;
  const names = new Set(options.header === false ? [] : fields?.map(({ name }) => foldName(name)));
  const seeksHeader = options.header !== false && options.skipLines === undefined;
  const readings = (given ? [given] : present).map((delimiter) =>
    readingOf(sampleRows(sample, skipped, { delimiter, quotes }), delimiter, names, seeksHeader),
  );
  const reading = bestReading(readings);
  const first = reading.rows[reading.headerAt] as Row | undefined;
  if (!first) {
    if (sample.isWhole) return undefined;
    throw badFile(`No header ends within its first ${MAX_SAMPLE_BYTES / 2 ** 20} MiB.`);
  }

  const bodyFrom = (line: number): TextRange => ({
    start: sample.start + Buffer.byteLength(sample.lines.slice(0, line - 1).join("")),
    line,
  });
  const dialect = { delimiter: reading.delimiter, quotes };
  if (options.header === false) {
    const header = options.columns ?? fields?.map(({ name }) => name) ?? first.cells.map((_, i) => `column_${i + 1}`);
    return { ...dialect, header: [...header], body: bodyFrom(skipped + 1) };
  }
  checkHeader(reading, options, fields);
  const header = first.cells.map((name) => name.trim());
  // Empty names at the end are columns only if the rows have those cells too.
  const later = reading.rows.slice(reading.headerAt + 1);
  if (2 * later.filter(({ cells }) => cells.length === header.length).length <= later.length)
    header.length = namedWidth(header);
  const titles = reading.rows.slice(0, reading.headerAt);
  const preamble = [...(declared ? sampleRows(sample, 0, dialect).slice(0, 1) : []), ...titles].map(
    ({ cells }) => cells,
  );
  return { ...dialect, header, titleLines: titles.map(({ line }) => line), preamble, body: bodyFrom(first.nextLine) };
}

interface Sample {
  /** With their line breaks. */
  lines: string[];
  start: number;
  isWhole: boolean;
}

async function readSample(file: ReadableFile, skipLines: number): Promise<Sample> {
  for (let sizeBytes = PIECE_BYTES; ; sizeBytes *= 8) {
    const bytes = await readRange(file, 0, sizeBytes);
    const start = markLength(bytes);
    const isWhole = bytes.length < sizeBytes;
    const text = decodeUtf8((isWhole ? bytes : wholeCharacters(bytes)).subarray(start), 1);
    const lines: string[] = [];
    let filledLines = 0;
    for (const [line] of text.matchAll(/[^\r\n]*(?:\r\n?|\n)|[^\r\n]+/g)) {
      lines.push(line);
      if (/[^\s,;|]/.test(line) && ++filledLines > skipLines + SAMPLE_LINES) return { lines, start, isWhole: false };
    }
    if (isWhole || filledLines > skipLines + 5 || sizeBytes >= MAX_SAMPLE_BYTES) return { lines, start, isWhole };
  }
}

function sampleRows({ lines, isWhole }: Sample, skipped: number, dialect: Dialect): Row[] {
  const frame = csvFramer(dialect)(lines.slice(skipped).join(""), { start: 0, line: skipped + 1 }, isWhole);
  const rows = frame.cells().map((raw, i, all): Row => {
    const cells = raw.map((cell) => cellText(cell, true) ?? "");
    const line = frame.lineAt(i);
    const nextLine = i + 1 < all.length ? frame.lineAt(i + 1) : frame.line;
    const isSpaced = raw.slice(1).every((cell) => cell.startsWith(" "));
    return { cells, filled: cells.filter(Boolean).length, line, nextLine, problem: frame.problems.get(i), isSpaced };
  });
  return rows.filter((row) => row.filled > 0 || row.problem);
}

function readingOf(rows: Row[], delimiter: string, names: Set<string>, seeksHeader: boolean): Reading {
  const matchesIn = ({ cells }: Row): number =>
    new Set(cells.flatMap((cell) => (cell && names.has(foldName(cell)) ? foldName(cell) : []))).size;
  let headerAt = 0;
  let matches = 0;
  for (let i = 0; i < Math.min(rows.length, seeksHeader ? MAX_TITLE_ROWS : 1) && matches < names.size; i++) {
    const found = matchesIn(rows[i]);
    if (found > matches) [headerAt, matches] = [i, found];
    // All that follows a row which is mostly the schema's names is data.
    if (matches > 1 && matches > rows[headerAt].filled / 2) break;
  }
  if (names.size === 0 && seeksHeader) {
    const candidate = afterTitles(rows);
    if (agreementWith(rows, candidate) > 0.5) headerAt = candidate;
  }
  return { delimiter, rows, headerAt, matches, agreement: agreementWith(rows, headerAt) };
}

function agreementWith(rows: Row[], headerAt: number): number {
  const later = rows.slice(headerAt + 1);
  if (later.length === 0) return 1;
  const named = namedWidth(rows[headerAt].cells);
  return later.filter(({ cells }) => cells.length >= named && !cells.slice(named).some(Boolean)).length / later.length;
}

/** A title is a row that is too empty to be the header of the rows below it. */
function afterTitles(rows: Row[]): number {
  const widths = rows.map(({ cells }) => namedWidth(cells));
  const reachOfRowsFrom = (start: number): number => {
    const sorted = widths.slice(start).sort((a, b) => a - b);
    return sorted[Math.floor(sorted.length / 2)];
  };
  for (let i = 1; i < Math.min(rows.length, MAX_TITLE_ROWS); i++) {
    const [titles, candidate] = [rows.slice(0, i), rows[i]];
    const isSetOff = rows[i - 1].line + 1 < candidate.line;
    // Text above a column of values is its name.
    const namesValues =
      rows.length > i + 1 &&
      candidate.cells.some(
        (cell, column) => cell !== "" && rows.slice(i + 1).every(({ cells }) => isValue(cells[column] ?? "")),
      );
    const isTitle = (row: Row, at: number): boolean =>
      widths[at] < widths[i] && (row.filled <= 1 || isSetOff || namesValues || 2 * row.filled <= candidate.filled);
    const isHeader = widths[i] >= reachOfRowsFrom(i) && candidate.filled > widths[i] / 2;
    if (isHeader && titles.every(isTitle) && !candidate.cells.some(isValue)) return i;
  }
  return 0;
}

const widthOf = ({ rows, headerAt }: Reading): number => rows[headerAt]?.cells.length ?? 0;

function bestReading(readings: Reading[]): Reading {
  const rank = (reading: Reading): number[] => [
    reading.matches,
    Number(widthOf(reading) > 1),
    Number(reading.agreement > 0.5),
    -reading.headerAt,
    reading.agreement,
  ];
  const compare = (a: Reading, b: Reading): number =>
    rank(b)
      .map((value, i) => value - rank(a)[i])
      .find(Boolean) ?? 0;
  const [best, second] = readings.sort(compare) as [Reading, Reading?];
  if (widthOf(best) <= 1)
    return readings.find((each) => each.delimiter === "," && each.matches === best.matches) ?? best;
  // Tabs are rare inside cells, and so win a tie.
  if (!second || compare(best, second) !== 0 || best.delimiter === "\t") return best;
  const [narrower, wider] = [best, second].sort((a, b) => widthOf(a) - widthOf(b));
  if (widthOf(wider) > widthOf(narrower) + 1) return wider;
  throw badFile(
    `Its delimiter is ambiguous: it may be ${preview(best.delimiter)} or ${preview(second.delimiter)}. Set the delimiter option (--delimiter).`,
  );
}

/** A year is as likely to be a column's name as a value. */
function kindOf(cell: string): "text" | "year" | "number" | "moment" {
  if (/^(?:19|20)\d\d$/.test(cell)) return "year";
  if (plainNumber(cell, ".") ?? plainNumber(cell, ",")) return "number";
  return parseMoment(cell) ? "moment" : "text";
}

const isValue = (cell: string): boolean => ["number", "moment"].includes(kindOf(cell));

function checkHeader({ rows, headerAt, matches }: Reading, options: CsvOptions, fields?: TableField[]): void {
  const { cells, line, problem, isSpaced } = rows[headerAt];
  const shown = `Line ${line} (${preview(cells.join(", "))})`;
  if (problem || cells.length > MAX_COLUMNS) throw badFile(`The header, at line ${line}, ${problem ?? TOO_WIDE}`);
  // UTF-16 without its byte order mark is valid UTF-8, with a NUL beside every letter.
  if (cells.some((cell) => cell.includes("\0"))) throw notText("utf-8", `Line ${line}, which holds NULs,`);
  if (fields) {
    if (matches > 0) return;
    throw badFile(
      `${shown} names none of the columns ${preview(fields.map(({ name }) => name).join(", "))}. If the file has no header, set header: false (--no-header); otherwise check the schema and the delimiter option.`,
    );
  }

  const later = rows.slice(headerAt + 1);
  const kindAsData = (cell = ""): string => kindOf(cell).replace("year", "number");
  const kindBelow = (column: number): string =>
    later.map((row) => kindAsData(row.cells[column])).find((kind) => kind !== "text") ?? "text";
  const isLikeData = (cell: string, column: number): boolean => cell === "" || kindAsData(cell) === kindBelow(column);
  if (options.header === undefined && cells.some(isValue) && cells.every(isLikeData))
    throw badFile(`${shown} is ambiguous: it looks like data, not a header. Set header (--header or --no-header).`);
  const above = rows[headerAt - 1] as Row | undefined;
  if (headerAt !== 1 || above?.nextLine !== line) return;
  // With nothing but text below, the line above may be the header of rows whose cells hold the delimiter.
  const mayBeHeader =
    above.cells.length === 1 ? isSpaced || !/\s/.test(above.cells[0]) : above.filled === above.cells.length;
  if (mayBeHeader && cells.every((_, column) => kindBelow(column) === "text")) {
    throw badFile(
      `Line ${above.line} (${preview(above.cells.join(", "))}) is ambiguous: it may be a title or the header. Set skipLines (--skip-lines) to the number of lines above the header, or set the delimiter option.`,
    );
  }
}
