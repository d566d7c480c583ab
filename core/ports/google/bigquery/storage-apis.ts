import { once } from "node:events";
import { adapt, BigQueryReadClient, BigQueryWriteClient, type protos } from "@google-cloud/bigquery-storage";
import { namesIn, rowMapper } from "../../../bigquery/rows/row-mapping.ts";
import { lineReader, TO_PROTO } from "../../../bigquery/rows/wire-rows.ts";
import { schemaForBigQuery } from "../../../bigquery/schema/schema.ts";
import { ServiceError } from "../../service-error.ts";
import { type AppendRequest, type AvroBlock, tableOfPath, tablePath, type WarehouseStreams } from "../../streams.ts";
import { type Connection, grpcOptions } from "../credentials.ts";
import { grpcError } from "../grpc-errors.ts";
import { messageType } from "./proto-rows.ts";

type AppendResponse = protos.google.cloud.bigquery.storage.v1.IAppendRowsResponse;
type ReadResponse = protos.google.cloud.bigquery.storage.v1.IReadRowsResponse;
export type StorageApis = Omit<WarehouseStreams, "insertAll"> & { close(): Promise<void> };

/** Left alone, the clients go on retrying for longer than a function may run. */
const CALL = { timeout: 60_000 };
const READ_PAGE_BYTES = 16 * 1024 * 1024;

/** The Storage Write and Read APIs, on Google's own gRPC clients. */
export async function storageApis(connection: Connection): Promise<StorageApis> {
  const options = await grpcOptions(connection);
  const writes = new BigQueryWriteClient(options);
  const reads = new BigQueryReadClient(options);
  const calling = <T>(call: Promise<T>): Promise<T> =>
    call.catch((error: unknown) => Promise.reject(grpcError("BigQuery Storage", error)));

  return {
    async createWriteStream(table, type) {
      const [stream] = await calling(
        writes.createWriteStream({ parent: tablePath(table), writeStream: { type } }, CALL),
      );
      return stream.name!;
    },
    async appendRows(request) {
      const { error, rowErrors } = await calling(append(writes, request));
      if (rowErrors?.length)
        return rowErrors.map(({ index, message }) => ({
          index: Number(index),
          reason: "invalid",
          message: message ?? "",
        }));
      // Offsets are refused inside a reply, not by the call's own status.
      if (error?.code)
        throw grpcError("BigQuery Storage", Object.assign(new Error(error.message ?? ""), { code: error.code }));
      return [];
    },
    finalizeWriteStream: async (name) =>
      Number((await calling(writes.finalizeWriteStream({ name }, CALL)))[0].rowCount),
    async commitWriteStream(name) {
      const request = { parent: tablePath(tableOfPath(name)), writeStreams: [name] };
      const [{ streamErrors }] = await calling(writes.batchCommitWriteStreams(request, CALL));
      const failure = streamErrors?.find(({ code }) => code !== "STREAM_ALREADY_COMMITTED");
      if (!failure) return;
      const reason = String(failure.code);
      throw new ServiceError(
        reason.endsWith("NOT_FOUND") ? "not-found" : "rejected",
        `BigQuery Storage: ${failure.errorMessage}`,
        { reason },
      );
    },
    async createReadSession({ table, billingProjectId, selectedFields, rowRestriction, maxStreams }) {
      const readSession = {
        table: tablePath(table),
        dataFormat: "AVRO",
        readOptions: { selectedFields, rowRestriction },
      } as const;
      const request = { parent: `projects/${billingProjectId}`, readSession, maxStreamCount: maxStreams };
      const [session] = await calling(reads.createReadSession(request, CALL));
      return {
        avroSchema: session.avroSchema?.schema ?? "",
        streams: (session.streams ?? []).map(({ name }) => name!),
      };
    },
    readRows: (stream, offset) => calling(readPage(reads, stream, offset)),
    close: async () => void (await Promise.all([writes.close(), reads.close()])),
  };
}

/** One request on a connection of its own, so that its reply cannot be mistaken for another's. */
async function append(
  client: BigQueryWriteClient,
  { stream, offset, schema, rows }: AppendRequest,
): Promise<AppendResponse> {
  const { fields } = schemaForBigQuery(schema);
  const protoDescriptor = adapt.convertStorageSchemaToProto2Descriptor(
    adapt.convertBigQuerySchemaToStorageTableSchema({ fields }),
    "Row",
  );
  const { type, tree } = messageType(protoDescriptor);
  const toMessage = rowMapper(fields, TO_PROTO, { to: namesIn(tree, (node) => node.children) });
  const read = lineReader(fields);
  const serializedRows = rows.map((row) => type.encode(toMessage(read(row))).finish());

  const headers = { "x-goog-request-params": `write_stream=${encodeURIComponent(stream)}` };
  const connection = client.appendRows({ ...CALL, otherArgs: { headers } });
  try {
    const closed = once(connection, "end").then(() =>
      Promise.reject(new ServiceError("transient", "BigQuery Storage closed the connection with no reply.")),
    );
    const replied = Promise.race([once(connection, "data"), closed]);
    connection.write({
      writeStream: stream,
      offset: offset === undefined ? undefined : { value: offset },
      // Sent as it is, the descriptor would carry its classes' defaults, such as a oneof that does not exist.
      protoRows: { writerSchema: { protoDescriptor: protoDescriptor.toJSON() }, rows: { serializedRows } },
    });
    return ((await replied) as [AppendResponse])[0];
  } finally {
    connection.on("error", () => {}).end();
  }
}

async function readPage(client: BigQueryReadClient, readStream: string, offset: number): Promise<AvroBlock[]> {
  const replies = client.readRows({ readStream, offset });
  const blocks: AvroBlock[] = [];
  let sizeBytes = 0;
  // Cancelling is reported as an error too, after nobody is reading any more.
  replies.on("error", () => {});
  try {
    for await (const { avroRows, rowCount } of replies as AsyncIterable<ReadResponse>) {
      const bytes = avroRows?.serializedBinaryRows as Uint8Array | undefined;
      if (!bytes || Number(rowCount) === 0) continue;
      blocks.push({ bytes, rowCount: Number(rowCount) });
      if ((sizeBytes += bytes.length) >= READ_PAGE_BYTES) break;
    }
  } finally {
    replies.cancel();
  }
  return blocks;
}
