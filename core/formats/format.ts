import type { FileInfo } from "../model/context.ts";
import type { Rejection } from "../runtime/bundle/dead-letters.ts";
import type { ByteBuffer } from "./byte-buffer.ts";

/** One version of a file. */
export interface ReadableFile extends FileInfo {
  /** As stored, which for gzip is less than `read` gives. */
  sizeBytes: number;
  /** The object's `Content-Encoding`, if it has one. */
  contentEncoding?: string;
  /** False for gzip, where a read must unpack all that comes before `start`. Such a file is never split. */
  isSeekable?: boolean;
  /** The contents, with gzip unpacked, from `start` up to but not including `end`. */
  read(start?: number, end?: number): AsyncIterable<Uint8Array>;
}

/** Where a format puts what it reads. */
export interface RowOutput<T, Range> {
  /** `line` is where the row starts, from 1. */
  row(value: T, line: number): void;
  /** Sets aside a row that cannot be read, as a dead letter. */
  reject(rejection: Rejection): void;
  /**
   * Call before each chunk, with the range that is still unread. It waits while later steps catch up. If it gives
   * false, return: another invocation goes on with that range.
   */
  proceed(rest: Range): Promise<boolean>;
}

/** What a format is told when it splits a file. */
export interface SplitOptions {
  /** How much one range should hold. */
  rangeBytes: number;
  /** Once this is true, give all the rest as one last range. */
  timeIsShort(): boolean;
}

/**
 * How files become rows. A `Range` is any plain value that says which part of a file to read, and how. Throw a
 * `WeirflowError` with the code `bad-file` when nothing in a file can be trusted.
 */
export interface Format<T, Range = unknown> {
  /** Stored work is read only by a format of the same name. */
  readonly name: string;
  /** Whether a field is text only for want of a type, as in CSV. `unknownFields: "add"` infers one from its spelling. */
  readonly isUntypedText?: (field: string) => boolean;
  /** Ranges that can be read in parallel, in order, for a file that is large. */
  split?(file: ReadableFile, options: SplitOptions): AsyncIterable<Range>;
  /** Reads one range, or the whole file. */
  read(file: ReadableFile, range: Range | undefined, output: RowOutput<T, Range>): Promise<void>;
  /** Reads a rejected row again, for a replay. It throws if the row is still bad. */
  reread?(raw: string, rawContext: unknown): T;
}

/** How rows become a text file. */
export interface WritableFormat<T> {
  /** Without its dot. */
  readonly extension: string;
  /** Called for each file. What it gives turns a row into text with its line end, or throws if it cannot. */
  openEncoder(): (row: T) => string;
  /** Adds the same text to `out` as UTF-8. Where a format has it, it is used instead, for speed. */
  readonly writeBytes?: (row: T, out: ByteBuffer) => void;
}
