import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import type { ReadableFile } from "./format.ts";
import { badFile } from "./bad-input.ts";
import { MAX_GZIP_BYTES } from "./limits.ts";

/** How much a format reads between two calls of `proceed`. */
export const PIECE_BYTES = 64 * 1024;

const SMALL_FILE_BYTES = 1024 * 1024;

export async function readRange(file: ReadableFile, start: number, end: number): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  for await (const chunk of file.read(start, end)) chunks.push(chunk);
  return Buffer.concat(chunks);
}

/** A file whose contents come only from their beginning, so that a read passes over all that is before `start`. */
export function decodedFile(file: ReadableFile, contents: () => AsyncIterable<Uint8Array>): ReadableFile {
  return {
    ...file,
    isSeekable: false,
    async *read(start = 0, end = Infinity) {
      let offset = 0;
      for await (const chunk of contents()) {
        if (offset + chunk.length > start) yield chunk.subarray(Math.max(start - offset, 0), end - offset);
        if ((offset += chunk.length) >= end) return;
      }
    },
  };
}

/** Formats look at the start of a file more than once. This makes it one request, and the only one for a small file. */
export function keepingStart(file: ReadableFile): ReadableFile {
  const keptBytes = file.sizeBytes <= SMALL_FILE_BYTES ? file.sizeBytes : 2 * PIECE_BYTES;
  let kept: Promise<Buffer> | undefined;
  return {
    ...file,
    async *read(start = 0, end = file.sizeBytes) {
      if (start < keptBytes) yield (await (kept ??= readRange(file, 0, keptBytes))).subarray(start, end);
      if (end > keptBytes) yield* file.read(Math.max(start, keptBytes), end);
    },
  };
}

export const GZIP_EXTENSION = /\.gz(?:ip)?$/i;

function checkGzipSize(form: keyof typeof MAX_GZIP_BYTES, sizeBytes: number): void {
  const limit = MAX_GZIP_BYTES[form];
  if (sizeBytes > limit)
    throw badFile(`It is over the limit for gzip of ${limit / 2 ** 30} GiB ${form}. Send it unpacked, or in parts.`);
}

/** Unpacks a file that is gzip by its name or its Content-Encoding, once even if it is by both. */
export function unpacked(file: ReadableFile): ReadableFile {
  const isGzip = GZIP_EXTENSION.test(file.name) || file.contentEncoding?.toLowerCase() === "gzip";
  if (!isGzip || file.sizeBytes === 0) return file;
  return decodedFile(file, async function* () {
    checkGzipSize("stored", file.sizeBytes);
    const gunzip = createGunzip({ chunkSize: 4 * PIECE_BYTES });
    // An error on either side destroys `gunzip`, and so is thrown by the loop below.
    const feeding = pipeline(file.read(), gunzip).catch(() => {});
    let sizeBytes = 0;
    try {
      for await (const chunk of gunzip as AsyncIterable<Buffer>) {
        checkGzipSize("unpacked", (sizeBytes += chunk.length));
        yield chunk;
      }
    } catch (error) {
      const { code, message } = error as NodeJS.ErrnoException;
      if (!String(code).startsWith("Z_")) throw error;
      throw badFile(`It is marked as gzip, but is damaged, cut short or not gzip (${message}).`, error);
    } finally {
      await feeding;
    }
  });
}
