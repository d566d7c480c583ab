import { rowMapper } from "../../../bigquery/rows/row-mapping.ts";
import { lineReader, TO_JSON } from "../../../bigquery/rows/wire-rows.ts";
import { lazyPort } from "../../lazy.ts";
import type { WarehouseStreams } from "../../streams.ts";
import type { TableReference } from "../../warehouse.ts";
import type { Connection } from "../credentials.ts";
import type { StorageApis } from "./storage-apis.ts";

export interface InsertAllBody {
  rows: { insertId: string; json: Record<string, unknown> }[];
}

export interface InsertAllReply {
  insertErrors?: { index?: number; errors?: { reason?: string; message?: string }[] }[];
}

/**
 * `post` sends one `tabledata.insertAll` request, since the client's own `insert` also sends invalid rows again. The
 * Storage APIs' clients are loaded only when one of them is called.
 */
export function googleStreams(
  storage: Connection,
  post: (table: TableReference, body: InsertAllBody) => Promise<InsertAllReply>,
): WarehouseStreams & { close(): Promise<void> } {
  let opened: StorageApis | undefined;
  const apis = lazyPort(async () => (opened = await (await import("./storage-apis.ts")).storageApis(storage)));
  return {
    async insertAll(table, schema, rows) {
      const read = lineReader(schema.fields);
      const toJson = rowMapper(schema.fields, TO_JSON);
      const { insertErrors = [] } = await post(table, {
        rows: rows.map(({ insertId, row }) => ({ insertId, json: toJson(read(row)) })),
      });
      return insertErrors.map(({ index = 0, errors = [] }) => {
        const { reason = "backendError", message = "" } =
          errors.find((error) => error.reason !== "stopped") ?? errors[0] ?? {};
        return { index, reason, message };
      });
    },
    createWriteStream: apis.createWriteStream,
    appendRows: apis.appendRows,
    finalizeWriteStream: apis.finalizeWriteStream,
    commitWriteStream: apis.commitWriteStream,
    createReadSession: apis.createReadSession,
    readRows: apis.readRows,
    close: async () => opened?.close(),
  };
}
