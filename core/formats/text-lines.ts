import { WeirflowError } from "../base/errors.ts";
import type { ReadableFile, RowOutput, SplitOptions } from "./format.ts";

export interface LineRange {
  start: number;
  end: number;
  /** The number of the line at `start`. */
  line: number;
}

const LINE_FEED = 10;

export async function* splitLines(file: ReadableFile, options: SplitOptions): AsyncGenerator<LineRange> {
  let range = { start: 0, end: file.sizeBytes, line: 1 };
  let offset = 0;
  let line = 1;
  for await (const chunk of file.read()) {
    for (let at = chunk.indexOf(LINE_FEED); at >= 0; at = chunk.indexOf(LINE_FEED, at + 1)) {
      line++;
      if (offset + at - range.start < options.rangeBytes) continue;
      yield { ...range, end: offset + at + 1 };
      range = { start: offset + at + 1, end: file.sizeBytes, line };
    }
    offset += chunk.length;
    if (options.timeIsShort()) break;
  }
  yield range;
}

export async function readLines(
  file: ReadableFile,
  range: LineRange = { start: 0, end: file.sizeBytes, line: 1 },
  output: RowOutput<unknown, LineRange>,
  onLine: (text: string, line: number) => void,
): Promise<void> {
  let { start, line } = range;
  const emit = (bytes: Buffer): void => {
    const texts = decode(bytes).split("\n");
    if (texts.at(-1) === "") texts.pop();
    for (const text of texts) onLine(text.endsWith("\r") ? text.slice(0, -1) : text, line++);
    start += bytes.length;
  };
  let rest = Buffer.alloc(0);
  for await (const chunk of file.read(start, range.end)) {
    if (!(await output.proceed({ start, end: range.end, line }))) return;
    const bytes = Buffer.concat([rest, chunk]);
    const whole = bytes.lastIndexOf(LINE_FEED) + 1;
    emit(bytes.subarray(0, whole));
    rest = bytes.subarray(whole);
  }
  emit(rest);
}

export function decode(bytes: Uint8Array): string {
  try {
    return new TextDecoder("utf-8", { fatal: true }).decode(bytes);
  } catch (cause) {
    throw new WeirflowError("bad-file", "It is not valid UTF-8.", { cause });
  }
}
