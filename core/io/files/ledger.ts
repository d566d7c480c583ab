import { digest } from "../../base/hash.ts";
import { LIVE } from "../../plan/plan.ts";
import type { Write } from "../../ports/documents.ts";
import type { StoredObject } from "../../ports/objects.ts";
import { unless } from "../../ports/service-error.ts";
import { type DeadLetters, deadLetterPrefix, letterFor } from "../../runtime/bundle/dead-letters.ts";
import { inlineBlock } from "../../runtime/protocol/blocks.ts";
import { readRecord, readRecords, type Versioned } from "../../runtime/protocol/records.ts";
import { tallyWrites } from "../../runtime/protocol/tallies.ts";
import { packWork, setWork } from "../../runtime/protocol/work.ts";
import type { Admission, ReadSummary, SourcePlace } from "../../runtime/source.ts";
import { fileSeed } from "./file-reader.ts";
import { receiptWrite } from "./receipts.ts";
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
  /** None of that version's rows went on, so the next version is no change to anything. */
  isRejected?: boolean;
  /** The newest generation differs from that version, and has been set aside. */
  isHeld?: boolean;
}

const HELD_REASON =
  'It has changed since it was loaded, so it is held. Set onChange to "append" to add its rows too, or to "replace" to put them in place of the earlier ones.';

/**
 * A file has a record for each source that watches it, told apart by their order. So a source can be renamed, and its
 * glob widened, without loading anything again.
 */
export function ledgerId({ runtime, lane }: SourcePlace, uri: string): string {
  const watchers = runtime.plan.sources.filter(
    ({ node }) => !node.traits.bounded && (node.source as Partial<WatchedSource>).glob?.matches(uri),
  );
  return `${digest(uri)}~${Math.max(watchers.indexOf(lane), 0)}`;
}

export function heldLetterId(id: string): string {
  return `${deadLetterPrefix(LIVE)}held-${id}`;
}

/** Decides which of these objects are new. The writes fail if anything else decides about one of them meanwhile. */
export async function admitFiles(place: SourcePlace, objects: StoredObject[]): Promise<Admission<StoredObject>> {
  const ids = objects.map(({ uri }) => ledgerId(place, uri));
  const records = await readRecords<LedgerRecord>(place.runtime.documents, "ledger", ids);
  const admissions: Admission<StoredObject>[] = [];
  for (const [i, object] of objects.entries()) admissions.push(await admit(place, object, records[i]));
  const filesHeld = admissions.filter((each) => "isHeld" in each).length;
  return {
    seeds: admissions.flatMap((each) => each.seeds),
    writes: [...admissions.flatMap((each) => each.writes ?? []), ...tallyWrites(LIVE, ids[0] ?? "", { filesHeld })],
  };
}

async function admit(
  place: SourcePlace,
  object: StoredObject,
  record: Versioned<LedgerRecord>,
): Promise<Admission<StoredObject> & { isHeld?: true }> {
  const { runtime, lane } = place;
  const { onChange } = lane.node.source as WatchedSource;
  const { uri, generation, sizeBytes } = object;
  const known = record.value;
  const takesChanges = onChange !== "hold" || known?.isRejected;
  if (known && BigInt(generation) < BigInt(known.seenGeneration)) return { seeds: [] };
  if (known?.seenGeneration === generation && !(known.isHeld && takesChanges)) return { seeds: [] };

  // An object that is gone already has a successor with its own event, or nothing to read.
  const checksum = object.checksum ?? (await unless("not-found", runtime.objects.checksum(uri, generation)));
  if (checksum === undefined) return { seeds: [] };
  const now = runtime.clock.now();
  const letterId = heldLetterId(ledgerId(place, uri));
  const release: Write[] = known?.isHeld ? [{ op: "delete", collection: "work", id: letterId }] : [];
  const replace = (value: LedgerRecord): Write => record.replace(value, { at: value.admittedAt });

  if (known && !known.isRejected && known.sizeBytes === sizeBytes && known.checksum === checksum) {
    return { seeds: [], writes: [replace({ ...known, seenGeneration: generation, isHeld: undefined }), ...release] };
  }
  if (!known || takesChanges) {
    const admitted = { uri, generation, sizeBytes, checksum, admittedAt: now, seenGeneration: generation };
    return { seeds: [fileSeed({ ...object, checksum })], writes: [replace(admitted), ...release] };
  }
  const letter = { ...letterFor(lane.node.name, HELD_REASON), file: uri };
  const data: DeadLetters = { laneKey: lane.key, count: 1, blocks: [inlineBlock([letter])] };
  const hold = { ...setWork(await packWork({ id: letterId, fields: { at: now }, data })), if: undefined };
  runtime.log({ severity: "WARNING", event: "dead-letters", message: HELD_REASON, stage: lane.node.name, file: uri });
  return { seeds: [], writes: [replace({ ...known, seenGeneration: generation, isHeld: true }), hold], isHeld: true };
}

/** Records how reading a file went. If none of it went on, a newer version that was held for its sake is taken in. */
export async function recordRead(
  place: SourcePlace,
  object: StoredObject,
  summary: ReadSummary,
): Promise<Admission<StoredObject>> {
  const { documents, objects, clock } = place.runtime;
  const { uri, generation, checksum } = object;
  const id = ledgerId(place, uri);
  const receipt = receiptWrite(
    { type: "read", uri, generation, checksum, at: clock.now(), ...summary },
    id.split("~")[1],
  );
  const record = summary.failure === undefined ? undefined : await readRecord<LedgerRecord>(documents, "ledger", id);
  if (record?.value?.generation !== generation) return { seeds: [], writes: [receipt] };

  const rejected = { ...record.value, isRejected: true };
  const live = await objects.stat(uri);
  const next = live && (await admit(place, live, { ...record, value: rejected }));
  if (next?.seeds.length) return { seeds: next.seeds, writes: [receipt, ...next.writes!] };
  return { seeds: [], writes: [receipt, record.replace(rejected, { at: rejected.admittedAt })] };
}
