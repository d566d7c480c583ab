import { WeirflowError } from "../../../core/base/errors.ts";
import { backoffMs, MINUTE_MS, SECOND_MS } from "../../../core/base/time.ts";
import { earliest } from "../../../core/base/values.ts";
import {
  STREAM_SINKS,
  type StreamItem,
  type StreamMethod,
  type StreamTarget,
} from "../../../core/bigquery/streaming/stream-items.ts";
import { schemaForBigQuery } from "../../../core/bigquery/schema/schema.ts";
import { baseTable, tableName } from "../../../core/bigquery/destinations/table-spec.ts";
import { receiptWrite } from "../../../core/io/files/receipts.ts";
import type { Write } from "../../../core/ports/documents.ts";
import { isServiceError, unless } from "../../../core/ports/service-error.ts";
import type { Actor, Step, Turn } from "../../../core/runtime/protocol/actor.ts";
import { fileName } from "../../../core/runtime/protocol/work.ts";
import type { Runtime } from "../../../core/runtime/runtime.ts";
import { type Refusal, reportRefused } from "./refused-rows.ts";
import { type Part, requestsOf } from "./requests.ts";
import { MAX_STREAM_IDLE_MS, type Sender, SENDERS, type WriteStream } from "./senders.ts";

interface Batch {
  /** Set when it is sealed. Insert IDs are made from it. */
  id?: string;
  parts: Part[];
  hold?: number;
  /** Where the next request starts, and which of its rows are written or refused already. */
  position: number;
  settled: number[];
  /** How many rows of each part were refused. */
  refused: Record<number, number>;
  waits: number;
}

interface Streaming {
  batch?: Batch;
  stream?: WriteStream;
}

type StreamStep = Step<Streaming, StreamItem>;

const INBOX_LIMIT = 1000;

/** The actor of a table that is streamed into: it seals a batch, and sends it request by request. */
function streamActor(sender: Sender): Actor<Streaming, StreamItem> {
  return {
    async step({ batch, stream } = {}, turn) {
      const step = batch?.id === undefined ? await seal(turn, batch, stream) : await send(turn, sender, batch, stream);
      const open = step.state?.batch;
      const uris = turn.lane.node.traits.bounded
        ? []
        : (open?.parts.flatMap(({ origin }) => origin?.file?.uri ?? []) ?? []);
      return { ...step, hold: open?.hold, outputHold: batch?.hold, names: uris.map(fileName) };
    },
  };
}

export const STREAM_ACTORS = Object.fromEntries(
  Object.entries(STREAM_SINKS).map(([method, kind]) => [kind, streamActor(SENDERS[method as StreamMethod])]),
);

/** A bounded batch takes the whole inbox, so that it can be committed at once. */
async function seal(
  turn: Turn<StreamItem>,
  begun: Batch | undefined,
  stream: WriteStream | undefined,
): Promise<StreamStep> {
  const taken = await turn.inbox(INBOX_LIMIT);
  const parts = [
    ...(begun?.parts ?? []),
    ...taken.flatMap(({ data, envelope }) => data.map((item) => ({ ...item, origin: envelope.origin }))),
  ];
  if (parts.length === 0) return { state: stream && { stream } };
  const isComplete = taken.length < INBOX_LIMIT || !turn.lane.node.traits.bounded;
  const { clock } = turn.attempt.runtime;
  const id = isComplete ? clock.nonce() : undefined;
  // A stream may be let go only here, where nothing of this batch can have been appended to it.
  if (stream && clock.now() - stream.usedAt > MAX_STREAM_IDLE_MS) stream = undefined;
  const hold = earliest(taken.map(({ fields }) => fields.hold));
  return {
    state: { batch: { id, parts, hold, position: 0, settled: [], refused: {}, waits: 0 }, stream },
    taken,
    next: "now",
  };
}

async function send(
  turn: Turn<StreamItem>,
  sender: Sender,
  sealed: Batch,
  stored: WriteStream | undefined,
): Promise<StreamStep> {
  const { attempt } = turn;
  const { runtime } = attempt;
  const batch = structuredClone(sealed);
  const stream = stored && { ...stored };
  const { target } = batch.parts[0];
  const total = batch.parts.reduce((rows, part) => rows + part.rows, 0);
  if (batch.position === 0) await ensureTable(runtime, target);
  if (total === 0) return finish(turn, batch, stream);

  let requests = 0;
  for await (const request of requestsOf(runtime.objects, batch.parts, batch.position, sender.limits)) {
    if (sender.needsStream && batch.position === 0) {
      // One append is atomic by itself, so most batches share one stream. A larger one gets its own, and a commit.
      const type = request.rows.length === total && !turn.lane.node.traits.bounded ? "COMMITTED" : "PENDING";
      if (stream?.type !== type) {
        const name = await runtime.warehouse.createWriteStream(target.table, type);
        return { state: { batch, stream: { name, type, offset: 0, usedAt: runtime.clock.now() } }, next: "now" };
      }
    }
    const settled = new Set(batch.settled);
    const rows = request.rows.filter(({ position }) => !settled.has(position));
    let outcome;
    try {
      outcome =
        rows.length === 0
          ? { refused: [], unsent: [] }
          : await sender.send(runtime, request.target, rows, { batchId: batch.id!, stream });
    } catch (error) {
      // A stream goes with its table, and so do any rows that it had shown.
      if (!stream || batch.position > 0 || !isServiceError(error, "not-found")) throw error;
      return { state: { batch: { ...batch, waits: batch.waits + 1 } }, next: pause(runtime, batch.waits + 1) };
    }
    if (outcome.refused.length > 0 || outcome.unsent.length > 0) {
      // What is left of this request is stored before it is sent, so that its offset means the same to every attempt.
      const unsent = new Set(outcome.unsent);
      batch.settled = batch.settled.concat(rows.flatMap(({ position }, i) => (unsent.has(i) ? [] : position)));
      batch.waits = outcome.backsOff ? batch.waits + 1 : 0;
      const refusals = outcome.refused.map(({ index, reason, message }): Refusal => ({
        row: rows[index],
        reason: `BigQuery refused the row (${reason}): ${message}`,
      }));
      for (const { row } of refusals) {
        const part = batch.parts.indexOf(row.part);
        batch.refused[part] = (batch.refused[part] ?? 0) + 1;
      }
      return {
        ...(await reportRefused(turn, refusals)),
        state: { batch, stream },
        next: outcome.backsOff ? pause(runtime, batch.waits) : "now",
      };
    }
    if (stream) stream.offset += rows.length;
    Object.assign(batch, { position: batch.position + request.rows.length, settled: [], waits: 0 });
    if (++requests === sender.requestsPerStep || attempt.timeIsShort())
      return { state: { batch, stream }, next: "now" };
  }
  // A finalized stream refuses appends, so the head must know that they are done before it is finalized.
  if (requests > 0 && stream?.type === "PENDING") return { state: { batch, stream }, next: "now" };
  return finish(turn, batch, stream);
}

function pause({ clock }: Runtime, waits: number): StreamStep["next"] {
  return { sleepUntil: clock.now() + backoffMs(waits, SECOND_MS, 10 * MINUTE_MS) };
}

async function ensureTable({ warehouse }: Runtime, { table, schema, create }: StreamTarget): Promise<void> {
  const tableReference = baseTable(table);
  if (await warehouse.getTable(tableReference)) return;
  if (!create)
    throw new WeirflowError(
      "failed",
      `The table ${tableName(tableReference)} does not exist, and createDisposition is CREATE_NEVER.`,
    );
  await unless("conflict", warehouse.insertTable({ ...create, tableReference, schema: schemaForBigQuery(schema) }));
}

async function finish(
  { attempt: { runtime }, lane }: Turn<StreamItem>,
  batch: Batch,
  stream: WriteStream | undefined,
): Promise<StreamStep> {
  const { warehouse, clock, settings } = runtime;
  if (stream?.type === "PENDING") {
    const rows = await warehouse.finalizeWriteStream(stream.name);
    if (rows !== stream.offset)
      throw new WeirflowError("failed", `${stream.name} holds ${rows} rows, and ${stream.offset} were appended.`);
    await warehouse.commitWriteStream(stream.name);
  }
  const written = batch.parts.map((part, i) => ({ ...part, rows: part.rows - (batch.refused[i] ?? 0) }));
  // Files of a bounded run are in no ledger, and could be too many for one commit.
  const writes = (lane.node.traits.bounded ? [] : written).flatMap(({ origin, target, rows }, i): Write[] => {
    if (!origin?.file) return [];
    const { uri, generation, checksum } = origin.file;
    const destination = tableName(target.table);
    return [
      receiptWrite(
        {
          type: "written",
          uri,
          generation,
          checksum,
          at: clock.now(),
          destination,
          rows,
          jobIds: [],
        },
        `${batch.id}-${i}`,
      ),
    ];
  });
  const counts = { rowsWritten: written.reduce((rows, part) => rows + part.rows, 0) };
  const kept = stream?.type === "COMMITTED" ? { ...stream, usedAt: clock.now() } : undefined;
  const { triggeringFrequencyMs } = batch.parts[0].target;
  if (settings.paced && triggeringFrequencyMs)
    return { state: { stream: kept }, writes, counts, next: { sleepUntil: clock.now() + triggeringFrequencyMs } };
  return { state: lane.node.traits.bounded || !kept ? undefined : { stream: kept }, writes, counts };
}
