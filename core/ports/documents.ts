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

export const COLLECTIONS = ["work", "runs", "ledger", "receipts", "seen"] as const;

export type CollectionName = (typeof COLLECTIONS)[number];

/** `"absent"`, `"present"`, or the version that the document must still have. */
export type Precondition = "absent" | "present" | { version: string };

export type Write = { collection: CollectionName; id: string } & (
  | { op: "set"; fields: IndexedFields; body: string; if?: Precondition }
  | { op: "delete"; if?: Exclude<Precondition, "absent"> }
  /** Adds to numbers in a document's body without reading it, and creates the document if need be. */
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

/** The queries that terraform/firestore-indexes.json has indexes for. Firestore refuses any other; its emulator does not. */
export const INDEXED_QUERIES: Record<CollectionName, Query["by"][]> = {
  work: ["id", "dueAt", "hold", "wakeAt", "at", "names"],
  runs: ["id"],
  ledger: ["id", "at", "names"],
  receipts: ["id", "at"],
  seen: ["id"],
};

export function checkQuery(query: Query): void {
  if (!INDEXED_QUERIES[query.collection].includes(query.by)) {
    throw new ServiceError("rejected", `Firestore has no index for a query of ${query.collection} by ${query.by}.`);
  }
  if (query.by === "names" && query.anyOf.length > MAX_ANY_OF) {
    throw new ServiceError("rejected", `A query may ask for ${MAX_ANY_OF} names at most.`);
  }
}

export function checkDocumentId({ collection, id }: Write): void {
  if (id.length <= MAX_ID_BYTES && /^(?!\.\.?$|__.*__$)[!-.0-~]+$/.test(id)) return;
  throw new ServiceError("rejected", `The document ${collection}/${id.slice(0, 100)} has an invalid ID.`);
}

/** What an `add` makes of a body. */
export function addToBody(body: string, amounts: Record<string, number>): string {
  const totals = new Map(Object.entries(JSON.parse(body) as Record<string, number>));
  for (const [name, amount] of Object.entries(amounts)) totals.set(name, (totals.get(name) ?? 0) + amount);
  return JSON.stringify(Object.fromEntries(totals));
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
