import { digest } from "../../base/hash.ts";
import { sortableNumber } from "../../base/keys.ts";
import { getOrCreate } from "../../base/values.ts";
import {
  addToBody,
  AFTER_ALL_IDS,
  checkDocumentId,
  checkQuery,
  type CollectionName,
  type Documents,
  type Query,
  type StoredDocument,
  type Write,
} from "../documents.ts";
import { ServiceError } from "../service-error.ts";
import { type RateOptions, WriteRate } from "./rate-limit.ts";
import type { SortedStore } from "./sorted-store.ts";

const MAX_DOCUMENT_BYTES = 1_048_487;
const MAX_COMMIT_BYTES = 10 * 1024 * 1024;
const MAX_INDEX_ENTRIES = 40_000;
const MAX_TRANSFORMS = 500;
/** Firestore sets no rate for one document. One write a second is what it is known to sustain, with bursts above that. */
const WRITE_BURST = 50;
const VERSION_KEY = "version";

interface Change {
  collection: CollectionName;
  before: StoredDocument | undefined;
  after: StoredDocument | undefined;
}

/** Firestore's rules over a sorted store, with one key for each document and one for each of its index entries. */
export class LocalDocuments implements Documents {
  readonly #store: SortedStore;
  readonly #namespace: string;
  readonly #rate: WriteRate | undefined;

  constructor(store: SortedStore, namespace: string, { rateLimitsOn }: RateOptions = {}) {
    this.#store = store;
    this.#namespace = namespace;
    this.#rate = rateLimitsOn && new WriteRate(rateLimitsOn, WRITE_BURST);
  }

  async get(collection: CollectionName, ids: string[]): Promise<(StoredDocument | undefined)[]> {
    return ids.map((id) => this.#read(collection, id));
  }

  async list(query: Query): Promise<StoredDocument[]> {
    checkQuery(query);
    const found = new Map<string, StoredDocument>();
    for (const [start, end] of this.#ranges(query)) {
      for (const { value } of this.#store.range(start, end, query.by === "at")) {
        if (found.size === query.limit) break;
        const document =
          query.by === "id" ? (JSON.parse(value) as StoredDocument) : this.#read(query.collection, value);
        if (document) found.set(document.id, document);
      }
    }
    return [...found.values()];
  }

  async commit(writes: Write[]): Promise<string> {
    checkLimits(writes);
    return this.#store.transaction((put) => {
      const version = String(Number(this.#store.get(VERSION_KEY) ?? 0) + 1);
      const changes = this.#changes(writes, version);
      this.#rate?.spend([...changes.keys()]);
      put(VERSION_KEY, version);
      for (const [documentKey, { collection, before, after }] of changes) {
        for (const key of this.#indexKeys(collection, before)) put(key, undefined);
        for (const key of this.#indexKeys(collection, after)) put(key, after!.id);
        put(documentKey, after && JSON.stringify(after));
      }
      return version;
    });
  }

  /** By each document's key. Writes apply in order, so a precondition sees those before it. */
  #changes(writes: Write[], version: string): Map<string, Change> {
    const changes = new Map<string, Change>();
    for (const write of writes) {
      const { collection, id } = write;
      const change = getOrCreate(changes, this.#key(collection, "id", id), () => {
        const before = this.#read(collection, id);
        return { collection, before, after: before };
      });
      if (!preconditionHolds(write, change.after)) {
        throw change.after === change.before
          ? new ServiceError("conflict", `A precondition failed on ${collection}/${id}.`)
          : new ServiceError("rejected", `A commit's writes to ${collection}/${id} contradict each other.`);
      }
      change.after = applied(write, change.after, version);
    }
    return changes;
  }

  #key(collection: CollectionName, ...parts: string[]): string {
    return `${this.#namespace}/${collection}/${parts.join("/")}`;
  }

  #read(collection: CollectionName, id: string): StoredDocument | undefined {
    const text = this.#store.get(this.#key(collection, "id", id));
    return text === undefined ? undefined : (JSON.parse(text) as StoredDocument);
  }

  *#indexKeys(collection: CollectionName, document: StoredDocument | undefined): Generator<string> {
    if (!document) return;
    const { id, fields } = document;
    for (const field of ["dueAt", "at", "hold", "wakeAt"] as const) {
      const lane = field === "hold" || field === "wakeAt" ? fields.lane : "";
      const value = fields[field];
      if (value !== undefined && lane !== undefined)
        yield this.#key(collection, field, keyPart(lane), sortableNumber(value), id);
    }
    for (const name of fields.names ?? []) yield this.#key(collection, "names", keyPart(name), id);
  }

  #ranges(query: Query): [string, string][] {
    const key = (...parts: string[]): string => this.#key(query.collection, query.by, ...parts);
    switch (query.by) {
      case "id": {
        const start = query.after !== undefined && query.after >= query.prefix ? `${query.after} ` : query.prefix;
        return [[key(start), key(query.prefix + AFTER_ALL_IDS)]];
      }
      case "names":
        return query.anyOf.map(keyPart).map((name) => [key(name, ""), key(name, AFTER_ALL_IDS)]);
      default: {
        const lane = query.by === "hold" || query.by === "wakeAt" ? keyPart(query.lane) : "";
        const start = query.by === "at" ? sortableNumber(query.atLeast) : "";
        return [[key(lane, start), key(lane, sortableNumber(query.atMost), AFTER_ALL_IDS)]];
      }
    }
  }
}

/** A key must be short for LMDB, and no part may run on into the next. */
function keyPart(text: string): string {
  return /^[!-.0-~]{0,200}$/.test(text) ? text : ` ${digest(text)}`;
}

function applied(write: Write, before: StoredDocument | undefined, version: string): StoredDocument | undefined {
  if (write.op === "delete") return undefined;
  if (write.op === "set") return { id: write.id, version, fields: write.fields, body: write.body };
  return { id: write.id, version, fields: before?.fields ?? {}, body: addToBody(before?.body ?? "{}", write.amounts) };
}

function preconditionHolds(write: Write, current: StoredDocument | undefined): boolean {
  const wanted = write.op === "add" ? undefined : write.if;
  if (typeof wanted === "object") return current?.version === wanted.version;
  return wanted !== (current ? "absent" : "present");
}

function checkLimits(writes: Write[]): void {
  let totalBytes = 0;
  for (const write of writes) {
    const refuse = (problem: string): never => {
      throw new ServiceError("rejected", `The document ${write.collection}/${write.id.slice(0, 100)} ${problem}.`);
    };
    checkDocumentId(write);
    if (write.op === "add" && Object.keys(write.amounts).length > MAX_TRANSFORMS)
      refuse("adds to more than 500 numbers at once");
    totalBytes += write.id.length;
    if (write.op !== "set") continue;
    const sizeBytes = Buffer.byteLength(write.body) + JSON.stringify(write.fields).length;
    if (sizeBytes > MAX_DOCUMENT_BYTES) refuse("is larger than 1 MiB");
    if ((write.fields.names?.length ?? 0) > MAX_INDEX_ENTRIES) refuse("has too many index entries");
    totalBytes += sizeBytes;
  }
  if (totalBytes > MAX_COMMIT_BYTES) throw new ServiceError("rejected", "The commit is larger than 10 MiB.");
}
