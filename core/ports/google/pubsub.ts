// The package's index would also load its subscribers and OpenTelemetry.
import { PublisherClient } from "@google-cloud/pubsub/build/src/v1/publisher_client.js";
import { checkMessages, type Message, messageBytes, type Messages, topicPath } from "../messages.ts";
import { type Connection, type GrpcOptions, grpcOptions } from "./credentials.ts";
import { grpcError } from "./grpc-errors.ts";

const MAX_REQUEST_MESSAGES = 1000;
/** Under the limit of 10 MB, with room for the framing of each message. */
const MAX_REQUEST_BYTES = 9_000_000;
/** The client would retry for ten minutes, which outlasts a function. Its bundling would only add a delay. */
const CALL_OPTIONS = { timeout: 60_000, isBundling: false };

/** Finds a connection that has failed in silence. The package's own `PubSub` class sets the same. */
const KEEPALIVE = { "grpc.keepalive_time_ms": 300_000, "grpc.keepalive_timeout_ms": 20_000 };

/** For any of Pub/Sub's generated clients. */
export async function pubsubOptions(connection: Connection): Promise<GrpcOptions> {
  return { ...KEEPALIVE, ...(await grpcOptions(connection)) };
}

export async function googleMessages(connection: Connection): Promise<Messages & { close(): Promise<void> }> {
  const client = new PublisherClient(await pubsubOptions(connection));
  // Left to a call, a failure to start would be an unhandled rejection.
  await client.initialize().catch((error: unknown) => Promise.reject(grpcError("Pub/Sub", error)));
  return {
    async publish(name, all) {
      checkMessages(name, all);
      const topic = topicPath(connection.projectId, name);
      try {
        for (const messages of requestsOf(all)) await client.publish({ topic, messages }, { ...CALL_OPTIONS });
      } catch (error) {
        throw grpcError(`Pub/Sub topic ${name}`, error);
      }
    },
    close: () => client.close(),
  };
}

function* requestsOf(messages: Message[]): Generator<Message[]> {
  let request: Message[] = [];
  let requestBytes = 0;
  for (const message of messages) {
    const sizeBytes = messageBytes(message);
    if (
      request.length === MAX_REQUEST_MESSAGES ||
      (request.length > 0 && requestBytes + sizeBytes > MAX_REQUEST_BYTES)
    ) {
      yield request;
      request = [];
      requestBytes = 0;
    }
    request.push(message);
    requestBytes += sizeBytes;
  }
  if (request.length > 0) yield request;
}
