import { digest } from "../../base/hash.ts";
import { type Lane, LIVE } from "../../plan/plan.ts";
import type { Write } from "../../ports/documents.ts";
import type { StoredObject } from "../../ports/objects.ts";
import { unless } from "../../ports/service-error.ts";
import { type DeadLetters, deadLetterPrefix, deadLettersName, letterFor } from "../../runtime/bundle/dead-letters.ts";
import { letterDeliveries } from "../../runtime/bundle/outside-letters.ts";
import { inlineBlock } from "../../runtime/protocol/blocks.ts";
import { address } from "../../runtime/protocol/delivery.ts";
import { readRecord, readRecords, type Versioned } from "../../runtime/protocol/records.ts";
import { tallyWrites } from "../../runtime/protocol/tallies.ts";
import { findWork, loadWork, packWork, setWork } from "../../runtime/protocol/work.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import type { Admission, ReadSummary, SourcePlace } from "../../runtime/source.ts";
import { archiveWrites } from "./archive.ts";
import { fileSeed } from "./file-reader.ts";
import { isFolderComplete } from "./markers.ts";
import { receiptWrite } from "./receipts.ts";
import { heardWrites } from "./silence.ts";
import type { WatchedSource } from "./watch-files.ts";

/** What is known of one file name. It never expires. */
export interface LedgerRecord {
  uri: string;
  /** The last version that was taken in. */
  generation: string;
  sizeBytes: number;
  checksum: string;
  admittedAt: number;
  /** The newest generation that has been looked at. */
  seenGeneration: string;
  /** How often that generation has been read again on request. */
  revision?: number;
  /** None of that version's rows went on. */
  isRejected?: boolean;
  /** Rows of some version before that one went on. */
  hasEarlierRows?: boolean;
  /** The newest generation differs from that version, and has been set aside. */
  isHeld?: boolean;
}

export interface WatchedFile extends StoredObject {
  /** Its rows take the place of the earlier ones, and so do its dead letters. */
  replaces?: boolean;
  /** The generation before this one, if that was set aside whole. */
  rejected?: string;
}

const HELD_REASON =
  'It has changed since it was loaded, so it is held. Set onChange to "append" to add its rows too, or to "replace" to put them in place of the earlier ones.';

export function watchedSource({ lane }: SourcePlace): WatchedSource {
  return lane.node.source as WatchedSource;
}

/** The sources whose glob matches a file. */
export function watchersOf(runtime: Runtime, uri: string): SourcePlace[] {
  return runtime.plan.sources
    .filter(({ node }) => !node.traits.bounded && (node.source as Partial<WatchedSource>).glob?.matches(uri))
    .map((lane) => ({ runtime, scope: LIVE, lane }));
}

/**
 * A file has a record for each source that watches it, told apart by their order. So a source can be renamed, and its
 * glob widened, without loading anything again.
 */
export function ledgerId({ runtime, lane }: SourcePlace, uri: string): string {
  const order = watchersOf(runtime, uri).findIndex((watcher) => watcher.lane === lane);
  return `${digest(uri)}~${Math.max(order, 0)}`;
}

export function heldLetterId(id: string): string {
  return `${deadLetterPrefix(LIVE)}held-${id}`;
}

export function readLedger(place: SourcePlace, uri: string): Promise<Versioned<LedgerRecord>> {
  return readRecord(place.runtime.documents, "ledger", ledgerId(place, uri));
}

/** Whether some table downstream is replaced by each file, so that a changed file is simply the next one. */
export function replacesPerFile({ node, downstream }: Lane): boolean {
  const replaces = node.role === "sink" && "replacesPerFile" in node.sink && node.sink.replacesPerFile === true;
  return replaces || downstream.some(replacesPerFile);
}

export function allAdmissions<Element>(all: Admission<Element>[]): Admission<Element> {
  return { seeds: all.flatMap((each) => each.seeds), writes: all.flatMap((each) => each.writes ?? []) };
}

/** Decides which of these objects are new. The writes fail if anything else decides about one of them meanwhile. */
export async function admitFiles(place: SourcePlace, objects: StoredObject[]): Promise<Admission<WatchedFile>> {
  const ids = objects.map(({ uri }) => ledgerId(place, uri));
  const records = await readRecords<LedgerRecord>(place.runtime.documents, "ledger", ids);
  const admissions: Admission<WatchedFile>[] = [];
  for (const [i, object] of objects.entries()) admissions.push(await admit(place, object, records[i]));
  const filesHeld = admissions.filter((each) => "isHeld" in each).length;
  const { seeds, writes = [] } = allAdmissions(admissions);
  if (writes.length > 0) writes.push(...tallyWrites(LIVE, ids[0], { filesHeld }), ...heardWrites(place, ids[0]));
  return { seeds, writes };
}

function takesChanges(place: SourcePlace, known: LedgerRecord): boolean {
  const changesNothing = known.isRejected === true && !known.hasEarlierRows;
  return watchedSource(place).onChange !== "hold" || changesNothing || replacesPerFile(place.lane);
}

async function admit(
  place: SourcePlace,
  object: StoredObject,
  record: Versioned<LedgerRecord>,
): Promise<Admission<WatchedFile> & { isHeld?: true }> {
  const { runtime } = place;
  const { uri, generation, sizeBytes } = object;
  const known = record.value;
  if (known && BigInt(generation) < BigInt(known.seenGeneration)) return { seeds: [] };
  if (known?.seenGeneration === generation && !(known.isHeld && takesChanges(place, known))) return { seeds: [] };

  // An object that is gone already has a successor with its own event, or nothing to read.
  const checksum = object.checksum ?? (await unless("not-found", runtime.objects.checksum(uri, generation)));
  if (checksum === undefined) return { seeds: [] };
  const isSame = known?.sizeBytes === sizeBytes && known.checksum === checksum;
  if (known && isSame && !known.isRejected) {
    const seen = ledgerWrites(place, record, { ...known, seenGeneration: generation, isHeld: undefined });
    return { seeds: [], writes: [...seen, ...(await archiveWrites(place, { ...object, checksum }))] };
  }
  if (!known || isSame || takesChanges(place, known)) return takeIn(place, { ...object, checksum }, record);

  const held = ledgerWrites(place, record, { ...known, seenGeneration: generation, isHeld: true });
  return { seeds: [], writes: [...held, ...(await holdWrites(place, uri, HELD_REASON))], isHeld: true };
}

/** Reports that a file or folder is not being taken in. It has one such dead letter at most. */
export async function holdWrites(place: SourcePlace, uri: string, reason: string): Promise<Write[]> {
  const { runtime, lane } = place;
  const letter = { ...letterFor(lane.node.name, reason), file: uri };
  const data: DeadLetters = { laneKey: lane.key, count: 1, blocks: [inlineBlock([letter])] };
  const at = runtime.clock.now();
  const fields = { at, names: [deadLettersName(uri)] };
  const work = await packWork({ id: heldLetterId(ledgerId(place, uri)), fields, data });
  runtime.log({ severity: "WARNING", event: "dead-letters", message: reason, stage: lane.node.name, file: uri });
  const deliveries = await letterDeliveries(lane, [letter], at, inlineBlock);
  // The next tick publishes them.
  const tasks = address(runtime, { scope: LIVE, hold: undefined }, deliveries).create.map((task) =>
    packWork({ ...task, fields: { ...task.fields, dueAt: at } }),
  );
  return [{ ...setWork(work), if: undefined } as Write, ...(await Promise.all(tasks)).map(setWork)];
}

/** Stores a record. A file that is no longer held loses the dead letter that said so. */
function ledgerWrites(place: SourcePlace, record: Versioned<LedgerRecord>, value: LedgerRecord): Write[] {
  const writes = [record.replace(value, { at: value.admittedAt })];
  if (record.value?.isHeld && !value.isHeld)
    writes.push({ op: "delete", collection: "work", id: heldLetterId(ledgerId(place, value.uri)) });
  return writes;
}

/** Makes this version the one that is read, whatever is known of the file. */
export function takeIn(
  place: SourcePlace,
  object: StoredObject & { checksum: string },
  record: Versioned<LedgerRecord>,
  isReload = false,
): Admission<WatchedFile> {
  const { uri, generation, sizeBytes, checksum } = object;
  const known = record.value;
  const revision = known?.generation === generation ? (known.revision ?? 0) + 1 : undefined;
  const hasEarlierRows = known && (known.hasEarlierRows ?? (known.isRejected ? undefined : true));
  const admittedAt = place.runtime.clock.now();
  const admitted = { uri, generation, sizeBytes, checksum, admittedAt, seenGeneration: generation };
  const replaces = known && (isReload || watchedSource(place).onChange === "replace");
  const rejected = known?.isRejected ? known.generation : undefined;
  return {
    seeds: [{ ...fileSeed(object), element: { ...object, replaces, rejected }, revision }],
    writes: ledgerWrites(place, record, { ...admitted, revision, hasEarlierRows }),
  };
}

/** Records how reading a file went. If none of it went on, a newer version that was passed over for it is taken in. */
export async function recordRead(
  place: SourcePlace,
  { replaces, rejected: rejectedBefore, ...object }: WatchedFile,
  summary: ReadSummary,
): Promise<Admission<WatchedFile>> {
  const { objects, clock } = place.runtime;
  const { uri, generation, checksum } = object;
  const isRead = summary.failure === undefined;
  const order = ledgerId(place, uri).split("~")[1];
  const writes = [receiptWrite({ type: "read", uri, generation, checksum, at: clock.now(), ...summary }, order)];
  if (isRead) writes.push(...(await archiveWrites(place, object)));
  const settles = (replaces === true && isRead) || rejectedBefore !== undefined;
  const record = isRead && !settles ? undefined : await readLedger(place, uri);
  if (record?.value?.generation !== generation) return { seeds: [], writes };
  const isObsolete = (earlier: string | undefined): boolean =>
    (replaces === true && isRead) || earlier === rejectedBefore;
  if (settles) writes.push(...(await deleteLetters(place, uri, isObsolete)));
  if (isRead) return { seeds: [], writes };

  const rejected = { ...record.value, isRejected: true };
  const live = await objects.stat(uri);
  const hasSuccessor = live && live.generation !== generation && (await isFolderComplete(place, uri));
  const unseen = { ...record, value: { ...rejected, seenGeneration: generation } };
  const next = hasSuccessor ? await admit(place, live, unseen) : undefined;
  if (next?.seeds.length) return allAdmissions([{ seeds: [], writes }, next]);
  return { seeds: [], writes: [...writes, ...ledgerWrites(place, record, rejected)] };
}

/** Replaying them after the file has been read anew would double their rows. The sweep deletes what they staged. */
async function deleteLetters(
  { runtime, lane }: SourcePlace,
  uri: string,
  isObsolete: (generation: string | undefined) => boolean,
): Promise<Write[]> {
  const writes: Write[] = [];
  for (const work of await findWork(runtime, [deadLettersName(uri)], 1000)) {
    const { origin, redeliver } = (await unless("not-found", loadWork<DeadLetters>(runtime, work)))?.data ?? {};
    if (origin?.source === lane.key && !redeliver && isObsolete(origin.file?.generation))
      writes.push({ op: "delete", collection: "work", id: work.id });
  }
  return writes;
}
