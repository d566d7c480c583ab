import { isUtf8 } from "node:buffer";
import { appendFileSync } from "node:fs";
import { pipeline } from "node:stream";
import { createGunzip } from "node:zlib";
import { isWellFormed } from "../../../bigquery/rows/json-values.ts";
import { readBytes, type StoredObject } from "../../objects.ts";
import type { LoadConfiguration, TableField } from "../../warehouse.ts";
import { FolderObjects } from "../folder-objects.ts";
import { fileType, selectFromFile } from "./columns.ts";
import { parseExactly } from "./exact-json.ts";
import type { JobContext } from "./job-context.ts";
import { invalid, literal } from "./names.ts";
import { plainRowSkipper } from "./plain-rows.ts";
import { rowRewriter } from "./strict-rows.ts";

const MAX_ROW_BYTES = 100 * 1024 * 1024;
/** A longer line could overflow the stack of the pattern that recognises plain rows. */
const MAX_PLAIN_BYTES = 2 * 1024 * 1024;
/** Text of this size is still made in the young generation, where it costs far less than a larger string. */
const PIECE_BYTES = 64 * 1024;
/** Smaller files are joined into one, since each costs DuckDB time and memory. */
const MIN_IN_PLACE_BYTES = 64 * 1024;
const NEWLINE = 0x0a;
/** DuckDB would take a path with one of these for a pattern. */
const GLOB_CHARACTER = /[*?[]/;

/** Files of checked rows, for DuckDB to read in order. */
export class CheckedFiles {
  readonly #paths: string[] = [];
  /** No line is longer. */
  #longestLineBytes = 0;
  readonly #context: JobContext;
  #scratch: string | undefined;

  constructor(context: JobContext) {
    this.#context = context;
  }

  addFile(path: string, longestLineBytes: number): void {
    this.#longestLineBytes = Math.max(this.#longestLineBytes, longestLineBytes);
    this.#paths.push(path);
    this.#scratch = undefined;
  }

  addLines(lines: Buffer): void {
    if (lines.length === 0) return;
    if (!this.#scratch) this.#paths.push((this.#scratch = this.#context.scratchFile()));
    this.#longestLineBytes = Math.max(this.#longestLineBytes, lines.length);
    appendFileSync(this.#scratch, lines);
  }

  /** A query for the rows as they are stored, or undefined if there are none. */
  select(fields: TableField[]): string | undefined {
    if (this.#paths.length === 0) return undefined;
    const columns = fields.map((field) => `${literal(field.name)}: ${literal(fileType(field))}`);
    return `SELECT ${selectFromFile(fields)} FROM read_json([${this.#paths.map(literal).join()}],
      columns = {${columns.join()}}, format = 'newline_delimited', records = true, compression = 'uncompressed',
      hive_partitioning = false, maximum_object_size = ${this.#longestLineBytes + 1024})`;
  }
}

/** A function that gives one line as DuckDB may read it, or throws as BigQuery does. */
export function lineChecker(fields: TableField[]): (line: string) => string {
  const skipPlainRows = plainRowSkipper(fields);
  const rewrite = rowRewriter(fields, {});
  return (line) => {
    const mayBePlain = line.length <= MAX_PLAIN_BYTES && line.indexOf("\n") === line.length - 1 && isWellFormed(line);
    return mayBePlain && skipPlainRows(line, 0) > 0 ? line : rewrite(parseExactly(line));
  };
}

export async function checkJsonFiles(
  context: JobContext,
  sources: StoredObject[],
  fields: TableField[],
  { ignoreUnknownValues, maxBadRecords = 0 }: LoadConfiguration,
): Promise<CheckedFiles> {
  const { objects } = context;
  const files = new CheckedFiles(context);
  const skipPlainRows = plainRowSkipper(fields);
  const rewrite = rowRewriter(fields, { ignoreUnknownValues });
  const plainEnd = (text: string, start: number): number =>
    text.length > MAX_PLAIN_BYTES ? start : skipPlainRows(text, start);
  let badRecords = 0;

  const isAllPlain = async (uri: string): Promise<boolean> => {
    for await (const lines of wholeLines(objects.read(uri))) {
      if (!isUtf8(lines) || plainEnd(lines.toString("latin1"), 0) < lines.length) return false;
    }
    return true;
  };

  const checkLine = (line: Buffer, uri: string, position: number): string => {
    try {
      if (!isUtf8(line)) throw invalid("The row is not valid UTF-8.");
      const text = line.toString();
      return /^[ \t\r]*$/.test(text) ? "" : rewrite(parseExactly(text));
    } catch (error) {
      if (++badRecords <= maxBadRecords) return "";
      throw invalid(`Error in the row at position ${position} of ${uri}: ${(error as Error).message}`);
    }
  };

  const checkLines = (lines: Buffer, uri: string, position: number): Buffer => {
    const text = lines.toString("latin1");
    const isText = isUtf8(lines);
    const checked: string[] = [];
    for (let start = 0; start < text.length;) {
      let end = isText ? plainEnd(text, start) : start;
      if (end > start) checked.push(lines.toString("utf8", start, end), lines[end - 1] === NEWLINE ? "" : "\n");
      else {
        end = text.indexOf("\n", start) + 1 || text.length;
        checked.push(
          checkLine(lines.subarray(start, lines[end - 1] === NEWLINE ? end - 1 : end), uri, position + start),
        );
      }
      start = end;
    }
    return Buffer.from(checked.join(""));
  };

  const compressions = new Set<boolean>();
  for (const { uri, sizeBytes } of sources) {
    if (sizeBytes === 0) continue;
    const path = objects instanceof FolderObjects ? objects.pathOf(uri) : undefined;
    const usesInPlace =
      sizeBytes >= MIN_IN_PLACE_BYTES && path !== undefined && !GLOB_CHARACTER.test(path) && (await isAllPlain(uri));
    const isGzip = !usesInPlace && (await readBytes(objects, uri, { end: 2 })).toString("hex") === "1f8b";
    if (compressions.add(isGzip).size > 1) throw invalid("Compressed and uncompressed files cannot share a job.");
    if (usesInPlace) {
      files.addFile(path, Math.min(sizeBytes, MAX_PLAIN_BYTES));
      continue;
    }
    // An error in either stream comes out of the loop that reads the last one.
    const bytes = isGzip ? pipeline(objects.read(uri), createGunzip(), () => {}) : objects.read(uri);
    let position = 0;
    for await (const lines of wholeLines(bytes)) {
      files.addLines(checkLines(lines, uri, position));
      position += lines.length;
    }
  }
  return files;
}

/** The same bytes, cut only at the ends of lines. */
async function* wholeLines(chunks: AsyncIterable<Uint8Array>): AsyncGenerator<Buffer> {
  let unfinished: Buffer[] = [];
  let unfinishedBytes = 0;
  for await (const bytes of chunks) {
    const chunk = Buffer.from(bytes.buffer, bytes.byteOffset, bytes.length);
    const firstEnd = chunk.indexOf(NEWLINE) + 1;
    if (unfinishedBytes + (firstEnd || chunk.length) > MAX_ROW_BYTES) throw invalid("A row is larger than 100 MB.");
    const lastEnd = chunk.lastIndexOf(NEWLINE) + 1;
    if (lastEnd > 0) {
      // Only the line that spans chunks is copied.
      yield Buffer.concat([...unfinished, chunk.subarray(0, firstEnd)]);
      for (let start = firstEnd, end; start < lastEnd; start = end) {
        end = chunk.indexOf(NEWLINE, Math.min(start + PIECE_BYTES, lastEnd - 1)) + 1;
        yield chunk.subarray(start, end);
      }
      [unfinished, unfinishedBytes] = [[], 0];
    }
    unfinished.push(chunk.subarray(lastEnd));
    unfinishedBytes += chunk.length - lastEnd;
  }
  if (unfinishedBytes > 0) yield Buffer.concat(unfinished);
}
