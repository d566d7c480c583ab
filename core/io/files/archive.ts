import type { Write } from "../../ports/documents.ts";
import type { StoredObject } from "../../ports/objects.ts";
import { unless } from "../../ports/service-error.ts";
import { fileName, findWork, packWork, setWork } from "../../runtime/protocol/work.ts";
import type { Aftercare, SourcePlace } from "../../runtime/source.ts";
import { aftercareTask } from "../../runtime/task.ts";
import { folderOf } from "./markers.ts";
import { readLedger, watchedSource, watchersOf } from "./ledger.ts";

type ArchivedFile = Pick<StoredObject, "uri" | "generation" | "checksum" | "created">;

/** The task that will move a file, if its source has an archive. */
export async function archiveWrites(place: SourcePlace, object: StoredObject): Promise<Write[]> {
  if (watchedSource(place).archiveTo === undefined) return [];
  const { uri, generation, checksum, created } = object;
  return [setWork(await packWork(aftercareTask(place, { uri, generation, checksum, created } satisfies ArchivedFile)))];
}

/** Moves a file once no work carries its rows. Every call is pinned to its generation, so it can be repeated. */
export const archive: Aftercare<ArchivedFile> = {
  async isDue({ runtime }, { uri, generation, created }) {
    // Before the search for work: another source that watches the file may not have made any yet.
    for (const watcher of watchersOf(runtime, uri)) {
      if (!watchedSource(watcher).reads({ uri, created })) continue;
      const { value } = await readLedger(watcher, uri);
      if (!value || BigInt(value.seenGeneration) < BigInt(generation)) return false;
    }
    return (await findWork(runtime, [fileName(uri)], 1)).length === 0;
  },

  async run(place, { uri, generation, checksum }) {
    const { objects } = place.runtime;
    const { archiveTo, glob } = watchedSource(place);
    // A rejected file stays for a retry. Even one that was read can be: the same bytes may have landed meanwhile.
    const records = await Promise.all(watchersOf(place.runtime, uri).map((watcher) => readLedger(watcher, uri)));
    if (archiveTo === undefined || !glob.matches(uri) || records.some(({ value }) => value?.isRejected)) return;

    const plain = archiveTo + uri.slice(folderOf(glob.prefix).length);
    const earlier = await objects.stat(plain);
    const isFree = !earlier || (earlier.checksum ?? (await objects.checksum(plain, earlier.generation))) === checksum;
    const target = isFree ? plain : plain.replace(/(\.[^/]*)?$/, `.${generation}$1`);
    const move = async (): Promise<void> => {
      await objects.copy(uri, target, { generation });
      await objects.delete(uri, { generation });
    };
    await unless("not-found", move());
  },
};
