// Which version of a file counts, under `onChange: "replace"` and `replace: "perFile"`. Versions arrive in any order.
import pMap from "p-map";
import { digest } from "../../../core/base/hash.ts";
import type { LoadTarget } from "../../../core/bigquery/file-loads/load-items.ts";
import { tableName } from "../../../core/bigquery/destinations/table-spec.ts";
import { readReceipts, type Receipt } from "../../../core/io/files/receipts.ts";
import { LIVE } from "../../../core/plan/plan.ts";
import type { Write } from "../../../core/ports/documents.ts";
import type { Table } from "../../../core/ports/warehouse.ts";
import type { Attempt } from "../../../core/runtime/protocol/attempt.ts";
import { PARALLEL_CALLS } from "../../../core/runtime/protocol/garbage.ts";
import { readRecord, recordWrite } from "../../../core/runtime/protocol/records.ts";
import type { Origin } from "../../../core/runtime/source.ts";
import { type Group, type Part, partsOf } from "./batch.ts";

export interface FileVersion {
  generation: string;
  revision?: number;
}

/** `recordsFile` is set if the rows went in with their file's name, and so can be replaced. */
export type WrittenReceipt = Extract<Receipt, { type: "written" }> & { revision?: number; recordsFile?: boolean };

export function versionOf({ file, revision }: Origin): FileVersion {
  return { generation: file!.generation, revision };
}

export function compareVersions(a: FileVersion, b: FileVersion): number {
  return Math.sign(Number(BigInt(a.generation) - BigInt(b.generation))) || (a.revision ?? 0) - (b.revision ?? 0);
}

export interface Verdict {
  /** Parts that a newer version has overtaken. Their rows are never loaded. */
  superseded: Set<Part>;
  /** Files whose earlier rows must be deleted. */
  replacedFiles: string[];
  /** Parts whose earlier rows cannot be found in the table. */
  untraceable: Set<Part>;
}

export async function judgeVersions(
  attempt: Attempt,
  target: LoadTarget,
  groups: Group[],
  table: Table | undefined,
): Promise<Verdict> {
  const verdict: Verdict = { superseded: new Set(), replacedFiles: [], untraceable: new Set() };
  const parts = partsOf(groups).filter(({ origin }) => origin?.file);
  if (target.options.fileOrder) await judgeSnapshots(attempt, target, parts, verdict);
  else if (target.options.sourceFileColumn) await judgeCorrections(attempt, target, parts, table, verdict);
  return verdict;
}

/** The receipts say which version of each file the table holds. More rows of that version, from a replay, are added. */
async function judgeCorrections(
  attempt: Attempt,
  target: LoadTarget,
  parts: Part[],
  table: Table | undefined,
  verdict: Verdict,
): Promise<void> {
  const { documents, plan } = attempt.runtime;
  const byFile = new Map<string, Part[]>();
  for (const part of parts) {
    const { file, source } = part.origin!;
    const node = plan.laneByKey(source)?.node;
    // Beside a source that replaces, another may append.
    if (node?.role === "source" && node.source.onChange === "append") continue;
    byFile.set(file!.uri, [...(byFile.get(file!.uri) ?? []), part]);
  }
  const judge = async ([uri, own]: [string, Part[]]): Promise<string[]> => {
    const written = ((await readReceipts(documents, uri)) as WrittenReceipt[]).filter(
      ({ type, destination }) => type === "written" && destination === tableName(target.table),
    );
    const newest = [...written, ...own.map((part) => versionOf(part.origin!))].sort(compareVersions).at(-1)!;
    const earlier = written.filter((receipt) => receipt.rows > 0 && compareVersions(receipt, newest) < 0);
    const inTable = earlier.filter(({ destinationCreated }) => table && destinationCreated === table.creationTime);
    const isIn = written.some((receipt) => compareVersions(receipt, newest) === 0);
    for (const part of own) {
      if (compareVersions(versionOf(part.origin!), newest) < 0) verdict.superseded.add(part);
      else if (!isIn && inTable.some((receipt) => !receipt.recordsFile)) verdict.untraceable.add(part);
    }
    return table && earlier.length > 0 && !isIn ? [uri] : [];
  };
  verdict.replacedFiles = (await pMap(byFile, judge, { concurrency: PARALLEL_CALLS })).flat();
}

/** The file that a table or partition was last replaced by. */
interface Snapshot extends FileVersion {
  uri: string;
  updated: number;
}

const snapshotOf = (origin: Origin): Snapshot => ({
  ...versionOf(origin),
  uri: origin.file!.uri,
  updated: origin.file!.updated,
});
const snapshotId = ({ table }: LoadTarget): string => `snapshot~${digest(tableName(table))}`;

function newestSnapshot({ options }: LoadTarget, snapshots: Snapshot[]): Snapshot {
  const compare = (a: Snapshot, b: Snapshot): number => {
    if (a.uri === b.uri) return compareVersions(a, b);
    return (options.fileOrder === "updated" && a.updated - b.updated) || (a.uri < b.uri ? -1 : 1);
  };
  return snapshots.reduce((newest, each) => (compare(each, newest) >= 0 ? each : newest));
}

/** Only the newest file is loaded, with the others of its folder if they waited for a marker together. */
async function judgeSnapshots(
  { runtime, scope }: Attempt,
  target: LoadTarget,
  parts: Part[],
  verdict: Verdict,
): Promise<void> {
  const last =
    scope === LIVE ? (await readRecord<Snapshot>(runtime.documents, "runs", snapshotId(target))).value : undefined;
  const snapshots = parts.map((part) => snapshotOf(part.origin!));
  const winner = parts[snapshots.indexOf(newestSnapshot(target, [...(last ? [last] : []), ...snapshots]))] as
    Part | undefined;
  for (const part of parts) {
    const isInFolder = winner?.origin!.batch !== undefined && part.origin!.batch === winner.origin.batch;
    const isSame =
      winner?.origin!.file!.uri === part.origin!.file!.uri &&
      compareVersions(versionOf(part.origin!), versionOf(winner.origin)) === 0;
    if (!isSame && !isInFolder) verdict.superseded.add(part);
  }
}

/** Records, as a batch ends, which file the table now shows. */
export function snapshotWrites(scope: string, target: LoadTarget, groups: Group[]): Write[] {
  const loaded = partsOf(groups).filter(({ files, origin }) => files.length > 0 && origin?.file);
  if (scope !== LIVE || !target.options.fileOrder || loaded.length === 0) return [];
  return [
    recordWrite(
      "runs",
      snapshotId(target),
      newestSnapshot(
        target,
        loaded.map((part) => snapshotOf(part.origin!)),
      ),
    ),
  ];
}
