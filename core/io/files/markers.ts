import { LIVE } from "../../plan/plan.ts";
import type { Write } from "../../ports/documents.ts";
import type { StoredObject } from "../../ports/objects.ts";
import { tallyWrites } from "../../runtime/protocol/tallies.ts";
import { getWork, uniqueName } from "../../runtime/protocol/work.ts";
import type { Admission, SourcePlace } from "../../runtime/source.ts";
import { arrivedWrites, awaitingWrites } from "./awaiting.ts";
import {
  admitFiles,
  allAdmissions,
  heldLetterId,
  holdWrites,
  ledgerId,
  type WatchedFile,
  watchedSource,
} from "./ledger.ts";

const PAGE_SIZE = 1000;
/** All of a batch goes on in one commit, which Firestore limits to 10 MiB. */
const MAX_BATCH_FILES = 2000;
export const FOLDER_TOO_LARGE = `The folder has more new files than the ${MAX_BATCH_FILES} that one batch holds. Move some to another folder, and write the marker again.`;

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
 * wait stay out of the ledger: their folder is listed when its marker lands.
 */
export async function admitFolders(place: SourcePlace, landed: StoredObject[]): Promise<Admission<WatchedFile>> {
  const { reads, waitFor } = watchedSource(place);
  const admissions: Admission<WatchedFile>[] = [];
  for (const folder of new Set(landed.map(({ uri }) => folderOf(uri)))) {
    const here = landed.filter(({ uri }) => folderOf(uri) === folder);
    if (!(await isFolderComplete(place, folder))) {
      admissions.push({ seeds: [], writes: await awaitingWrites(place, folder + waitFor, here.filter(reads)) });
      continue;
    }
    // The events of a folder's files often come after its marker's, and each would list the folder again.
    if (here.length === 1 && reads(here[0]) && !(await admitFiles(place, here)).writes?.length) continue;

    admissions.push(await admitFolder(place, folder));
  }
  return allAdmissions(admissions);
}

async function admitFolder(place: SourcePlace, folder: string): Promise<Admission<WatchedFile>> {
  const { reads, watches, waitFor } = watchedSource(place);
  const objects = (await listFolder(place, folder)).filter(({ uri }) => watches(uri));
  const { seeds, writes = [] } = await admitFiles(place, objects.filter(reads));
  const arrived = await arrivedWrites(place, folder + waitFor);
  if (seeds.length === 0) return { seeds, writes: [...writes, ...arrived] };
  const id = ledgerId(place, folder);
  if (seeds.length > MAX_BATCH_FILES) {
    // Each of its files has an event, and only the first may report it.
    if (await getWork(place.runtime, heldLetterId(id))) return { seeds: [] };
    const [letter, ...tasks] = await holdWrites(place, folder, FOLDER_TOO_LARGE);
    const first = { ...letter, if: "absent" } as Write;
    return { seeds: [], writes: [first, ...tasks, ...tallyWrites(LIVE, id, { filesHeld: 1 })] };
  }
  // The batch has arrived only with the last of them, which is usually the marker.
  const landedAt = objects.reduce((latest, { created }) => Math.max(latest, created), 0);
  const batch = uniqueName(place.runtime.clock);
  return {
    seeds: seeds.map((seed) => ({ ...seed, landedAt, batch })),
    writes: [...writes, ...arrived, { op: "delete", collection: "work", id: heldLetterId(id) }],
  };
}

async function listFolder({ runtime }: SourcePlace, folder: string): Promise<StoredObject[]> {
  const found: StoredObject[] = [];
  for (;;) {
    const page = await runtime.objects.list(folder, { after: found.at(-1)?.uri, limit: PAGE_SIZE, shallow: true });
    found.push(...page);
    if (page.length < PAGE_SIZE) return found;
  }
}
