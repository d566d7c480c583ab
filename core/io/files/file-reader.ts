import { basename } from "node:path";
import { WeirflowError } from "../../base/errors.ts";
import type { Format, ReadableFile } from "../../formats/format.ts";
import { keepingStart, unpacked } from "../../formats/readable.ts";
import type { FileInfo } from "../../model/context.ts";
import type { SplittableDoFn } from "../../model/splittable.ts";
import { type Objects, parseObjectUri, type StoredObject } from "../../ports/objects.ts";
import { isServiceError, unless } from "../../ports/service-error.ts";
import type { Settings } from "../../runtime/runtime.ts";
import type { Seed, SourceProcess } from "../../runtime/source.ts";

/** No `range` means the whole file. */
interface FileRestriction {
  range?: unknown;
}

/** `threads` is how many would otherwise stand idle while it is read, with the one that reads it. */
type FileToRead = StoredObject & { threads?: number };

const MAX_RANGES = 1000;
/** A thread takes about as long to warm up as to read this much. */
const MIN_SHARED_BYTES = 2 * 1024 * 1024;
/** Catching up in a smaller file can take all of an invocation only by a passing fault. */
const MIN_SLOW_BYTES = 16 * 1024 * 1024;
const NO_TIME_LEFT =
  "Reading it from its start up to the row where the last invocation stopped left no time to read on. Raise the function's timeout_seconds, or send the file unpacked or in parts.";

function fileInfo({ uri, generation, updated, metadata }: StoredObject): FileInfo {
  return { uri, name: parseObjectUri(uri)?.name ?? basename(uri), generation, updated, metadata };
}

export function fileSeed(object: StoredObject): Seed<StoredObject> {
  return { element: object, landedAt: object.created, file: { ...fileInfo(object), checksum: object.checksum } };
}

/** The seeds of files that are read side by side. Each has a share of the threads by its size. */
export function fileSeeds(objects: StoredObject[], { threads }: Settings): Seed<FileToRead>[] {
  const allBytes = objects.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0);
  return objects.map((object) => {
    const share = Math.round((threads * object.sizeBytes) / allBytes);
    return fileSeed(share > 1 ? ({ ...object, threads: share } as FileToRead) : object);
  });
}

function rangeCount({ sizeBytes, threads = 1 }: FileToRead, { splitBytes }: Settings): number {
  // An even number of equal ranges keeps every core busy to the end.
  const forSize = sizeBytes <= splitBytes * 1.5 ? 1 : 2 * Math.ceil(sizeBytes / splitBytes / 2);
  const forThreads = Math.min(threads, Math.floor(sizeBytes / MIN_SHARED_BYTES));
  return Math.min(Math.max(forSize, forThreads), MAX_RANGES);
}

/** Reads pin the generation. If that vanishes they go on with the live one, provided that it has the same bytes. */
function storedFile(objects: Objects, object: StoredObject): ReadableFile {
  const { uri, sizeBytes, contentEncoding, checksum } = object;
  let { generation } = object;
  const successor = async (): Promise<string> => {
    const live = await objects.stat(uri);
    if (!live) throw new WeirflowError("bad-file", "It was deleted before it had been read.");
    const mayBeSame = checksum !== undefined && live.sizeBytes === sizeBytes;
    const liveChecksum =
      mayBeSame && (live.checksum ?? (await unless("not-found", objects.checksum(uri, live.generation))));
    if (mayBeSame && liveChecksum === checksum) return live.generation;
    throw new WeirflowError("bad-file", "It was replaced by other contents before it had been read.");
  };
  return {
    ...fileInfo(object),
    sizeBytes,
    contentEncoding,
    async *read(start = 0, end = sizeBytes) {
      while (start < Math.min(end, sizeBytes)) {
        try {
          for await (const chunk of objects.read(uri, { generation, start, end: Math.min(end, sizeBytes) })) {
            start += chunk.length;
            yield chunk;
          }
          return;
        } catch (error) {
          if (!isServiceError(error, "not-found")) throw error;
          generation = await successor();
        }
      }
    },
  };
}

export function readableFile(objects: Objects, object: StoredObject): ReadableFile {
  return unpacked(keepingStart(storedFile(objects, object)));
}

/** The splittable DoFn behind every file source. The format decides what a range is. */
export function fileReader<T>(
  format: Format<T>,
): SplittableDoFn<StoredObject, T, FileRestriction, unknown, SourceProcess> {
  return {
    initialRestriction: () => ({}),
    async *split(object, whole, process) {
      const { objects, settings } = process.runtime;
      const file = readableFile(objects, object);
      const ranges = rangeCount(object, settings);
      if (!format.split || file.isSeekable === false || ranges === 1) return void (yield whole);
      const options = { rangeBytes: Math.ceil(object.sizeBytes / ranges), timeIsShort: () => process.timeIsShort() };
      for await (const range of format.split(file, options)) yield { range };
    },
    createTracker: () => ({
      tryClaim: () => true,
      checkpoint: (range) => (range === undefined ? undefined : { range }),
      checkDone() {},
    }),
    async process(object, process) {
      if (object.sizeBytes === 0) return;
      const { context } = process;
      const file = readableFile(process.runtime.objects, object);
      const { range } = process.restriction;
      const startsOver = file.isSeekable === false || !format.split;
      let isCatchingUp = startsOver && range !== undefined && object.sizeBytes > MIN_SLOW_BYTES;
      await format.read(file, range, {
        row(value, line) {
          context.line = line;
          process.emit(value);
        },
        reject: (rejection) => process.reject(rejection),
        proceed(rest) {
          // Every later invocation would spend all its time in the same way.
          if (isCatchingUp && process.timeIsShort()) throw new WeirflowError("failed", `${file.uri}: ${NO_TIME_LEFT}`);
          isCatchingUp = false;
          return process.tryClaim(rest);
        },
      });
    },
  };
}
