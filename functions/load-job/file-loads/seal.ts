import { digest } from "../../../core/base/hash.ts";
import type { FileLoadsSink } from "../../../core/bigquery/file-loads/sink.ts";
import { MAX_PARTITIONS_PER_JOB } from "../../../core/bigquery/destinations/layout.ts";
import { type LoadTarget } from "../../../core/bigquery/file-loads/load-items.ts";
import { commonFields, schemaChange } from "../../../core/bigquery/schema/schema-changes.ts";
import { baseTable, decoratorOf, tableName } from "../../../core/bigquery/destinations/table-spec.ts";
import type { SinkNode } from "../../../core/plan/graph.ts";
import { LIVE } from "../../../core/plan/plan.ts";
import { type Table } from "../../../core/ports/warehouse.ts";
import type { Turn } from "../../../core/runtime/protocol/actor.ts";
import { readRun } from "../../../core/runtime/protocol/run-records.ts";
import { abandoned, type Batch, filesOf, type Group, onlyParts, type Part, partsOf, rowsIn } from "./batch.ts";
import { columnsOf, planBatch, storedFields } from "./plan-batch.ts";
import { judgeVersions } from "./versions.ts";

/** Keeps the names that a head carries within Firestore's limits. A bounded run's batch has no limit. */
export const MAX_LIVE_PARTS = 5000;

const UNTRACEABLE =
  "An earlier version of the file was loaded without its name, so its rows cannot be found to be replaced. " +
  "Delete them from the table, and then replay.";

export interface Sealed {
  batch: Batch;
  waiting: Group[];
  rowsSuperseded: number;
}

/** The group that the next batch starts from. A parked batch and a whole table go before what could be undone by them. */
export function nextGroup(waiting: Group[], isBounded: boolean): Group {
  if (!isBounded) return waiting[0];
  return (
    waiting.find((group) => group.retry) ??
    waiting.find(({ target }) => decoratorOf(target.table) === undefined) ??
    waiting[0]
  );
}

/** The groups that go in together, and the target that holds the rows of them all. */
function pickGroups(
  waiting: Group[],
  first: Group,
  isBounded: boolean,
  table: Table | undefined,
): { groups: Group[]; target: LoadTarget } {
  const fits = (target: LoadTarget): boolean =>
    !schemaChange(columnsOf(table), storedFields(target), target.options).problem;
  const family = (target: LoadTarget): string => digest(JSON.stringify([target.table, target.options, fits(target)]));
  const joins = ({ target, retry }: Group): boolean => {
    if (retry ?? first.retry) return retry?.batchId === first.retry?.batchId;
    if (isBounded) return tableName(target.table) === tableName(first.target.table);
    return target.options.grownFrom !== undefined && family(target) === family(first.target);
  };
  const candidates = waiting.filter((group) => group === first || joins(group));
  // A bounded run's first item has no rows, and may know less of the table than those that do.
  let { target } = candidates.find((group) => filesOf([group]).length > 0) ?? first;
  const groups = candidates.filter((group) => {
    if (filesOf([group]).length === 0) return true;
    const fields = commonFields(target.schema!.fields, group.target.schema!.fields);
    if (fields) target = { ...target, schema: { fields } };
    return fields !== undefined || isBounded || group.retry !== undefined;
  });
  return { groups, target };
}

/** The oldest parts that one job can take, and all that must go in with them. */
function pickLiveParts(groups: Group[]): Set<Part> {
  const picked = new Set<Part>();
  const partitions = new Set<string>();
  for (const part of partsOf(groups)) {
    for (const id of part.partitions ?? []) partitions.add(id);
    if (picked.size > 0 && (picked.size >= MAX_LIVE_PARTS || partitions.size > MAX_PARTITIONS_PER_JOB)) break;
    picked.add(part);
  }
  const folders = new Set([...picked].map(({ origin }) => origin?.batch));
  for (const part of partsOf(groups))
    if (part.origin?.batch !== undefined && folders.has(part.origin.batch)) picked.add(part);
  return picked;
}

/** A replay adds to what is there. A parked batch keeps its disposition, and takes what the user may have mended. */
async function targetNow({ attempt, lane }: Turn<unknown>, target: LoadTarget, isRetry: boolean): Promise<LoadTarget> {
  if (isRetry) {
    const node = lane.node as SinkNode;
    const { createDisposition, schemaUpdateOptions, afterLoad } = (node.sink as FileLoadsSink).optionsAt(node);
    return { ...target, options: { ...target.options, createDisposition, schemaUpdateOptions, afterLoad } };
  }
  const isReplay = attempt.scope !== LIVE && (await readRun(attempt.runtime.documents)).value?.isReplay;
  return isReplay
    ? { ...target, options: { ...target.options, writeDisposition: "WRITE_APPEND", fileOrder: undefined } }
    : target;
}

/** Decides all about the next batch. Nothing here changes anything outside, so it can be decided anew until it is stored. */
export async function seal(turn: Turn<unknown>, waiting: Group[]): Promise<Sealed> {
  const { attempt } = turn;
  const { warehouse, clock } = attempt.runtime;
  const isBounded = turn.lane.node.traits.bounded;
  const first = nextGroup(waiting, isBounded);
  const { retry } = first;
  const reference = baseTable(first.target.table);
  const { projectId, datasetId } = reference;
  const table = await warehouse.getTable(reference);
  const location = table?.location ?? (await warehouse.getDataset({ projectId, datasetId }))?.location;

  const picked = pickGroups(waiting, first, isBounded, table);
  const target = await targetNow(turn, picked.target, retry !== undefined);
  let parts = isBounded || retry ? new Set(partsOf(picked.groups)) : pickLiveParts(picked.groups);
  const verdict = await judgeVersions(
    attempt,
    target,
    retry?.isWritten ? [] : onlyParts(picked.groups, (part) => parts.has(part)),
    table,
  );
  const isUntraceable = verdict.untraceable.size > 0 && !retry;
  if (isUntraceable) parts = verdict.untraceable;
  const superseded = [...verdict.superseded].filter((part) => parts.has(part));
  const groups = onlyParts(picked.groups, (part) => parts.has(part)).map((group) => ({
    ...group,
    parts: group.parts.map((part) => (verdict.superseded.has(part) ? { origin: part.origin, files: [] } : part)),
  }));

  const { batch, problem } = await planBatch(
    turn,
    { id: `${clock.nonce()}${clock.nonce()}`, groups, target, retry, location, replacedFiles: verdict.replacedFiles },
    table,
  );
  const reason =
    location === undefined && (batch.route !== "none" || batch.needsPreparing)
      ? `The dataset ${projectId}:${datasetId} does not exist. Create it.`
      : isUntraceable
        ? UNTRACEABLE
        : problem;
  return {
    batch: reason === undefined ? batch : abandoned(batch, reason),
    waiting: onlyParts(waiting, (part) => !parts.has(part)),
    rowsSuperseded: rowsIn(superseded.flatMap((part) => part.files)),
  };
}
