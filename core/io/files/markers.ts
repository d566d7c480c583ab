import type { StoredObject } from "../../ports/objects.ts";
import { uniqueName } from "../../runtime/protocol/work.ts";
import type { Admission, SourcePlace } from "../../runtime/source.ts";
import { admitFiles, allAdmissions, type WatchedFile, watchedSource } from "./ledger.ts";

const PAGE_SIZE = 1000;
/** All of a batch goes on in one commit, which Firestore limits to 10 MiB. */
const MAX_BATCH_FILES = 1000;

export function folderOf(uri: string): string {
  return uri.slice(0, uri.lastIndexOf("/") + 1);
}

/** Whether the file need not wait for a marker. */
export async function isFolderComplete(place: SourcePlace, uri: string): Promise<boolean> {
  const { waitFor } = watchedSource(place);
  return waitFor === undefined || (await place.runtime.objects.stat(folderOf(uri) + waitFor)) !== undefined;
}

/**
 * Takes in, as one batch each, whatever is new in the complete folders that these files and markers lie in. Files that
 * wait leave no record: their folder is listed when its marker lands.
 */
export async function admitFolders(place: SourcePlace, landed: StoredObject[]): Promise<Admission<WatchedFile>> {
  const { runtime, lane } = place;
  const { reads } = watchedSource(place);
  const admissions: Admission<WatchedFile>[] = [];
  for (const folder of new Set(landed.map(({ uri }) => folderOf(uri)))) {
    if (!(await isFolderComplete(place, folder))) continue;
    const here = landed.filter(({ uri }) => folderOf(uri) === folder);
    // The events of a folder's files often come after its marker's, and each would list the folder again.
    if (here.length === 1 && reads(here[0]) && !(await admitFiles(place, here)).writes?.length) continue;

    const { seeds, writes } = await admitFiles(place, (await listFolder(place, folder)).filter(reads));
    const batch = seeds.length > MAX_BATCH_FILES ? undefined : uniqueName(runtime.clock);
    if (batch === undefined) {
      const message = `${folder} has ${seeds.length} new files, and one batch holds ${MAX_BATCH_FILES}. They go in one by one.`;
      runtime.log({ severity: "WARNING", event: "batch-too-large", message, stage: lane.node.name });
    }
    admissions.push({ seeds: seeds.map((seed) => ({ ...seed, batch })), writes });
  }
  return allAdmissions(admissions);
}

async function listFolder({ runtime }: SourcePlace, folder: string): Promise<StoredObject[]> {
  const found: StoredObject[] = [];
  for (;;) {
    const page = await runtime.objects.list(folder, { after: found.at(-1)?.uri, limit: PAGE_SIZE, shallow: true });
    found.push(...page);
    if (page.length < PAGE_SIZE) return found;
  }
}
