import pMap from "p-map";
import { WeirflowError } from "../../base/errors.ts";
import { ByteBuffer } from "../../formats/byte-buffer.ts";
import type { Objects } from "../../ports/objects.ts";
import type { Staged, StagedWriter, Staging } from "../../runtime/protocol/staging.ts";
import type { AvroRows } from "../rows/avro.ts";
import type { StagedFile } from "./load-items.ts";
import type { FileOptions } from "./load-options.ts";
import type { JsonWriter } from "../rows/row-encoder.ts";

/** Rows are set aside for writing in pieces of about this size. */
const PIECE_BYTES = 32 * 1024;
/** How much the tables with no open file may hold in memory between them. */
const MAX_OVERFLOW_BYTES = 24 * 1024 * 1024;
const MAX_JSON_ROW_BYTES = 100e6;
const MAX_AVRO_ROW_BYTES = 16e6 - PIECE_BYTES;
const GROUPED_WRITES = 8;

/** The contents of one file that have not been written yet. */
export abstract class TempFile {
  abstract readonly extension: string;
  rows = 0;
  pieces: Buffer[] = [];
  readonly spilled: (Staged & { start: number; end: number })[] = [];
  writer: StagedWriter | undefined;
  /** Whole rows that are not in a piece yet. */
  protected loose = new ByteBuffer();
  protected looseRows = 0;
  #pieceBytes = 0;

  /** Checks a row and encodes it into `loose`. */
  protected abstract encode(row: unknown): void;
  protected abstract takePiece(): Buffer;

  get sizeBytes(): number {
    return this.#pieceBytes + this.loose.length;
  }

  get heldBytes(): number {
    return this.pieces.reduce((bytes, piece) => bytes + piece.length, this.loose.bytes.length);
  }

  /** If it throws, nothing is added. */
  add(row: unknown): void {
    const start = this.loose.length;
    try {
      this.encode(row);
    } catch (error) {
      this.loose.length = start;
      throw error;
    }
    this.rows++;
    this.looseRows++;
    if (this.loose.length > PIECE_BYTES) this.#endPiece();
  }

  /** Moves every row into `pieces`, and lets go of the memory that they were encoded in. */
  settle(): void {
    if (this.looseRows > 0) this.#endPiece();
    this.loose = new ByteBuffer();
  }

  protected addPiece(piece: Buffer): void {
    this.pieces.push(piece);
    this.#pieceBytes += piece.length;
  }

  #endPiece(): void {
    this.addPiece(this.takePiece());
    this.looseRows = 0;
  }
}

function tooLarge(limit: string): Error {
  return new WeirflowError("bad-row", `The row is larger than BigQuery's limit of ${limit}.`);
}

export class JsonFile extends TempFile {
  readonly extension = "json";
  readonly #write: JsonWriter;

  constructor(write: JsonWriter) {
    super();
    this.#write = write;
  }

  protected encode(row: unknown): void {
    const start = this.loose.length;
    this.#write(row, this.loose);
    if (this.loose.length - start > MAX_JSON_ROW_BYTES) throw tooLarge("100 MB");
  }

  protected takePiece(): Buffer {
    return this.loose.take();
  }
}

const AVRO_SYNC = Buffer.from("weirflow\xa7\x1f\x83\xd4\x5b\xe9\x06\xc2", "latin1");

/** Each piece is a block. */
export class AvroFile extends TempFile {
  readonly extension = "avro";
  readonly #avro: AvroRows;
  readonly #read: (row: unknown) => Record<string, unknown>;

  constructor(avro: AvroRows, read: (row: unknown) => Record<string, unknown>) {
    super();
    this.#avro = avro;
    this.#read = read;
    this.addPiece(avro.fileHeader(AVRO_SYNC));
  }

  protected encode(row: unknown): void {
    const start = this.loose.length;
    this.#avro.encode(this.#read(row), this.loose);
    if (this.loose.length - start > MAX_AVRO_ROW_BYTES) throw tooLarge("16 MB in Avro. Leave tempFileFormat out");
  }

  protected takePiece(): Buffer {
    return this.#avro.fileBlock(this.loose.take(), this.looseRows, AVRO_SYNC);
  }
}

/** One destination's files. Each ends after the row that takes it past the size limit. */
class FileSeries {
  /** Oldest first. All but `current` are full. */
  readonly unwritten: TempFile[] = [];
  readonly written: StagedFile[] = [];
  current: TempFile | undefined;
  readonly #newFile: () => TempFile;
  readonly #maxFileSize: number;

  constructor(newFile: () => TempFile, maxFileSize: number) {
    this.#newFile = newFile;
    this.#maxFileSize = maxFileSize;
  }

  add(row: unknown): void {
    const file = this.current ?? this.#newFile();
    file.add(row);
    if (file !== this.current) this.unwritten.push((this.current = file));
    if (file.sizeBytes > this.#maxFileSize) this.current = undefined;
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
  readonly #streamed: FileSeries[] = [];
  readonly #grouped: FileSeries[] = [];

  constructor(staging: Staging, objects: Objects, options: FileOptions) {
    this.#staging = staging;
    this.#objects = objects;
    this.#options = options;
  }

  series(newFile: () => TempFile): FileSeries {
    const series = new FileSeries(newFile, this.#options.maxFileSize);
    (this.#streamed.length < this.#options.maxOpenFiles ? this.#streamed : this.#grouped).push(series);
    return series;
  }

  async flush(): Promise<void> {
    await Promise.all(this.#streamed.map((series) => this.#write(series)));
    const files = this.#grouped.flatMap((series) => series.unwritten);
    const heldBytes = files.reduce((bytes, file) => bytes + file.heldBytes, 0);
    if (heldBytes > MAX_OVERFLOW_BYTES) await this.#spill(files);
  }

  async finish(): Promise<void> {
    for (const series of [...this.#streamed, ...this.#grouped]) series.current = undefined;
    await Promise.all(this.#streamed.map((series) => this.#write(series)));
    const concurrency = Math.min(this.#options.maxOpenFiles || GROUPED_WRITES, GROUPED_WRITES);
    await pMap(this.#grouped, (series) => this.#write(series), { concurrency });
  }

  /** Writes what is waiting, and closes the files that are full. Async steps may add rows meanwhile. */
  async #write(series: FileSeries): Promise<void> {
    for (let file; (file = series.unwritten[0]); series.unwritten.shift()) {
      const isFull = file !== series.current;
      if (isFull) file.settle();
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
  async #spill(files: TempFile[]): Promise<void> {
    const writer = this.#staging.create("spill", this.#options.tempLocation);
    let start = 0;
    for (const file of files) {
      file.settle();
      if (file.pieces.length === 0) continue;
      const bytes = Buffer.concat(file.pieces.splice(0));
      file.spilled.push({ ...writer.object, start, end: (start += bytes.length) });
      await writer.write(bytes);
    }
    await writer.close();
  }
}
