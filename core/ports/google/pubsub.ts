import { type ClientConfig, PubSub, v1 } from "@google-cloud/pubsub";
import { checkMessages, type Message, messageBytes, type Messages, topicPath } from "../messages.ts";
import { authClientFor, type Connection, hostOf } from "./credentials.ts";
import { grpcError } from "./grpc-errors.ts";

const MAX_REQUEST_MESSAGES = 1000;
/** Under the limit of 10 MB, with room for the framing of each message. */
const MAX_REQUEST_BYTES = 9_000_000;
/** The client would retry for ten minutes, which outlasts a function. Its bundling would only add a delay. */
const CALL_OPTIONS = { timeout: 60_000, isBundling: false };

type ClientOptions = ConstructorParameters<typeof v1.PublisherClient>[0];

/** For any of Pub/Sub's generated clients. */
export async function pubsubOptions(connection: Connection): Promise<ClientOptions> {
  const { projectId, endpoint } = connection;
  const emulator = endpoint === undefined ? {} : { apiEndpoint: hostOf(endpoint), emulatorMode: true };
  // The client may have its own copy of the auth library, whose classes TypeScript takes for others.
  const authClient = (await authClientFor(connection)) as unknown as ClientConfig["authClient"];
  const pubsub = new PubSub({ projectId, authClient, ...emulator });
  return (await pubsub.getClientConfig()) as ClientOptions;
}

export async function googleMessages(connection: Connection): Promise<Messages & { close(): Promise<void> }> {
  const client = new v1.PublisherClient(await pubsubOptions(connection));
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
