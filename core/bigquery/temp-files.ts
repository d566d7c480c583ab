import pMap from "p-map";
import { WeirflowError } from "../base/errors.ts";
import type { Objects } from "../ports/objects.ts";
import type { Staged, StagedWriter, Staging } from "../runtime/protocol/staging.ts";
import type { AvroRows } from "./avro.ts";
import type { StagedFile } from "./load-items.ts";
import type { FileOptions } from "./load-options.ts";

/** Rows are turned into bytes in pieces of about this size, while they are still young for the collector. */
const PIECE_BYTES = 32 * 1024;
/** How much the tables with no open file may hold in memory between them. */
const MAX_OVERFLOW_BYTES = 24 * 1024 * 1024;
const MAX_JSON_ROW_BYTES = 100e6;
const MAX_AVRO_ROW_BYTES = 16e6 - PIECE_BYTES;
const GROUPED_WRITES = 8;

/** The contents of one file that have not been written yet. */
abstract class TempFile<Row> {
  abstract readonly extension: string;
  rows = 0;
  /** Of all its pieces, written or not. */
  sizeBytes = 0;
  pieces: Buffer[] = [];
  readonly spilled: (Staged & { start: number; end: number })[] = [];
  writer: StagedWriter | undefined;

  abstract add(row: Row): void;
  /** Never less than the bytes that are not in a piece yet. */
  abstract get looseBytes(): number;
  abstract endPiece(): void;

  isLargerThan(limit: number): boolean {
    if (this.sizeBytes + this.looseBytes <= limit) return false;
    this.endPiece();
    return this.sizeBytes > limit;
  }

  protected addPiece(piece: Buffer): void {
    this.pieces.push(piece);
    this.sizeBytes += piece.length;
  }
}

function tooLarge(limit: string): Error {
  return new WeirflowError("bad-row", `The row is larger than BigQuery's limit of ${limit}.`);
}

export class JsonFile extends TempFile<string> {
  readonly extension = "json";
  #text = "";

  add(line: string): void {
    if (line.length > MAX_JSON_ROW_BYTES / 3 && Buffer.byteLength(line) > MAX_JSON_ROW_BYTES) throw tooLarge("100 MB");
    this.rows++;
    if ((this.#text += line).length > PIECE_BYTES) this.endPiece();
  }

  get looseBytes(): number {
    return 3 * this.#text.length;
  }

  endPiece(): void {
    if (this.#text !== "") this.addPiece(Buffer.from(this.#text));
    this.#text = "";
  }
}

const AVRO_SYNC = Buffer.from("weirflow\xa7\x1f\x83\xd4\x5b\xe9\x06\xc2", "latin1");
/** Two lengths and the marker. */
const AVRO_BLOCK_OVERHEAD = 36;

export class AvroFile extends TempFile<Buffer> {
  readonly extension = "avro";
  readonly #avro: AvroRows;
  #block: Buffer[] = [];
  #blockBytes = 0;

  constructor(avro: AvroRows) {
    super();
    this.#avro = avro;
    this.addPiece(avro.fileHeader(AVRO_SYNC));
  }

  add(row: Buffer): void {
    if (row.length > MAX_AVRO_ROW_BYTES) throw tooLarge("16 MB in Avro. Leave tempFileFormat out");
    this.rows++;
    this.#block.push(row);
    if ((this.#blockBytes += row.length) > PIECE_BYTES) this.endPiece();
  }

  get looseBytes(): number {
    return this.#blockBytes + AVRO_BLOCK_OVERHEAD * this.#block.length;
  }

  endPiece(): void {
    if (this.#block.length > 0) this.addPiece(this.#avro.fileBlock(this.#block, AVRO_SYNC));
    this.#block = [];
    this.#blockBytes = 0;
  }
}

/** One destination's files. Each ends after the row that takes it past the size limit. */
export class FileSeries<Row> {
  /** Oldest first. All but `current` are full. */
  readonly unwritten: TempFile<Row>[] = [];
  readonly written: StagedFile[] = [];
  current: TempFile<Row> | undefined;
  readonly #newFile: () => TempFile<Row>;
  readonly #maxFileSize: number;

  constructor(newFile: () => TempFile<Row>, maxFileSize: number) {
    this.#newFile = newFile;
    this.#maxFileSize = maxFileSize;
  }

  add(row: Row): void {
    const file = this.current ?? this.#newFile();
    file.add(row);
    if (file !== this.current) this.unwritten.push((this.current = file));
    if (file.isLargerThan(this.#maxFileSize)) this.current = undefined;
  }
}

/**
 * A bundle's files. The first destinations stream to open files, as in Beam's WriteRecordsToFile. The rest are grouped
 * in memory, spilled when that grows, and written afterwards, as in WriteGroupedRecordsToFile.
 */
export class TempFiles {
  readonly #staging: Staging;
  readonly #objects: Objects;
  readonly #options: FileOptions;
  readonly #streamed: FileSeries<unknown>[] = [];
  readonly #grouped: FileSeries<unknown>[] = [];

  constructor(staging: Staging, objects: Objects, options: FileOptions) {
    this.#staging = staging;
    this.#objects = objects;
    this.#options = options;
  }

  series<Row>(newFile: () => TempFile<Row>): FileSeries<Row> {
    const series = new FileSeries(newFile, this.#options.maxFileSize);
    (this.#streamed.length < this.#options.maxOpenFiles ? this.#streamed : this.#grouped).push(series);
    return series;
  }

  async flush(): Promise<void> {
    await Promise.all(this.#streamed.map((series) => this.#write(series)));
    const files = this.#grouped.flatMap((series) => series.unwritten);
    let heldBytes = 0;
    for (const { looseBytes, pieces } of files) heldBytes += pieces.reduce((bytes, piece) => bytes + piece.length, looseBytes);
    if (heldBytes > MAX_OVERFLOW_BYTES) await this.#spill(files);
  }

  async finish(): Promise<void> {
    for (const series of [...this.#streamed, ...this.#grouped]) series.current = undefined;
    await Promise.all(this.#streamed.map((series) => this.#write(series)));
    const concurrency = Math.min(this.#options.maxOpenFiles || GROUPED_WRITES, GROUPED_WRITES);
    await pMap(this.#grouped, (series) => this.#write(series), { concurrency });
  }

  /** Writes what is waiting, and closes the files that are full. Async steps may add rows meanwhile. */
  async #write(series: FileSeries<unknown>): Promise<void> {
    for (let file; (file = series.unwritten[0]); series.unwritten.shift()) {
      const isFull = file !== series.current;
      if (isFull) file.endPiece();
      else if (file.pieces.length === 0) return;
      const writer = (file.writer ??= this.#staging.create(file.extension, this.#options.tempLocation));
      for (const range of file.spilled.splice(0)) {
        for await (const chunk of this.#objects.read(range.staged, range)) await writer.write(chunk);
      }
      if (file.pieces.length > 0) await writer.write(Buffer.concat(file.pieces.splice(0)));
      if (!isFull) return;
      await writer.close();
      series.written.push({ ...writer.object, sizeBytes: file.sizeBytes, rows: file.rows });
    }
  }

  /** One object holds a range for each file. Nothing names it, so the commit deletes it. */
  async #spill(files: TempFile<unknown>[]): Promise<void> {
    const writer = this.#staging.create("spill", this.#options.tempLocation);
    let start = 0;
    for (const file of files) {
      file.endPiece();
      if (file.pieces.length === 0) continue;
      const bytes = Buffer.concat(file.pieces.splice(0));
      file.spilled.push({ ...writer.object, start, end: (start += bytes.length) });
      await writer.write(bytes);
    }
    await writer.close();
  }
}
