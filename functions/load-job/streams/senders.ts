import { DAY_MS } from "../../../core/base/time.ts";
import type { StreamMethod, StreamTarget } from "../../../core/bigquery/streaming/stream-items.ts";
import { isServiceError, ServiceError, unless } from "../../../core/ports/service-error.ts";
import { defaultStream, type RowError } from "../../../core/ports/streams.ts";
import type { Runtime } from "../../../core/runtime/runtime.ts";
import type { NumberedRow, RequestLimits } from "./requests.ts";

/** A write stream, stored before anything is appended to it. */
export interface WriteStream {
  name: string;
  type: "COMMITTED" | "PENDING";
  /** How many rows it holds, as far as the head knows. */
  offset: number;
  usedAt: number;
}

/** What became of a request's rows, by their place in it. Any that is in neither list is written. */
export interface Outcome {
  refused: RowError[];
  /** To be sent again. */
  unsent: number[];
  /** Whether to wait first. */
  backsOff?: boolean;
}

/** One way to send rows. */
export interface Sender {
  limits: RequestLimits;
  /** Bounds what a crash makes the at-least-once methods send twice. */
  requestsPerStep: number;
  needsStream: boolean;
  send(
    runtime: Runtime,
    target: StreamTarget,
    rows: NumberedRow[],
    place: { batchId: string; stream?: WriteStream },
  ): Promise<Outcome>;
}

/** BigQuery drops a stream that has been idle for some days. */
export const MAX_STREAM_IDLE_MS = DAY_MS;

/** Half of BigQuery's 10 MB, since text inside a JSON column is escaped once more. */
const MAX_REQUEST_BYTES = 4_500_000;
/** As in Beam, every other reason is taken to pass. */
const LASTING_REASONS = ["invalid", "invalidQuery", "notImplemented"];

/** What Google advises for one `insertAll`. Ten such calls go at once. */
const ROWS_PER_INSERT = 500;

const inserts: Sender = {
  limits: { rows: 10 * ROWS_PER_INSERT, bytes: MAX_REQUEST_BYTES },
  requestsPerStep: 4,
  needsStream: false,
  async send({ warehouse }, target, rows, { batchId }) {
    const { table, schema, insertRetryStrategy: strategy } = target;
    const insert = async (start: number): Promise<RowError[]> => {
      const some = rows
        .slice(start, start + ROWS_PER_INSERT)
        .map(({ position, json }) => ({ insertId: `${batchId}-${position}`, row: json }));
      // A new table takes some minutes to be seen by inserts.
      const errors =
        (await unless("not-found", warehouse.insertAll(table, schema, some))) ??
        some.map((_, index) => ({ index, reason: "stopped", message: "" }));
      return errors.map((error) => ({ ...error, index: start + error.index }));
    };
    const starts = Array.from({ length: Math.ceil(rows.length / ROWS_PER_INSERT) }, (_, i) => i * ROWS_PER_INSERT);
    const calls = starts.map(insert);
    // No call may outlive its attempt.
    await Promise.allSettled(calls);
    const errors = (await Promise.all(calls)).flat();
    const isRetried = ({ reason }: RowError): boolean =>
      reason === "stopped" ||
      strategy === "RETRY_ALWAYS" ||
      (strategy !== "RETRY_NEVER" && !LASTING_REASONS.includes(reason));
    const refused = errors.filter((error) => !isRetried(error));
    return { refused, unsent: errors.filter(isRetried).map(({ index }) => index), backsOff: refused.length === 0 };
  },
};

const appends = (needsStream: boolean): Sender => ({
  limits: { rows: 20_000, bytes: MAX_REQUEST_BYTES },
  requestsPerStep: 20,
  needsStream,
  async send({ warehouse }, target, rows, { stream }) {
    const request = {
      stream: stream?.name ?? defaultStream(target.table),
      offset: stream?.offset,
      schema: target.schema,
      rows: rows.map(({ json }) => json),
    };
    // "Already exists" means that an earlier attempt appended these very rows.
    const refused = (await unless("conflict", warehouse.appendRows(request)).catch(waitForNewTable(stream))) ?? [];
    const isRefused = new Set(refused.map(({ index }) => index));
    return { refused, unsent: refused.length === 0 ? [] : rows.flatMap((_, i) => (isRefused.has(i) ? [] : i)) };
  },
});

/** The default stream of a new table is not found at first, and the table is known to exist. */
function waitForNewTable(stream: WriteStream | undefined): (error: unknown) => never {
  return (error) => {
    throw !stream && isServiceError(error, "not-found")
      ? new ServiceError("transient", error.message, { cause: error })
      : error;
  };
}

export const SENDERS: Record<StreamMethod, Sender> = {
  STREAMING_INSERTS: inserts,
  STORAGE_WRITE_API: appends(true),
  STORAGE_API_AT_LEAST_ONCE: appends(false),
};
