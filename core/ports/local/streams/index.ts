import type { Clock } from "../../index.ts";
import type { WarehouseStreams } from "../../streams.ts";
import type { JobContext } from "../warehouse/job-context.ts";
import { createReadSession, readSessionRows } from "./read-sessions.ts";
import { LocalWriteStreams } from "./write-streams.ts";

/** Runs `work` in one transaction, in turn with the warehouse's other calls. */
export type InTransaction = <T>(work: (context: JobContext) => Promise<T>) => Promise<T>;

export function localStreams(inTransaction: InTransaction, clock: Clock): WarehouseStreams {
  const writes = new LocalWriteStreams(clock);
  return {
    insertAll: (table, _schema, rows) => inTransaction((context) => writes.insertAll(context, table, rows)),
    createWriteStream: (table, type) => inTransaction((context) => writes.create(context, table, type)),
    appendRows: (request) => inTransaction((context) => writes.append(context, request)),
    finalizeWriteStream: (stream) => inTransaction((context) => writes.finalize(context, stream)),
    commitWriteStream: (stream) => inTransaction((context) => writes.commit(context, stream)),
    createReadSession: (request) => inTransaction((context) => createReadSession(context, request, clock.nonce())),
    readRows: (stream, offset) => inTransaction((context) => readSessionRows(context, stream, offset)),
  };
}
