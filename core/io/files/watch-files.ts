import { invalidPipeline, preview } from "../../base/errors.ts";
import { type Duration, toMilliseconds } from "../../base/time.ts";
import { sourcesOf } from "../../bigquery/file-loads/feeds.ts";
import { BIGQUERY_SINK } from "../../bigquery/file-loads/sink.ts";
import type { Format } from "../../formats/format.ts";
import type { Graph, SourceNode } from "../../plan/graph.ts";
import type { Plan } from "../../plan/plan.ts";
import { known } from "../../model/option-names.ts";
import type { StoredObject } from "../../ports/objects.ts";
import type { Need } from "../../runtime/needs.ts";
import type { Admission, Source, SourcePlace } from "../../runtime/source.ts";
import { archive } from "./archive.ts";
import { type FileSource, fileSource, listMatches } from "./from-files.ts";
import { toUri } from "./glob.ts";
import { admitFiles, recordRead } from "./ledger.ts";
import { admitFolders, folderOf } from "./markers.ts";

/** Which files `watchFiles` takes in, and what becomes of them. */
export interface WatchOptions {
  /**
   * What to do with a file whose name is known and whose bytes have changed. `"append"` adds its rows, and `"replace"`
   * puts them in place of its earlier ones. Default `"hold"`: set it aside.
   */
  onChange?: "hold" | "append" | "replace";
  /** `"rejectFile"` sets a whole file aside if one of its rows is bad. Default `"rejectRow"`: only that row. */
  onBadRow?: "rejectRow" | "rejectFile";
  /** Files that landed before this time are left alone. Default: `run` and `dev` take in all that is there. */
  since?: Date | string | number;
  /** The name of a marker, such as `"_SUCCESS"`. A folder's files wait for it, and then go in as one batch. Default: none. */
  waitFor?: string;
  /** A folder that each file is moved to, once all its rows are in or set aside. By default files stay. */
  archiveTo?: string;
  /** Logs the error `feed-silent` when no file has landed for this long. By default never. */
  silentAfter?: Duration;
  /** How far the watermark trails the event times that have been seen. Default 5 minutes. */
  watermarkDelay?: Duration;
}

export interface WatchedSource<T = unknown> extends FileSource<T> {
  readonly onChange: NonNullable<WatchOptions["onChange"]>;
  readonly sinceMs: number | undefined;
  readonly waitFor: string | undefined;
  /** Ends in a slash. */
  readonly archiveTo: string | undefined;
  readonly silentAfterMs: number | undefined;
  /** Whether an object is a file to read. */
  readonly reads: (object: Pick<StoredObject, "uri" | "created">) => boolean;
  /** Whether it matters that an object has landed: a file to read, or a marker. */
  readonly watches: (uri: string) => boolean;
  /** Decides which of these objects to read. Any that it does not watch are ignored. */
  admit(place: SourcePlace, objects: StoredObject[]): Promise<Admission<StoredObject>>;
}

export function isWatched(source: Source): source is WatchedSource {
  return "watches" in source;
}

export function watchedSources(plan: Plan): WatchedSource[] {
  return plan.sources.map(({ node }) => node.source).filter(isWatched);
}

/** Every file that matches `glob`, once, as it lands. */
export function watchFiles<T>(glob: string, format: Format<T>, options: WatchOptions = {}): WatchedSource<T> {
  known("watchFiles", options);
  const { onChange = "hold", onBadRow = "rejectRow", since, waitFor, silentAfter, watermarkDelay = "5m" } = options;
  if (!["hold", "append", "replace"].includes(onChange))
    throw invalidPipeline(`onChange: ${preview(onChange)} is not "hold", "append" or "replace".`);
  if (!["rejectRow", "rejectFile"].includes(onBadRow))
    throw invalidPipeline(`onBadRow: ${preview(onBadRow)} is not "rejectRow" or "rejectFile".`);
  const sinceMs = since === undefined ? undefined : new Date(since).getTime();
  if (Number.isNaN(sinceMs))
    throw invalidPipeline(`since: ${preview(since)} is not a time. Write it like "2026-01-02T03:04:05Z".`);
  if (waitFor !== undefined && (typeof waitFor !== "string" || !/^[^/*]+$/.test(waitFor)))
    throw invalidPipeline(`waitFor: ${preview(waitFor)} is not the name of a file. Write it like "_SUCCESS".`);

  const files = fileSource("watchFiles", glob, format);
  const folder = folderOf(files.glob.prefix);
  const needs: Need[] = [{ to: "watch-files", at: glob }];
  let archiveTo: string | undefined;
  if (options.archiveTo !== undefined) {
    archiveTo = toUri(options.archiveTo, "archiveTo").replace(/\/*$/, "/");
    if (folder.startsWith(archiveTo))
      throw invalidPipeline(`archiveTo: ${archiveTo} holds the files that are watched. Give it a folder of its own.`);
    needs.push({ to: "move-files", at: glob }, { to: "move-files", at: options.archiveTo });
  }

  const isArchived = (uri: string): boolean => archiveTo !== undefined && uri.startsWith(archiveTo);
  const isMarker = (uri: string): boolean => uri.startsWith(folder) && uri.slice(folderOf(uri).length) === waitFor;
  const source: WatchedSource<T> = {
    ...files,
    bounded: false,
    watermarkDelayMs: toMilliseconds(watermarkDelay, "watermarkDelay"),
    needs,
    isAllOrNothing: onBadRow === "rejectFile",
    onChange,
    sinceMs,
    waitFor,
    archiveTo,
    silentAfterMs: silentAfter === undefined ? undefined : toMilliseconds(silentAfter, "silentAfter"),
    watches: (uri) => !isArchived(uri) && (files.glob.matches(uri) || isMarker(uri)),
    reads: ({ uri, created }) => source.watches(uri) && !isMarker(uri) && created >= (sinceMs ?? -Infinity),
    admit(place, objects) {
      const watched = objects.filter(({ uri }) => source.watches(uri));
      return waitFor === undefined ? admitFiles(place, watched.filter(source.reads)) : admitFolders(place, watched);
    },
    async enumerate(place, after) {
      const { matches, cursor } = await listMatches(place.runtime.objects, source.glob, after);
      return { ...(await source.admit(place, matches)), cursor };
    },
    check: onChange === "replace" ? checkCanReplace : undefined,
    finish: recordRead,
    aftercare: archiveTo === undefined ? undefined : archive,
  };
  return source;
}

/** Only a table that is loaded can give a file's earlier rows back. Any other sink would keep both versions. */
function checkCanReplace(node: SourceNode, graph: Graph): void {
  for (const sink of graph.nodes) {
    if (sink.role !== "sink" || sink.sink.kind === BIGQUERY_SINK) continue;
    if (!sourcesOf(sink).some(({ source }) => source === node)) continue;
    throw invalidPipeline(
      `onChange: "replace" cannot take back what "${sink.name}" has written. Use "append", or write to BigQuery.`,
    );
  }
}
