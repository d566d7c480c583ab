import sortedBtree from "sorted-btree";

/** An ordered map with atomic updates: all that the local documents need of a database. */
export interface SortedStore {
  get(key: string): string | undefined;
  /** Keys from `start` up to but not including `end`, or the same keys backwards. */
  range(start: string, end: string, backwards?: boolean): Iterable<{ key: string; value: string }>;
  /** Runs `update` with no other writer. It must do all its checks before its first `put`. */
  transaction<T>(update: (put: (key: string, value: string | undefined) => void) => T): Promise<T>;
}

// The package is CommonJS, and loaders disagree on how deep its default export lies.
const BTree = sortedBtree.default ?? (sortedBtree as unknown as typeof sortedBtree.default);

export function memoryStore(): SortedStore {
  const tree = new BTree<string, string>(undefined, (a, b) => (a < b ? -1 : a > b ? 1 : 0));
  return {
    get: (key) => tree.get(key),
    *range(start, end, backwards) {
      for (const [key, value] of backwards ? tree.entriesReversed(end, undefined, true) : tree.entries(start)) {
        if (key < start || key >= end) return;
        yield { key, value };
      }
    },
    transaction: async (update) =>
      update((key, value) => (value === undefined ? tree.delete(key) : tree.set(key, value))),
  };
}
