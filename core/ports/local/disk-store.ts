import type * as Lmdb from "lmdb";
import { requirePackage } from "../../base/require-package.ts";
import type { SortedStore } from "./sorted-store.ts";

export interface DiskStore extends SortedStore {
  close(): Promise<void>;
}

/** LMDB: a commit survives `kill -9`, and other processes may read meanwhile. */
export function diskStore(path: string): DiskStore {
  const database = requirePackage<typeof Lmdb>("lmdb").open<string, string>({ path, encoding: "string" });
  return {
    get: (key) => database.get(key),
    range: (start, end, backwards) =>
      database.getRange(
        backwards
          ? { start: end, end: start, reverse: true, exclusiveStart: true, inclusiveEnd: true }
          : { start, end },
      ),
    transaction: (update) =>
      database.transaction(() =>
        update((key, value) => (value === undefined ? database.removeSync(key) : database.putSync(key, value))),
      ),
    close: () => database.close(),
  };
}
