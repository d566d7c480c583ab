import { digest } from "../../../core/base/hash.ts";
import { getOrCreate } from "../../../core/base/values.ts";
import { deliveryOf, type LoadItem, type Retry } from "../../../core/bigquery/file-loads/load-items.ts";
import { baseTable, tableName } from "../../../core/bigquery/destinations/table-spec.ts";
import { receiptWrite } from "../../../core/io/files/receipts.ts";
import { NO_FIRING } from "../../../core/model/context.ts";
import { GLOBAL_WINDOW } from "../../../core/model/windows.ts";
import { LIVE } from "../../../core/plan/plan.ts";
import type { Write } from "../../../core/ports/documents.ts";
import { type DeadLetter, deadLettersName, deadLetterWork } from "../../../core/runtime/bundle/dead-letters.ts";
import { letterDeliveries } from "../../../core/runtime/bundle/outside-letters.ts";
import type { Step, Turn } from "../../../core/runtime/protocol/actor.ts";
import { inlineBlock } from "../../../core/runtime/protocol/blocks.ts";
import type { Delivery } from "../../../core/runtime/protocol/delivery.ts";
import { readRun } from "../../../core/runtime/protocol/run-records.ts";
import { fileName, findWork } from "../../../core/runtime/protocol/work.ts";
import type { StoredElement, Task } from "../../../core/runtime/task.ts";
import { type Batch, type Failure, filesOf, partsOf, rowsIn, WRITE_JOB } from "./batch.ts";
import { MAX_LIVE_PARTS } from "./seal.ts";
import { deleteTempTables } from "./temp-tables.ts";
import { snapshotWrites, type WrittenReceipt } from "./versions.ts";

/** Keeps a commit within Firestore's 10 MiB. */
const RECEIPTS_PER_COMMIT = 5000;
const MAX_OVERTAKEN = 1000;

/** `batch` is set if another commit is needed. Otherwise the head lets go of the staged files, which deletes them. */
export type Finished = { batch?: Batch } & Pick<Step<unknown, unknown>, "writes" | "create" | "deliveries" | "counts">;

/** Cleans up after a batch whose jobs are all over, and says what became of it. */
export async function finishBatch(turn: Turn<unknown>, batch: Batch, hold: number | undefined): Promise<Finished> {
  const { runtime, scope } = turn.attempt;
  const { failure, receipts: from } = batch.end!;
  if (from === 0) await deleteTempTables(runtime, batch);
  const isNewlyWritten = batch.isWritten && !batch.retry?.isWritten;
  const receipts = isNewlyWritten ? await receiptsOf(turn, batch) : [];
  const until = from + RECEIPTS_PER_COMMIT;
  const writes = receipts.slice(from, until).map((receipt, i) => receiptWrite(receipt, `${batch.id}-${from + i}`));
  if (until < receipts.length) return { batch: { ...batch, end: { failure, receipts: until } }, writes };

  const jobs = Object.entries(batch.succeeded);
  const jobsOf = (route: string, temporary: string): unknown[] =>
    jobs
      .filter(([name]) => (name === WRITE_JOB ? batch.route === route : name.startsWith(temporary)))
      .map(([, job]) => job);
  const [loadJobs, copyJobs] = [jobsOf("load", "load"), jobsOf("copy", "gather")];
  const files = filesOf(batch.groups).map(({ staged: uri, sizeBytes, rows }) => ({ uri, sizeBytes, rows }));
  const parked = failure && (await park(turn, batch, failure));
  return {
    writes: [
      ...writes,
      ...(isNewlyWritten ? snapshotWrites(scope, batch.target, batch.groups) : []),
      ...(isNewlyWritten ? await dropOvertaken(turn, batch) : []),
      ...(parked?.writes ?? []),
    ],
    create: parked?.create,
    deliveries: [
      ...(isNewlyWritten ? outputs(turn, batch, { files, loadJobs, copyJobs }, hold) : []),
      ...(parked?.deliveries ?? []),
    ],
    counts: {
      loadJobs: loadJobs.length,
      copyJobs: copyJobs.length,
      rowsWritten: isNewlyWritten ? rowsIn(filesOf(batch.groups)) : 0,
      ...parked?.counts,
    },
  };
}

async function receiptsOf({ attempt }: Turn<unknown>, batch: Batch): Promise<WrittenReceipt[]> {
  const { warehouse, clock } = attempt.runtime;
  const parts = partsOf(batch.groups).filter(({ origin }) => origin?.file);
  if (parts.length === 0) return [];
  const { table, options } = batch.target;
  const common = {
    type: "written",
    at: clock.now(),
    destination: tableName(table),
    destinationCreated: (await warehouse.getTable(baseTable(table)))?.creationTime,
    jobIds: batch.succeeded[WRITE_JOB] ? [batch.succeeded[WRITE_JOB].jobId] : [],
    recordsFile: options.sourceFileColumn === undefined ? undefined : true,
  } as const;
  const receipts = new Map<string, WrittenReceipt>();
  for (const { origin, files } of parts) {
    const { file, revision } = origin!;
    const { uri, generation, checksum } = file!;
    const create = (): WrittenReceipt => ({
      ...common,
      jobIds: [...common.jobIds],
      uri,
      generation,
      checksum,
      revision,
      rows: 0,
    });
    getOrCreate(receipts, `${generation} ${revision} ${uri}`, create).rows += rowsIn(files);
  }
  return [...receipts.values()];
}

/** Hands each output's elements, paired with the destination, to the stage that reads it, if one does. */
function outputs(turn: Turn<unknown>, batch: Batch, elements: Record<string, unknown[]>, hold = -Infinity): Delivery[] {
  const { lane, attempt } = turn;
  const timestamp = Math.max(attempt.runtime.clock.now(), hold);
  const at = { timestamp, window: GLOBAL_WINDOW, pane: NO_FIRING, line: 0 };
  const deliveries: Delivery[] = [];
  for (const { key: laneKey, node: reader } of lane.downstream) {
    const values = reader.inputs.flatMap(({ node, tag }) => (node === lane.node ? (elements[tag] ?? []) : []));
    const stored = values.map((value): StoredElement => ({ ...at, value: [tableName(batch.target.table), value] }));
    if (stored.length > 0)
      deliveries.push({ laneKey, items: [{ type: "elements", block: inlineBlock(stored) } satisfies Task] });
  }
  return deliveries;
}

/** Marks the dead letter of a bounded run's batch that was to replace its table, which no replay takes. */
function truncationNames(scope: string, { target }: Batch): string[] {
  const truncates = scope !== LIVE && target.options.writeDisposition.startsWith("WRITE_TRUNCATE");
  return truncates ? [`truncates-${digest(tableName(target.table))}`] : [];
}

/** Such letters are out of date once a later run has replaced the table. The sweep deletes what they staged. */
async function dropOvertaken({ attempt: { runtime, scope } }: Turn<unknown>, batch: Batch): Promise<Write[]> {
  const names = truncationNames(scope, batch);
  const overtaken = names.length === 0 ? [] : await findWork(runtime, names, MAX_OVERTAKEN);
  return overtaken.map(({ id }) => ({ op: "delete", collection: "work", id }));
}

/** Sets a batch aside as a dead letter, which keeps its staged files until it is replayed. */
async function park({ attempt, lane }: Turn<unknown>, batch: Batch, failure: Failure): Promise<Finished> {
  const { runtime, scope } = attempt;
  const { isWritten, target } = batch;
  const destination = tableName(target.table);
  const reason = isWritten
    ? `The rows are in ${destination}, but afterLoad failed. ${failure.reason}`
    : `The rows could not be loaded into ${destination}. ${failure.reason}`;
  const retry: Retry = { batchId: batch.id, jobId: failure.unsettledJobId, isWritten };
  const redeliver = batch.groups.flatMap((group) =>
    group.parts.map(({ files, partitions, origin }) => {
      const item: LoadItem = { target: { ...group.target, options: target.options }, files, partitions, retry };
      return { delivery: deliveryOf(lane.key, item), origin };
    }),
  );

  const rowsByFile = new Map<string | undefined, number>();
  for (const { origin, files } of partsOf(batch.groups))
    rowsByFile.set(origin?.file?.uri, (rowsByFile.get(origin?.file?.uri) ?? 0) + rowsIn(files));
  const step = lane.node.name;
  const covering = [...rowsByFile]
    .filter(([, rows]) => rows > 0)
    .map(([file, rows]): DeadLetter => ({ step, reason, file, rows }));
  const letters = isWritten || covering.length === 0 ? [{ step, reason, rows: 0 }] : covering;
  const count = letters.reduce((rows, letter) => rows + letter.rows, 0);
  const [work] = deadLetterWork(runtime, scope, {
    laneKey: lane.key,
    count,
    blocks: [inlineBlock(letters)],
    redeliver,
  });
  const uris = letters.flatMap(({ file }: DeadLetter) => file ?? []).slice(0, MAX_LIVE_PARTS);
  work.fields.names = [...uris.map(fileName), ...uris.map(deadLettersName), ...truncationNames(scope, batch)];

  // The run goes on, so that every other table is either written or reported, and then ends as failed.
  const run = scope === LIVE ? undefined : await readRun(runtime.documents);
  const writes: Write[] =
    run?.value?.id === scope && run.value.error === undefined ? [run.replace({ ...run.value, error: reason })] : [];
  // BigQuery's own message may quote a row, so it stays out of the log.
  attempt.log(
    "ERROR",
    "dead-letters",
    `A batch for ${destination} was set aside. \`weirflow dead-letters\` has the reason.`,
  );
  const deliveries = await letterDeliveries(lane, letters, runtime.clock.now(), inlineBlock);
  return { create: [work], writes, deliveries, counts: { deadLetters: Math.max(count, 1) } };
}
