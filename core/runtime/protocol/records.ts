import { WeirflowError } from "../../base/errors.ts";
import type { CollectionName, Documents, IndexedFields, StoredDocument, Write } from "../../ports/documents.ts";
import { unless } from "../../ports/service-error.ts";
import { FORMAT_VERSION } from "./work.ts";

/** A small document outside the `work` collection, as it was read. */
export interface Versioned<T> {
  /** Undefined if there is no such document. */
  value: T | undefined;
  /** A write that fails if the document has changed since. */
  replace(value: T, fields?: IndexedFields): Write;
}

export function recordWrite(collection: CollectionName, id: string, value: object, fields: IndexedFields = {}): Write {
  return { op: "set", collection, id, fields, body: JSON.stringify({ ...value, format: FORMAT_VERSION }) };
}

export function parseRecord<T>({ id, body }: StoredDocument): T {
  const { format, ...value } = JSON.parse(body) as { format: number };
  if (format > FORMAT_VERSION) throw new WeirflowError("failed", `${id} was stored by a later weirflow. Upgrade.`);
  return value as T;
}

export async function readRecords<T extends object>(
  documents: Documents,
  collection: CollectionName,
  ids: string[],
): Promise<Versioned<T>[]> {
  const found = ids.length > 0 ? await documents.get(collection, ids) : [];
  return found.map((document, i) => ({
    value: document && parseRecord<T>(document),
    replace: (value, fields) =>
      ({
        ...recordWrite(collection, ids[i], value, fields),
        if: document ? { version: document.version } : "absent",
      }) as Write,
  }));
}

export async function readRecord<T extends object>(
  documents: Documents,
  collection: CollectionName,
  id: string,
): Promise<Versioned<T>> {
  return (await readRecords<T>(documents, collection, [id]))[0];
}

/** False if a precondition failed, which does not prove that the writes were not applied by a retry of this call. */
export async function tryCommit(documents: Documents, writes: Write[]): Promise<boolean> {
  return (await unless("conflict", documents.commit(writes))) !== undefined;
}
