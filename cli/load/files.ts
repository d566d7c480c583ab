import { statSync } from "node:fs";
import pMap from "p-map";
import { WeirflowError } from "../../core/base/errors.ts";
import { matchingFiles } from "../../core/io/files/from-files.ts";
import { Glob } from "../../core/io/files/glob.ts";
import { readReceipts } from "../../core/io/files/receipts.ts";
import type { Documents } from "../../core/ports/documents.ts";
import type { Objects, StoredObject } from "../../core/ports/objects.ts";
import type { Table } from "../../core/ports/warehouse.ts";
import { PARALLEL_CALLS } from "../../core/runtime/protocol/garbage.ts";
import type { WrittenReceipt } from "../../functions/load-job/file-loads/versions.ts";
import type { LoadFile } from "./spec.ts";

/** What Spark and Hadoop leave beside their output. */
const MARKER = /\/_(?:SUCCESS|metadata|common_metadata|(?:started|committed)_\d+)$/;

/** Every file that the arguments name, once. */
export async function findFiles(objects: Objects, patterns: string[]): Promise<StoredObject[]> {
  const found = new Map<string, StoredObject>();
  for (const given of patterns) {
    const stats = given.endsWith("/") ? undefined : statSync(given, { throwIfNoEntry: false });
    const isFolder = stats?.isDirectory();
    if (stats && !isFolder && !stats.isFile())
      throw new WeirflowError("usage", `${given} is a pipe or a device, and can be read only once. Save it to a file.`);
    const pattern = isFolder ? `${given}/` : given;
    const glob = new Glob(pattern, "load");
    const matches: StoredObject[] = [];
    for (let cursor: string | undefined, isFirst = true; isFirst || cursor !== undefined; isFirst = false) {
      const page = await matchingFiles(objects, glob, cursor);
      matches.push(...page.matches.filter(({ uri }) => !MARKER.test(uri)));
      cursor = page.cursor;
    }
    if (matches.length === 0) {
      const problem = glob.hasWildcards
        ? `No file matches ${given}. Check the glob.`
        : `The file ${given} does not exist. Check its name.`;
      throw new WeirflowError("failed", problem);
    }
    for (const object of matches) found.set(object.uri, object);
  }
  return [...found.values()];
}

export interface Judged {
  /** With its checksum, which its receipt must have. */
  file: LoadFile;
  state: "new" | "loaded" | "changed";
  /** Whether any rows that the table has from it say so. */
  isReplaceable: boolean;
}

/** The ledger is the receipts in the table's namespace. A table that was dropped and made again has taken in nothing. */
export function judgeFiles(
  { objects, documents }: { objects: Objects; documents: Documents },
  files: StoredObject[],
  table: Table | undefined,
): Promise<Judged[]> {
  const judge = async (file: StoredObject): Promise<Judged> => {
    const receipts = (table ? await readReceipts(documents, file.uri) : []) as WrittenReceipt[];
    const written = receipts.filter(
      (each) => each.type === "written" && each.destinationCreated === table!.creationTime,
    );
    // Not the latest receipt, which may be for an earlier version's rows that were replayed.
    const last = written.sort((a, b) => (a.revision ?? 0) - (b.revision ?? 0)).at(-1);
    const known = last?.generation === file.generation ? last.checksum : undefined;
    const checksum = file.checksum ?? known ?? (await objects.checksum(file.uri, file.generation));
    return {
      file: { ...file, checksum, revision: written.length },
      state: !last ? "new" : last.checksum === checksum ? "loaded" : "changed",
      isReplaceable: written.every(({ recordsFile }) => recordsFile),
    };
  };
  return pMap(files, judge, { concurrency: PARALLEL_CALLS });
}
