import pMap from "p-map";
import { digest } from "../../base/hash.ts";
import type { AwaitingFile } from "../../io/files/awaiting.ts";
import { heldLetterId, type LedgerRecord } from "../../io/files/ledger.ts";
import { type Receipt, readReceipts } from "../../io/files/receipts.ts";
import { END_OF_TIME } from "../../base/time.ts";
import { type CollectionName, documentPages, type StoredDocument } from "../../ports/documents.ts";
import type { Ports } from "../../ports/index.ts";
import { unless } from "../../ports/service-error.ts";
import {
  deadLetterPrefix,
  type DeadLetters,
  deadLettersName,
  letterFrames,
} from "../../runtime/bundle/dead-letters.ts";
import { PARALLEL_CALLS } from "../../runtime/protocol/garbage.ts";
import { parseRecord } from "../../runtime/protocol/records.ts";
import type { RunRecord } from "../../runtime/protocol/run-records.ts";
import { addressOf, fileName, loadWork, parseWork, type Work } from "../../runtime/protocol/work.ts";
import type { Filter, Stored } from "../stored.ts";

/**
 * - `waiting`: it is known, and has not been read. It may be waiting for a marker.
 * - `loading`: it has been read, and its rows are on their way.
 * - `loaded`: its rows are in their tables.
 * - `read`: all its rows went on, and none to a table under its name: they were filtered out, grouped or set aside.
 * - `held`: it has changed since it was loaded.
 * - `rejected`: it was set aside whole.
 * - `parked`: work on it keeps failing, or its table refused its rows. It waits for a replay.
 * - `failed`: the bounded run that read it failed.
 */
export type FileState = "waiting" | "loading" | "loaded" | "read" | "held" | "rejected" | "parked" | "failed";

export interface FileStatus {
  file: string;
  state: FileState;
  /** When its latest version was taken in, or landed if it waits for a marker. */
  at: string;
  rowsRead: number;
  rowsWritten: number;
  /** Its rows that are dead letters now. */
  setAside: number;
  destinations: string[];
  jobIds: string[];
  reason?: string;
}

const WORK_LIMIT = 200;

/** What is known of files beyond their own records. */
export interface Pending {
  run: RunRecord | undefined;
  /** Work that is not done. */
  open: Work[];
  awaiting: AwaitingFile[];
}

/** The newest files that pass the filter, and one more if there are more. */
export async function recentFiles(stored: Stored, filter: Filter, limit: number, pending: Pending): Promise<string[]> {
  const { file: text, since = -END_OF_TIME, until = END_OF_TIME } = filter;
  const times = new Map<string, number>();
  const see = (uri: string, at: number): void => {
    if (at >= since && at <= until && uri.includes(text ?? "")) times.set(uri, Math.max(at, times.get(uri) ?? at));
  };
  const seeAll = (documents: StoredDocument[]): void => {
    for (const document of documents) {
      const { uri } = parseRecord<{ uri?: string }>(document);
      if (uri !== undefined && document.fields.at !== undefined) see(uri, document.fields.at);
    }
  };
  const collections: CollectionName[] = ["ledger", "receipts"];
  for (const collection of collections) {
    const query =
      text === undefined
        ? ({ by: "at", atLeast: since, atMost: until } as const)
        : ({ by: "id", prefix: `${digest(text)}~` } as const);
    seeAll(await stored.documents.list({ collection, limit: 4 * (limit + 1), ...query }));
  }
  // No index can find part of a name.
  if (text !== undefined && times.size === 0) {
    const spelt = JSON.stringify(text).slice(1, -1);
    for (const collection of collections) {
      for await (const page of documentPages(stored.documents, collection, "", 2000))
        seeAll(page.filter(({ body }) => body.includes(spelt)));
      if (times.size > 0) break;
    }
  }
  for (const { origin } of pending.open.map(({ envelope }) => envelope))
    if (origin?.file) see(origin.file.uri, origin.landedAt);
  for (const { uri, landedAt } of pending.awaiting) see(uri, landedAt);
  return [...times]
    .sort((a, b) => b[1] - a[1])
    .slice(0, limit + 1)
    .map(([uri]) => uri);
}

export function fileStatuses(stored: Stored, uris: string[], pending: Pending): Promise<FileStatus[]> {
  return pMap(uris, (uri) => fileStatus(stored, uri, pending), { concurrency: PARALLEL_CALLS });
}

async function ledgerRecords({ documents }: Pick<Stored, "documents">, uri: string): Promise<LedgerRecord[]> {
  const found = await documents.list({ collection: "ledger", by: "id", prefix: `${digest(uri)}~`, limit: 100 });
  return found.map(parseRecord<LedgerRecord>);
}

/** A refused batch holds the rows of several files, with a letter for each. */
async function tallyLetters(
  stored: Stored,
  uri: string,
  documents: Work[],
): Promise<{ setAside: number; refusal?: string }> {
  let setAside = 0;
  let refusal: string | undefined;
  for (const work of documents.filter(({ id }) => !id.startsWith(heldLetterId("")))) {
    const data = (await unless("not-found", loadWork<DeadLetters>(stored as Stored & Ports, work)))?.data;
    if (!data?.redeliver) {
      setAside += data?.count ?? 0;
      continue;
    }
    for await (const frame of letterFrames(stored, data)) {
      const letter = frame.find(({ file }) => file === uri);
      setAside += letter?.rows ?? 0;
      refusal ??= letter?.reason;
    }
  }
  return { setAside, refusal };
}

async function fileStatus(stored: Stored, uri: string, { run, awaiting }: Pending): Promise<FileStatus> {
  const named = async (name: string): Promise<Work[]> =>
    (await stored.documents.list({ collection: "work", by: "names", anyOf: [name], limit: WORK_LIMIT })).map(parseWork);
  // Work first: what it turns into is committed as it goes, so nothing falls between the two.
  const open = (await named(fileName(uri))).filter(({ id }) => !id.startsWith(deadLetterPrefix()));
  const [[record], all, letters] = await Promise.all([
    ledgerRecords(stored, uri),
    readReceipts(stored.documents, uri),
    named(deadLettersName(uri)),
  ]);
  const { setAside, refusal } = await tallyLetters(stored, uri, letters);
  const read = all.findLast((receipt) => receipt.type === "read");
  const isCurrent = (receipt: Receipt): boolean => receipt.generation === read?.generation && receipt.at >= read.at;
  const written = all.filter((receipt) => receipt.type === "written").filter((receipt) => !read || isCurrent(receipt));
  const parked = open.find(({ envelope }) => envelope.parked);
  const early = awaiting.find((file) => file.uri === uri);
  const isUnread = open.some(
    ({ id, envelope }) => addressOf(id).laneKey === envelope.origin?.source && addressOf(id).kind === "task",
  );

  const judge = (): [FileState, string?] => {
    if (parked) return ["parked", parked.envelope.error];
    if (refusal !== undefined) return ["parked", refusal];
    if (open.length > 0)
      return [isUnread ? "waiting" : "loading", open.find(({ envelope }) => envelope.error)?.envelope.error];
    if (early) return ["waiting", `It waits for the marker ${early.marker}.`];
    if (record?.isHeld) return ["held", 'It has changed since it was loaded. "weirflow release" takes it in.'];
    if (!record && letters.some(({ id }) => id.startsWith(heldLetterId(""))))
      return ["held", 'It has changed since it was loaded. "weirflow load --on-change" takes it in.'];
    if (read?.failure !== undefined) return ["rejected", read.failure];
    if (written.length > 0) return ["loaded"];
    if (!record && run?.state === "failed" && read && read.at >= run.startedAt) return ["failed", run.error];
    return [read ? "read" : "waiting"];
  };
  const [state, reason] = judge();
  return {
    file: uri,
    state,
    at: new Date(
      early?.landedAt ?? record?.admittedAt ?? read?.at ?? open[0]?.envelope.origin?.landedAt ?? 0,
    ).toISOString(),
    rowsRead: read?.rowsRead ?? 0,
    rowsWritten: written.reduce((sum, { rows }) => sum + rows, 0),
    setAside,
    destinations: [...new Set(written.map(({ destination }) => destination))],
    jobIds: [...new Set(written.flatMap(({ jobIds }) => jobIds))],
    reason,
  };
}
