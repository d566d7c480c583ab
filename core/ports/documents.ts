import { ServiceError } from "./service-error.ts";

/** The only parts of a document that a query can see. */
export interface IndexedFields {
  /** The lane whose watermark this document takes part in. */
  lane?: string;
  /** Event time that the lane's watermark may not pass. */
  hold?: number;
  /** The watermark that this work waits for. */
  wakeAt?: number;
  /** When the tick should look at this work. */
  dueAt?: number;
  /** When this happened, for listing by time. */
  at?: number;
  /** What this document keeps alive: staged objects, an attempt, a source file. */
  names?: string[];
  /** When Firestore's TTL may delete it, in milliseconds since 1970. It stays readable until then, and for a while after. */
  expiresAt?: number;
}

export interface StoredDocument {
  id: string;
  /** Changes with every write. */
  version: string;
  fields: IndexedFields;
  /** JSON text. */
  body: string;
}

export type CollectionName = "work" | "runs" | "ledger" | "receipts" | "seen";

/** `"absent"`, `"present"`, or the version that the document must still have. */
export type Precondition = "absent" | "present" | { version: string };

export type Write = { collection: CollectionName; id: string } & (
  | { op: "set"; fields: IndexedFields; body: string; if?: Precondition }
  | { op: "delete"; if?: Exclude<Precondition, "absent"> }
  /** Adds to the numbers in the body of a document that only `add` writes, and creates it if need be. */
  | { op: "add"; amounts: Record<string, number> }
);

/** Every query that weirflow makes. Each reads one snapshot, and leaves out documents that lack its field. */
export type Query = { collection: CollectionName; limit: number } & (
  | { by: "id"; prefix: string; after?: string }
  /** Ascending. */
  | { by: "dueAt"; atMost: number }
  /** Ascending, within one lane. */
  | { by: "hold" | "wakeAt"; lane: string; atMost: number }
  /** Descending. */
  | { by: "at"; atLeast: number; atMost: number }
  /** At most 30 names. The documents come in no particular order. */
  | { by: "names"; anyOf: string[] }
);

/** Firestore, within one pipeline's namespace. IDs are printable ASCII without `/`. */
export interface Documents {
  get(collection: CollectionName, ids: string[]): Promise<(StoredDocument | undefined)[]>;
  list(query: Query): Promise<StoredDocument[]>;
  /** Applies all the writes or none, and gives the new version of those that were set. A precondition fails as `conflict`. */
  commit(writes: Write[]): Promise<string>;
}

/** Sorts after every character that an ID may hold. */
export const AFTER_ALL_IDS = "\x7f";

const MAX_ID_BYTES = 1500;
const MAX_ANY_OF = 30;

export function checkQuery(query: Query): void {
  if (query.by !== "names" || query.anyOf.length <= MAX_ANY_OF) return;
  throw new ServiceError("rejected", `A query may ask for ${MAX_ANY_OF} names at most.`);
}

export function checkDocumentId({ collection, id }: Write): void {
  if (id.length <= MAX_ID_BYTES && /^(?!\.\.?$|__.*__$)[!-.0-~]+$/.test(id)) return;
  throw new ServiceError("rejected", `The document ${collection}/${id.slice(0, 100)} has an invalid ID.`);
}

/** Every document whose ID starts with `prefix`, a page at a time. */
export async function* documentPages(
  documents: Documents,
  collection: CollectionName,
  prefix: string,
  limit = 500,
): AsyncGenerator<StoredDocument[]> {
  for (let after: string | undefined; ;) {
    const page = await documents.list({ collection, by: "id", prefix, after, limit });
    if (page.length > 0) yield page;
    if (page.length < limit) return;
    after = page[page.length - 1].id;
  }
}
