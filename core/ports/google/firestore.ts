import {
  type CollectionReference,
  type DocumentSnapshot,
  FieldPath,
  FieldValue,
  Firestore,
  type Query as FirestoreQuery,
  Timestamp,
  type WriteBatch,
} from "@google-cloud/firestore";
import {
  addToBody,
  AFTER_ALL_IDS,
  checkDocumentId,
  checkQuery,
  type CollectionName,
  type Documents,
  type IndexedFields,
  type Query,
  type StoredDocument,
  type Write,
} from "../documents.ts";
import { systemClock } from "../index.ts";
import { ServiceError } from "../service-error.ts";
import { authClientFor, type Connection, hostOf } from "./credentials.ts";
import { grpcError } from "./grpc-errors.ts";

export interface FirestorePlace extends Connection {
  namespace: string;
  databaseId?: string;
}

interface FirestoreData extends Omit<IndexedFields, "expiresAt"> {
  expiresAt?: Timestamp;
  body?: string;
  /** What `add` has added. */
  totals?: Record<string, number>;
  /** Firestore keeps the update time of a document that a write leaves as it was, so every write changes this. */
  nonce: string;
}

/** Only `update` takes a precondition, and it keeps whatever it is not told to delete. */
const NO_FIELDS = Object.fromEntries(
  Object.keys({ lane: 0, hold: 0, wakeAt: 0, dueAt: 0, at: 0, names: 0, expiresAt: 0, totals: 0 } satisfies Record<
    keyof IndexedFields | "totals",
    0
  >).map((field) => [field, FieldValue.delete()]),
);

export async function googleDocuments(place: FirestorePlace): Promise<FirestoreDocuments> {
  const { projectId, databaseId, endpoint, namespace } = place;
  const emulator = endpoint === undefined ? {} : { host: hostOf(endpoint), ssl: false };
  // Over REST, ABORTED and ALREADY_EXISTS are both 409, and only one of them is a conflict.
  const settings = { projectId, databaseId, preferRest: false, authClient: await authClientFor(place), ...emulator };
  return new FirestoreDocuments(new Firestore(settings), namespace);
}

class FirestoreDocuments implements Documents {
  readonly #firestore: Firestore;
  readonly #namespace: string;

  constructor(firestore: Firestore, namespace: string) {
    this.#firestore = firestore;
    this.#namespace = namespace;
  }

  async get(collection: CollectionName, ids: string[]): Promise<(StoredDocument | undefined)[]> {
    if (ids.length === 0) return [];
    return reading(async () => {
      const found = await this.#firestore.getAll(...ids.map((id) => this.#collection(collection).doc(id)));
      return found.map((snapshot) => (snapshot.exists ? storedDocument(snapshot) : undefined));
    });
  }

  async list(query: Query): Promise<StoredDocument[]> {
    checkQuery(query);
    if (query.limit === 0 || (query.by === "names" && query.anyOf.length === 0)) return [];
    return reading(async () =>
      (await firestoreQuery(this.#collection(query.collection), query).get()).docs.map(storedDocument),
    );
  }

  async commit(writes: Write[]): Promise<string> {
    if (writes.length === 0) return "";
    try {
      const batch = this.#firestore.batch();
      for (const write of writes) this.#append(batch, write);
      const results = await batch.commit();
      const firstSet = writes.findIndex(({ op }) => op === "set");
      return versionOf(results[Math.max(firstSet, 0)].writeTime);
    } catch (cause) {
      const error = firestoreError(cause);
      // A stale version gives FAILED_PRECONDITION, and a document that had to be there NOT_FOUND. So does a database
      // that is missing or in Datastore mode, which a caller must not take for a race and try again for ever.
      const isPrecondition =
        (error.reason === "FAILED_PRECONDITION" || error.reason === "NOT_FOUND") &&
        writes.some((write) => write.op !== "add" && write.if !== undefined) &&
        !/database \S+ does not exist|Datastore Mode/i.test(error.message);
      throw isPrecondition ? new ServiceError("conflict", error.message, { cause, reason: error.reason }) : error;
    }
  }

  close(): Promise<void> {
    return this.#firestore.terminate();
  }

  #collection(name: CollectionName): CollectionReference {
    return this.#firestore.collection(`weirflow/${this.#namespace}/${name}`);
  }

  #append(batch: WriteBatch, write: Write): void {
    checkDocumentId(write);
    const document = this.#collection(write.collection).doc(write.id);
    const nonce = systemClock.nonce();
    if (write.op === "add") {
      const amounts = Object.entries(write.amounts).map(([name, by]) => [name, FieldValue.increment(by)] as const);
      // Merging an empty map would replace the totals.
      batch.set(document, amounts.length > 0 ? { nonce, totals: Object.fromEntries(amounts) } : { nonce }, {
        merge: true,
      });
      return;
    }
    const precondition =
      typeof write.if === "object" ? { lastUpdateTime: timeOf(write.if.version) } : write.if ? { exists: true } : {};
    if (write.op === "delete") return void batch.delete(document, precondition);
    const { expiresAt } = write.fields;
    const fields = {
      ...write.fields,
      expiresAt: expiresAt === undefined ? undefined : Timestamp.fromMillis(expiresAt),
    };
    const defined = Object.entries(fields).filter(([, value]) => value !== undefined);
    const data = { ...Object.fromEntries(defined), body: write.body, nonce };
    if (write.if === undefined) batch.set(document, data);
    else if (write.if === "absent") batch.create(document, data);
    else batch.update(document, { ...NO_FIELDS, ...data }, precondition);
  }
}

/** Each of these must be served by an index in terraform/firestore-indexes.json. */
export function firestoreQuery(collection: CollectionReference, query: Query): FirestoreQuery {
  const limited = collection.limit(query.limit);
  switch (query.by) {
    case "id": {
      const { prefix, after } = query;
      const below = limited.orderBy(FieldPath.documentId()).endBefore(prefix + AFTER_ALL_IDS);
      if (after && after >= prefix) return below.startAfter(after);
      return prefix === "" ? below : below.startAt(prefix);
    }
    case "dueAt":
      return limited.where("dueAt", "<=", query.atMost).orderBy("dueAt");
    case "hold":
    case "wakeAt":
      return limited.where("lane", "==", query.lane).where(query.by, "<=", query.atMost).orderBy(query.by);
    case "at":
      return limited.where("at", ">=", query.atLeast).where("at", "<=", query.atMost).orderBy("at", "desc");
    case "names":
      return limited.where("names", "array-contains-any", query.anyOf);
  }
}

function storedDocument(snapshot: DocumentSnapshot): StoredDocument {
  const { body = "{}", totals, nonce, expiresAt, ...fields } = snapshot.data() as FirestoreData;
  return {
    id: snapshot.id,
    version: versionOf(snapshot.updateTime!),
    fields: expiresAt ? { ...fields, expiresAt: expiresAt.toMillis() } : fields,
    body: totals ? addToBody(body, totals) : body,
  };
}

function versionOf({ seconds, nanoseconds }: Timestamp): string {
  return `${seconds}.${nanoseconds}`;
}

function timeOf(version: string): Timestamp {
  const [seconds, nanoseconds] = version.split(".").map(Number);
  return new Timestamp(seconds, nanoseconds);
}

async function reading<T>(read: () => Promise<T>): Promise<T> {
  try {
    return await read();
  } catch (error) {
    throw firestoreError(error);
  }
}

/** A missing document is no error in this port, so NOT_FOUND speaks of the database itself. */
function firestoreError(cause: unknown): ServiceError {
  const error = grpcError("Firestore", cause);
  return error.kind === "not-found"
    ? new ServiceError("rejected", error.message, { cause, reason: error.reason })
    : error;
}
