import { createRequire } from "node:module";
import { promisify } from "node:util";
import type { protos } from "@google-cloud/bigquery-storage";
import grpc from "@grpc/grpc-js";
import { fromJSON } from "@grpc/proto-loader";
import { messageOf } from "../../../base/errors.ts";
import { rowMapper } from "../../../bigquery/rows/row-mapping.ts";
import { FROM_PROTO, lineWriter } from "../../../bigquery/rows/wire-rows.ts";
import { findField } from "../../../bigquery/schema/schema.ts";
import { type FieldTree, messageType } from "../../google/bigquery/proto-rows.ts";
import { ServiceError } from "../../service-error.ts";
import { tableOfPath } from "../../streams.ts";
import { type TableField, type Warehouse, warehouseError } from "../../warehouse.ts";
import type { LoopbackServer } from "./loopback.ts";

type AppendRequest = protos.google.cloud.bigquery.storage.v1.IAppendRowsRequest;
type Fields = Record<string, never>;

const PACKAGE = "google.cloud.bigquery.storage.v1";
const MAX_REQUEST_BYTES = 20_000_000;
const PENDING = 2;
const STREAM_ERRORS: Record<string, number> = { notFound: 3, INVALID_STREAM_TYPE: 4, INVALID_STREAM_STATE: 5 };
const { status } = grpc;
const CODES = {
  "not-found": status.NOT_FOUND,
  conflict: status.ALREADY_EXISTS,
  transient: status.UNAVAILABLE,
  rejected: status.INVALID_ARGUMENT,
};

function statusOf(error: unknown): { code: number; message: string; details: string } {
  const message = messageOf(error);
  if (!(error instanceof ServiceError)) return { code: status.INTERNAL, message, details: message };
  return { code: status[error.reason as keyof typeof status] ?? CODES[error.kind], message, details: message };
}

function unary(answer: (request: Fields) => Promise<object>): grpc.handleUnaryCall<Fields, object> {
  return ({ request }, reply) =>
    void answer(request).then(
      (value) => reply(null, value),
      (error: unknown) => reply(statusOf(error)),
    );
}

/** The Storage Write and Read APIs over gRPC, so that Google's own clients can be run against a warehouse. */
export async function serveBigQueryStorage(warehouse: Warehouse): Promise<LoopbackServer> {
  const json = createRequire(import.meta.url)("@google-cloud/bigquery-storage/build/protos/protos.json") as object;
  const services = fromJSON(json, { longs: Number }) as Record<string, grpc.ServiceDefinition>;
  const server = new grpc.Server({ "grpc.max_receive_message_length": MAX_REQUEST_BYTES });

  server.addService(services[`${PACKAGE}.BigQueryWrite`], {
    createWriteStream: unary(async ({ parent, writeStream }) => ({
      name: await warehouse.createWriteStream(
        tableOfPath(parent),
        (writeStream as Fields).type === PENDING ? "PENDING" : "COMMITTED",
      ),
    })),
    finalizeWriteStream: unary(async ({ name }) => ({ rowCount: await warehouse.finalizeWriteStream(name) })),
    batchCommitWriteStreams: unary(async ({ writeStreams }) => {
      const [entity, ...others] = writeStreams as string[];
      if (others.length > 0)
        throw new ServiceError("rejected", "One stream is committed at a time here.", { reason: "UNIMPLEMENTED" });
      try {
        await warehouse.commitWriteStream(entity);
        return { commitTime: {} };
      } catch (error) {
        const code = STREAM_ERRORS[(error as ServiceError).reason ?? ""];
        if (code === undefined) throw error;
        return { streamErrors: [{ code, entity, errorMessage: messageOf(error) }] };
      }
    }),
    appendRows(call: grpc.ServerDuplexStream<AppendRequest, object>) {
      let replies = Promise.resolve();
      const inOrder = (reply: () => unknown): void => void (replies = replies.then(async () => void (await reply())));
      call.on("data", (request: AppendRequest) =>
        inOrder(async () =>
          call.write(
            await append(warehouse, request).catch((error: unknown) => ({
              error: { ...statusOf(error), details: [] },
            })),
          ),
        ),
      );
      call.on("end", () => inOrder(() => call.end()));
    },
  });

  server.addService(services[`${PACKAGE}.BigQueryRead`], {
    createReadSession: unary(async ({ parent, readSession, maxStreamCount }) => {
      const { table, readOptions } = readSession as Fields;
      const billingProjectId = (parent as string).split("/")[1];
      const session = await warehouse.createReadSession({
        ...(readOptions as object),
        table: tableOfPath(table),
        billingProjectId,
        maxStreams: maxStreamCount ?? 1000,
      });
      return { avroSchema: { schema: session.avroSchema }, streams: session.streams.map((name) => ({ name })) };
    }),
    readRows(call: grpc.ServerWritableStream<{ readStream: string; offset?: number }, object>) {
      const send = async (offset: number): Promise<void> => {
        for (
          let blocks;
          !call.cancelled && (blocks = await warehouse.readRows(call.request.readStream, offset)).length > 0;
        ) {
          for (const { bytes, rowCount } of blocks) {
            await new Promise((resolve) =>
              call.write({ avroRows: { serializedBinaryRows: bytes }, rowCount }, resolve),
            );
            offset += rowCount;
          }
        }
        call.end();
      };
      send(call.request.offset ?? 0).catch((error: unknown) => call.emit("error", statusOf(error)));
    },
  });

  const port = await promisify(server.bindAsync.bind(server))("127.0.0.1:0", grpc.ServerCredentials.createInsecure());
  return { url: `http://127.0.0.1:${port}`, close: async () => server.forceShutdown() };
}

async function append(warehouse: Warehouse, { writeStream, offset, protoRows }: AppendRequest): Promise<object> {
  const table = await warehouse.getTable(tableOfPath(writeStream!));
  if (!table?.schema) throw warehouseError("notFound", `Not found: stream ${writeStream}`);
  const { type, tree } = messageType(protoRows!.writerSchema!.protoDescriptor!);
  const fields = columnsOf(tree, table.schema.fields);
  const typed = rowMapper(fields, FROM_PROTO, {
    from: (_, path) => path.reduce((node, i) => node.children[i], tree).name,
  });
  const toLine = lineWriter(fields);
  const rows = protoRows!.rows!.serializedRows!.map((bytes) =>
    toLine(typed(type.toObject(type.decode(bytes), { longs: String }))),
  );
  const request = {
    stream: writeStream!,
    offset: offset ? Number(offset.value ?? 0) : undefined,
    schema: { fields },
    rows,
  };
  const rowErrors = await warehouse.appendRows(request);
  return rowErrors.length > 0
    ? { error: { code: status.INVALID_ARGUMENT, message: "Some rows are invalid." }, rowErrors }
    : { appendResult: { offset } };
}

/** The table's columns, in the order of the message's fields. */
function columnsOf(message: FieldTree, columns: TableField[]): TableField[] {
  return message.children.map((child) => {
    const column = findField(columns, child.column);
    if (!column)
      throw warehouseError(
        "invalid",
        `Input schema has more fields than BigQuery schema, extra fields: '${child.column}'`,
      );
    return { ...column, fields: column.fields && columnsOf(child, column.fields) };
  });
}
