import { WeirflowError } from "../../../core/base/errors.ts";
import { getOrCreate } from "../../../core/base/values.ts";
import { REFUSED_ROWS, streamDelivery } from "../../../core/bigquery/streaming/stream-items.ts";
import type { FailedRow } from "../../../core/bigquery/options.ts";
import { tableName } from "../../../core/bigquery/destinations/table-spec.ts";
import { NO_FIRING } from "../../../core/model/context.ts";
import { GLOBAL_WINDOW } from "../../../core/model/windows.ts";
import { LIVE } from "../../../core/plan/plan.ts";
import { type DeadLetter, deadLetterWork, describeDeadLetter } from "../../../core/runtime/bundle/dead-letters.ts";
import { letterDeliveries } from "../../../core/runtime/bundle/outside-letters.ts";
import type { Step, Turn } from "../../../core/runtime/protocol/actor.ts";
import { type Block, BlockWriter } from "../../../core/runtime/protocol/blocks.ts";
import { readRun } from "../../../core/runtime/protocol/run-records.ts";
import { readTallies } from "../../../core/runtime/protocol/tallies.ts";
import type { StoredElement, Task } from "../../../core/runtime/task.ts";
import type { NumberedRow, Part } from "./requests.ts";

export interface Refusal {
  row: NumberedRow;
  reason: string;
}

type Outputs = Pick<Step<unknown, unknown>, "deliveries" | "create" | "counts">;

/** Sends rows that BigQuery refused to `failedRows`, or sets them aside if nothing reads those. */
export async function reportRefused(turn: Turn<unknown>, refusals: Refusal[]): Promise<Outputs> {
  if (refusals.length === 0) return {};
  const writer = new BlockWriter(turn.attempt.staging);
  const store = async (records: unknown[]): Promise<Block> => {
    writer.addFrame(records);
    return (await writer.endBlock())!;
  };
  const reader = turn.lane.downstream.find(({ node }) => node.inputs.some(({ tag }) => tag === REFUSED_ROWS));
  const outputs = reader
    ? await toFailedRows(turn, reader.key, refusals, store)
    : await toDeadLetters(turn, refusals, store);
  await writer.close();
  return outputs;
}

type Store = (records: unknown[]) => Promise<Block>;

async function toFailedRows(
  { attempt }: Turn<unknown>,
  laneKey: string,
  refusals: Refusal[],
  store: Store,
): Promise<Outputs> {
  const at = { timestamp: attempt.runtime.clock.now(), window: GLOBAL_WINDOW, pane: NO_FIRING, line: 0 };
  const elements = refusals.map(({ row: { part, element, line }, reason }): StoredElement => {
    const file = part.origin?.file?.uri ?? null;
    const failed: FailedRow = {
      destination: tableName(part.target.table),
      row: element,
      reason,
      column: null,
      file,
      line: file ? line : null,
    };
    return { ...at, value: failed };
  });
  const task: Task = { type: "elements", block: await store(elements) };
  return { deliveries: [{ laneKey, items: [task] }], counts: { failedRows: refusals.length } };
}

/** A replay hands the rows to this actor again, as they were staged. */
async function toDeadLetters({ attempt, lane }: Turn<unknown>, refusals: Refusal[], store: Store): Promise<Outputs> {
  const { runtime, scope } = attempt;
  const letterOf = ({ row: { part, json, line }, reason }: Refusal): DeadLetter => {
    const file = part.origin?.file?.uri;
    return { step: lane.node.name, reason, file, line: file ? line : undefined, row: json.trimEnd(), rows: 1 };
  };
  if (scope !== LIVE) {
    const [{ value: run }, { deadLetters = 0 }] = await Promise.all([
      readRun(runtime.documents),
      readTallies(runtime.documents, scope),
    ]);
    if (deadLetters + refusals.length > (run?.maxBadRows ?? 0))
      throw new WeirflowError("failed", describeDeadLetter(letterOf(refusals[0])));
  }
  const byPart = new Map<Part, Refusal[]>();
  for (const refusal of refusals) getOrCreate(byPart, refusal.row.part, () => []).push(refusal);
  const create = [];
  for (const [{ target, origin }, refused] of byPart) {
    const block = await store(refused.map(({ row: { json, line } }) => ({ json, line })));
    const redeliver = [{ delivery: streamDelivery(lane.key, { target, block, rows: refused.length }), origin }];
    const letters = {
      laneKey: lane.key,
      count: refused.length,
      blocks: [await store(refused.map(letterOf))],
      redeliver,
    };
    create.push(...deadLetterWork(runtime, scope, letters, origin));
  }
  attempt.log("WARNING", "dead-letters", `BigQuery refused ${refusals.length} rows, which were set aside.`);
  const deliveries = await letterDeliveries(lane, refusals.map(letterOf), runtime.clock.now(), store);
  return { create, deliveries, counts: { deadLetters: refusals.length } };
}
