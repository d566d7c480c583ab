import type { Format, ReadableFile } from "weirflow";
import { ManualClock } from "../../../core/ports/local/manual-clock.ts";
import { MemoryObjects } from "../../../core/ports/local/memory-objects.ts";
import { readableFile } from "../../../core/io/files/file-reader.ts";

export interface ReadOptions {
  name?: string;
  contentEncoding?: string;
  /** Splits the file into ranges of this size. */
  rangeBytes?: number;
  /** Stops at every chance, as an invocation does whose time is short, and goes on from the range that is left. */
  isInterrupted?: boolean;
}

export function fileOf(content: string | Uint8Array, { name = "file", contentEncoding }: ReadOptions = {}) {
  const objects = new MemoryObjects(new ManualClock());
  return readableFile(objects, { ...objects.put(`gs://bucket/${name}`, content), contentEncoding });
}

/** Reads a file as the file source does. */
export async function read<T>(
  format: Format<T>,
  content: string | Uint8Array | ReadableFile,
  options: ReadOptions = {},
) {
  const file = typeof content === "string" || content instanceof Uint8Array ? fileOf(content, options) : content;
  const { rangeBytes, isInterrupted } = options;
  const ranges: unknown[] = [];
  if (!rangeBytes || !format.split) ranges.push(undefined);
  else for await (const range of format.split(file, { rangeBytes, timeIsShort: () => false })) ranges.push(range);
  const rows: T[] = [];
  const lines: number[] = [];
  const rejected: { line: number; reason: string; raw: string; rawContext?: unknown }[] = [];
  let reads = 0;
  for (; ranges.length > 0; reads++) {
    let claims = 0;
    await format.read(file, structuredClone(ranges.shift()), {
      row: (row, line) => void (rows.push(row), lines.push(line)),
      reject: ({ error, ...rest }) => void rejected.push({ ...rest, reason: (error as Error).message }),
      proceed: async (rest) => !isInterrupted || claims++ === 0 || !ranges.unshift(rest),
    });
  }
  return { rows, lines, rejected, reads };
}

/** The rows of a file that must have no bad ones. */
export async function rowsOf<T>(format: Format<T>, content: string | Uint8Array, options?: ReadOptions) {
  const { rows, rejected } = await read(format, content, options);
  if (rejected.length > 0) throw new Error(`line ${rejected[0].line}: ${rejected[0].reason}`);
  return rows;
}

/** A file that never ends, and counts what is taken from it. */
export function endlessFile(start: string, repeated: string) {
  const chunk = Buffer.from(repeated.repeat(2 ** 20 / repeated.length));
  const file = {
    ...fileOf(""),
    sizeBytes: 2 ** 40,
    bytesRead: 0,
    async *read(from = 0, end = Infinity) {
      for (let at = 0, next = Buffer.from(start); at < end; at += next.length, next = chunk) {
        file.bytesRead += next.length;
        yield next.subarray(Math.max(from - at, 0), end - at);
      }
    },
  };
  return file;
}
