import { invalidPipeline, preview } from "../../base/errors.ts";
import { type Duration, toMilliseconds } from "../../base/time.ts";
import type { Format } from "../../formats/format.ts";
import type { StoredObject } from "../../ports/objects.ts";
import type { Admission, Source, SourcePlace } from "../../runtime/source.ts";
import { type FileSource, fileSource, listMatches } from "./from-files.ts";
import { admitFiles, recordRead } from "./ledger.ts";

export interface WatchOptions {
  /** What to do with a file whose name is known and whose bytes have changed. Default `"hold"`: set it aside. */
  onChange?: "hold" | "append";
  /** Files that landed before this time are left alone. */
  since?: Date | string | number;
  /** How far the watermark trails the event times that have been seen. Default 5 minutes. */
  watermarkDelay?: Duration;
}

export interface WatchedSource<T = unknown> extends FileSource<T> {
  readonly onChange: NonNullable<WatchOptions["onChange"]>;
  readonly sinceMs: number | undefined;
  /** Decides which of these objects to read. Any that it does not watch are ignored. */
  admit(place: SourcePlace, objects: StoredObject[]): Promise<Admission<StoredObject>>;
}

export function isWatched(source: Source): source is WatchedSource {
  return "onChange" in source;
}

/** Every file that matches `glob`, once, as it lands. */
export function watchFiles<T>(glob: string, format: Format<T>, options: WatchOptions = {}): WatchedSource<T> {
  const { onChange = "hold", since, watermarkDelay = "5m" } = options;
  if (!["hold", "append"].includes(onChange))
    throw invalidPipeline(`onChange: ${preview(onChange)} is not "hold" or "append".`);
  const sinceMs = since === undefined ? undefined : new Date(since).getTime();
  if (Number.isNaN(sinceMs))
    throw invalidPipeline(`since: ${preview(since)} is not a time. Write it like "2026-01-02T03:04:05Z".`);

  const source: WatchedSource<T> = {
    ...fileSource("watchFiles", glob, format),
    bounded: false,
    watermarkDelayMs: toMilliseconds(watermarkDelay, "watermarkDelay"),
    onChange,
    sinceMs,
    admit: (place, objects) =>
      admitFiles(
        place,
        objects.filter(({ uri, created }) => source.glob.matches(uri) && created >= (sinceMs ?? -Infinity)),
      ),
    async enumerate(place, after) {
      const { matches, cursor } = await listMatches(place.runtime.objects, source.glob, after);
      return { ...(await source.admit(place, matches)), cursor };
    },
    finish: recordRead,
  };
  return source;
}
