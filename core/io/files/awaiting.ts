// Notes of the files that wait for a marker. Only `status` reads them: what is taken in never depends on one.
import { digest } from "../../base/hash.ts";
import { documentPages, type Documents, type Write } from "../../ports/documents.ts";
import type { StoredObject } from "../../ports/objects.ts";
import { parseRecord, readRecords, recordWrite } from "../../runtime/protocol/records.ts";
import type { SourcePlace } from "../../runtime/source.ts";
import { ledgerId, type LedgerRecord } from "./ledger.ts";

export interface AwaitingFile {
  uri: string;
  generation: string;
  landedAt: number;
  /** The URI of the marker that it waits for. */
  marker: string;
  ledgerId: string;
}

const PREFIX = "awaiting~";

const prefixOf = (marker: string): string => `${PREFIX}${digest(marker)}~`;

/** Notes that these files have landed before their marker. */
export async function awaitingWrites(place: SourcePlace, marker: string, objects: StoredObject[]): Promise<Write[]> {
  const files = objects.map(({ uri, generation, created }): AwaitingFile => {
    return { uri, generation, landedAt: created, marker, ledgerId: ledgerId(place, uri) };
  });
  return (await unseen(place.runtime.documents, files)).map((file) =>
    recordWrite("receipts", prefixOf(marker) + file.ledgerId, file, { at: file.landedAt }),
  );
}

/** Deletes the notes of all the files that waited for this marker. */
export async function arrivedWrites({ runtime }: SourcePlace, marker: string): Promise<Write[]> {
  const writes: Write[] = [];
  for await (const page of documentPages(runtime.documents, "receipts", prefixOf(marker)))
    for (const { id } of page) writes.push({ op: "delete", collection: "receipts", id });
  return writes;
}

export async function readAwaiting(documents: Documents, limit: number): Promise<AwaitingFile[]> {
  const notes = await documents.list({ collection: "receipts", by: "id", prefix: PREFIX, limit });
  // A note can commit just after its marker has let the file in.
  return unseen(documents, notes.map(parseRecord<AwaitingFile>));
}

async function unseen(documents: Documents, files: AwaitingFile[]): Promise<AwaitingFile[]> {
  const ids = files.map((file) => file.ledgerId);
  const records = await readRecords<LedgerRecord>(documents, "ledger", ids);
  return files.filter(({ generation }, i) => BigInt(records[i].value?.seenGeneration ?? -1) < BigInt(generation));
}
