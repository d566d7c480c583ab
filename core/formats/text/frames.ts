import { isAscii, isUtf8, transcode } from "node:buffer";
import type { ReadableFile, RowOutput, SplitOptions } from "../format.ts";
import { MAX_ROW_BYTES, rowTooLong } from "../limits.ts";
import { PIECE_BYTES } from "../readable.ts";
import { notText } from "./encoding.ts";

/** Part of a text file, from one boundary between rows to another, in bytes of UTF-8. */
export interface TextRange<State = unknown> {
  start: number;
  /** Missing for the end of the file. */
  end?: number;
  /** The number of the line at `start`. */
  line: number;
  /** What else the framer must know to go on from `start`. */
  state?: State;
}

/** The whole rows at the start of some text. */
export interface Frame<State = unknown> {
  /** How many characters they take. */
  length: number;
  /** The line and state that follow them. */
  line: number;
  state?: State;
}

/**
 * Finds where rows end. `text` begins at `from`, and may stop anywhere unless it `isLast`. Splitting and reading use
 * the same framer, so they cannot disagree about a row or its line.
 */
export type Framer<F extends Frame> = (text: string, from: TextRange<F["state"]>, isLast: boolean) => F;

export const WHOLE_FILE: TextRange<never> = { start: 0, line: 1 };
export const LINE_BREAK = /\r\n?|\n/;

const BYTE_ORDER_MARK = Buffer.from("\uFEFF");

export function markLength(bytes: Buffer): number {
  return BYTE_ORDER_MARK.equals(bytes.subarray(0, BYTE_ORDER_MARK.length)) ? BYTE_ORDER_MARK.length : 0;
}

/** Without the last character if that has several bytes, since some of them may be still to come. */
export function wholeCharacters(bytes: Buffer): Buffer {
  for (let at = bytes.length - 1; at >= bytes.length - 4 && bytes[at] >= 0x80; at--)
    if (bytes[at] >= 0xc0) return bytes.subarray(0, at);
  return bytes;
}

export function decodeUtf8(bytes: Buffer, firstLine: number): string {
  if (isAscii(bytes)) return bytes.toString("latin1");
  // Twice as fast as `toString` on text that is not ASCII.
  if (isUtf8(bytes)) return transcode(bytes, "utf8", "utf16le").toString("utf16le");
  const lines = bytes.toString("latin1").split(LINE_BREAK);
  throw notText("utf-8", `Line ${firstLine + lines.findIndex((line) => !isUtf8(Buffer.from(line, "latin1")))}`);
}

/** Each frame in a range, with the range that was unread before it. */
export async function* frames<F extends Frame>(
  file: ReadableFile,
  range: TextRange<F["state"]>,
  framer: Framer<F>,
  pieceBytes = PIECE_BYTES,
): AsyncGenerator<[frame: F, unread: TextRange<F["state"]>]> {
  let waiting: Uint8Array[] = [];
  let waitingBytes = 0;
  let leftBytes = 0;
  const nextFrame = (isLast: boolean): [F, typeof range] => {
    const from = range;
    const bytes = Buffer.concat(waiting);
    const first = from.start === 0 ? markLength(bytes) : 0;
    const whole = isLast ? bytes : wholeCharacters(bytes);
    const text = decodeUtf8(whole.subarray(first), from.line);
    const frame = framer(text, from, isLast);
    const usedBytes = frame.length === 0 ? 0 : whole.length - Buffer.byteLength(text.slice(frame.length));
    waiting = [bytes.subarray(usedBytes)];
    waitingBytes = leftBytes = bytes.length - usedBytes;
    range = { start: from.start + usedBytes, end: from.end, line: frame.line, state: frame.state };
    if (leftBytes > MAX_ROW_BYTES) throw rowTooLong(frame.line, " A quote there may never be closed.");
    return [frame, from];
  };
  for await (const chunk of file.read(range.start, range.end)) {
    for (let at = 0; at < chunk.length; at += pieceBytes) {
      const piece = chunk.subarray(at, at + pieceBytes);
      waiting.push(piece);
      waitingBytes += piece.length;
      // Looking at a long row again only when it has doubled keeps the work linear.
      if (waitingBytes < 2 * leftBytes && waitingBytes <= MAX_ROW_BYTES) continue;
      const next = nextFrame(false);
      if (next[0].length > 0) yield next;
    }
  }
  yield nextFrame(true);
}

/** Hands each frame to `take`, for as long as the output wants more. */
export async function readFrames<F extends Frame>(
  file: ReadableFile,
  range: TextRange<F["state"]>,
  framer: Framer<F>,
  output: Pick<RowOutput<never, TextRange<F["state"]>>, "proceed">,
  take: (frame: F, from: TextRange) => void | Promise<void>,
): Promise<void> {
  for await (const [frame, unread] of frames(file, range, framer)) {
    if (!(await output.proceed(unread))) return;
    await take(frame, unread);
  }
}

export async function* splitFrames<F extends Frame>(
  file: ReadableFile,
  whole: TextRange<F["state"]>,
  framer: Framer<F>,
  options: SplitOptions,
): AsyncGenerator<TextRange<F["state"]>> {
  const { rangeBytes } = options;
  let range = whole;
  const isLastRange = (): boolean => file.sizeBytes - range.start < 1.5 * rangeBytes || options.timeIsShort();
  if (file.isSeekable !== false) {
    for await (const [, unread] of frames(file, whole, framer, Math.min(PIECE_BYTES, rangeBytes))) {
      if (unread.start - range.start >= rangeBytes) {
        yield { ...range, end: unread.start };
        range = unread;
      }
      if (isLastRange()) break;
    }
  }
  yield range;
}
