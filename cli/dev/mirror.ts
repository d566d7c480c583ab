import {
  COLLECTIONS,
  documentPages,
  type Documents,
  type StoredDocument,
  type Write,
} from "../../core/ports/documents.ts";
import { ServiceError } from "../../core/ports/service-error.ts";

export type DocumentKey = Pick<Write, "collection" | "id">;

/** Gives a commit its turn. `commit` never rejects: how it went is its own caller's business. */
export type TurnGiver = (keys: DocumentKey[], commit: () => Promise<void>) => Promise<void>;

/** With one more document of any size, this is still well within one commit. */
const SEED_COMMIT_LENGTH = 100_000;
/** The commit of a process that was killed may still be on its way for this long. */
const IN_DOUBT_MS = 10_000;

/**
 * The Firestore emulator forgets everything when it stops, but tables and staged files stay. With an empty ledger, a
 * restart would load every file again. So the emulator starts from the folder's documents, and each commit is copied
 * back to them before its maker learns of it. Commits take turns, which makes the copy a state that really existed.
 */
export class DocumentMirror {
  readonly #emulator: Documents;
  readonly #folder: Documents;
  #inDoubt: { keys: DocumentKey[]; until: number }[] = [];
  #last: Promise<unknown> = Promise.resolve();
  #isClosed = false;

  constructor(emulator: Documents, folder: Documents) {
    this.#emulator = emulator;
    this.#folder = folder;
  }

  async seed(): Promise<void> {
    const writes: Write[] = [];
    let length = 0;
    for (const collection of COLLECTIONS) {
      for await (const page of documentPages(this.#folder, collection, "")) {
        for (const document of page) {
          writes.push(copyOf({ collection, id: document.id }, document));
          length += JSON.stringify(document).length;
          if (length < SEED_COMMIT_LENGTH) continue;
          await this.#emulator.commit(writes.splice(0));
          length = 0;
        }
      }
    }
    await this.#emulator.commit(writes);
  }

  readonly around: TurnGiver = (keys, commit) => {
    const turn = this.#last.then(async () => {
      const doubt = { keys, until: Infinity };
      this.#inDoubt.push(doubt);
      const until = await commit().then(
        () => 0,
        () => Date.now() + IN_DOUBT_MS,
      );
      doubt.until = until;
      const startedAt = Date.now();
      await this.#copy(this.#inDoubt.flatMap((each) => each.keys));
      this.#inDoubt = this.#inDoubt.filter((each) => each.until > startedAt);
    });
    this.#last = turn.catch(() => {});
    return turn;
  };

  /** A commit that is not copied by now is as if it had never been made. */
  close(): void {
    this.#isClosed = true;
  }

  async #copy(keys: DocumentKey[]): Promise<void> {
    const reading = COLLECTIONS.map(async (collection) => {
      const ids = [...new Set(keys.filter((key) => key.collection === collection).map(({ id }) => id))];
      const found = await this.#emulator.get(collection, ids);
      return ids.map((id, i) => copyOf({ collection, id }, found[i]));
    });
    const writes = (await Promise.all(reading)).flat();
    if (this.#isClosed) throw new Error("dev is stopping.");
    await this.#folder.commit(writes);
  }
}

function copyOf(key: DocumentKey, document: StoredDocument | undefined): Write {
  return document ? { ...key, op: "set", fields: document.fields, body: document.body } : { ...key, op: "delete" };
}

export function committingThrough(documents: Documents, inTurn: TurnGiver): Documents {
  return {
    get: (collection, ids) => documents.get(collection, ids),
    list: (query) => documents.list(query),
    async commit(writes) {
      let result!: Promise<string>;
      const keys = writes.map(({ collection, id }) => ({ collection, id }));
      await inTurn(keys, async () => void (await Promise.allSettled([(result = documents.commit(writes))]))).catch(
        (cause: unknown) => {
          throw new ServiceError("transient", "A commit could not be copied to the local folder.", { cause });
        },
      );
      return result;
    },
  };
}
