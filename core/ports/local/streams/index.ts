import type { Clock } from "../../index.ts";
import type { WarehouseStreams } from "../../streams.ts";
import type { InTransaction } from "../warehouse/job-context.ts";
import { LocalInserts } from "./inserts.ts";
import { createReadSession, readSessionRows } from "./read-sessions.ts";
import { LocalWriteStreams } from "./write-streams.ts";

export function localStreams(inTransaction: InTransaction, clock: Clock): WarehouseStreams {
  const inserts = new LocalInserts(inTransaction);
  const writes = new LocalWriteStreams(clock);
  return {
    insertAll: (table, _schema, rows) => inserts.insertAll(table, rows),
    createWriteStream: (table, type) => inTransaction((context) => writes.create(context, table, type)),
    appendRows: (request) => inTransaction((context) => writes.append(context, request)),
    finalizeWriteStream: (stream) => inTransaction((context) => writes.finalize(context, stream)),
    commitWriteStream: (stream) => inTransaction((context) => writes.commit(context, stream)),
    createReadSession: (request) => inTransaction((context) => createReadSession(context, request, clock.nonce())),
    readRows: (stream, offset) => inTransaction((context) => readSessionRows(context, stream, offset)),
  };
}
