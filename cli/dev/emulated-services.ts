import type { IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import { v1 } from "@google-cloud/pubsub";
import { INGEST_FUNCTION, type Plan } from "../../core/plan/plan.ts";
import { grpcError } from "../../core/ports/google/grpc-errors.ts";
import { googlePorts } from "../../core/ports/google/index.ts";
import { pubsubOptions } from "../../core/ports/google/pubsub.ts";
import { systemClock } from "../../core/ports/index.ts";
import { serveBigQueryStorage } from "../../core/ports/local/fronts/bigquery-storage.ts";
import { serveBigQuery, serveStorage } from "../../core/ports/local/fronts/index.ts";
import { serveLoopback } from "../../core/ports/local/fronts/loopback.ts";
import { topicPath } from "../../core/ports/messages.ts";
import { type Push, toFunctionEvent, toNotification } from "../../functions/cloud-events.ts";
import { LOCAL_PROJECT, localSettings } from "../../functions/host/in-process.ts";
import { servePorts } from "../host/port-calls.ts";
import { startEmulators } from "./emulators.ts";
import { committingThrough, DocumentMirror } from "./mirror.ts";
import type { DevPlace, Functions, Services, Wiring } from "./services.ts";

const ACK_DEADLINE_SECONDS = 600;
/** An emulator on this machine that has not answered by then is not there. */
const ADMIN_CALL = { timeout: 15_000 };
const TIDY_UP_MS = 1000;

/** Google's emulators, and Google's clients for the folder's buckets and tables, wired as Terraform wires the cloud. */
export async function emulatedServices({ folder, warehouse }: DevPlace): Promise<Services> {
  const emulators = await startEmulators();
  const fronts = await Promise.all([
    serveStorage(folder.objects),
    serveBigQuery(warehouse),
    serveBigQueryStorage(warehouse),
  ]);
  const [storage, bigquery, bigqueryStorage] = fronts.map(({ url }) => url);
  const { pubsub, firestore } = emulators;
  const endpoints = { storage, bigquery, bigqueryStorage, pubsub, firestore };
  // Emulators that were running already may hold what another `dev` left there, or is using.
  const topicPrefix = `dev-${systemClock.nonce()}-`;
  const landingTopic = topicPath(LOCAL_PROJECT, topicPrefix + INGEST_FUNCTION);
  let current: Functions | undefined;

  const receive = async (request: IncomingMessage): Promise<boolean> => {
    const body = await text(request);
    const [, functionName, path] = /^\/([^/]+)(.*)$/.exec(request.url!)!;
    const event = toFunctionEvent(
      JSON.parse(body) as Push,
      { landingTopic, subscriptionTopics: topics.ofSubscription },
      Date.now(),
    );
    if (!current) return false;
    if (!event || !current.plan.functionNames.includes(functionName)) return true;
    return current.deliver({ functionName, event }, { path, headers: { "content-type": "application/json" }, body });
  };
  const pushes = await serveLoopback(
    async (request, reply) => void reply.writeHead((await receive(request)) ? 204 : 500).end(),
  );
  const topics = await Topics.open(pubsub, topicPrefix, pushes.url);

  const wire = async (functions: Functions): Promise<Wiring> => {
    const { plan, log } = functions;
    const settings = { ...localSettings(plan.name), topicPrefix };
    const google = { projectId: LOCAL_PROJECT, namespace: `${plan.name}-${systemClock.nonce()}`, endpoints };
    const ports = googlePorts(google);
    const mirror = new DocumentMirror(ports.documents, folder.documents(settings.namespace));
    await Promise.all([mirror.seed(), topics.createFor(plan)]);
    current = functions;
    const documents = committingThrough(ports.documents, mirror.around);
    const setup = { settings, google, bucketsFolder: folder.bucketsFolder, subscriptionTopics: topics.ofSubscription };
    return {
      runtime: { ...ports, objects: folder.objects, warehouse, documents, plan, settings, log },
      host: { setup, mirror, callPort: servePorts({}), log },
      poolOf: (name) => ({ name, size: 1 }),
      announce: (objects) => ports.messages.publish(landingTopic, objects.map(toNotification)),
      close() {
        current = undefined;
        mirror.close();
        // This waits for calls in flight, and after Ctrl-C there may be no emulator left to answer them.
        void Promise.allSettled([ports.close()]);
      },
    };
  };

  return {
    description: `on the emulators (Pub/Sub at ${pubsub}, Firestore at ${firestore}, project "${LOCAL_PROJECT}")`,
    tickMs: 2000,
    wire,
    async close() {
      if (process.env.PUBSUB_EMULATOR_HOST) await Promise.race([topics.remove(), systemClock.sleep(TIDY_UP_MS)]);
      await Promise.all([emulators, pushes, ...fronts].map((each) => each.close()));
    },
  };
}

/** A topic and a push subscription for each function, and the topics that the pipeline itself names. */
class Topics {
  readonly ofSubscription: Record<string, string> = {};
  readonly #publisher: v1.PublisherClient;
  readonly #subscriber: v1.SubscriberClient;
  readonly #prefix: string;
  readonly #pushUrl: string;

  static async open(endpoint: string, prefix: string, pushUrl: string): Promise<Topics> {
    return new Topics(await pubsubOptions({ projectId: LOCAL_PROJECT, endpoint }), prefix, pushUrl);
  }

  private constructor(options: Awaited<ReturnType<typeof pubsubOptions>>, prefix: string, pushUrl: string) {
    this.#publisher = new v1.PublisherClient(options);
    this.#subscriber = new v1.SubscriberClient(options);
    this.#prefix = prefix;
    this.#pushUrl = pushUrl;
  }

  async createFor(plan: Plan): Promise<void> {
    try {
      for (const name of plan.functionNames) await this.#subscribe(name, this.#prefix + name);
      for (const topic of plan.subscribedTopics) await this.#subscribe(INGEST_FUNCTION, topic);
      for (const topic of plan.publishedTopics) await this.#create(topic);
    } catch (error) {
      throw grpcError("The Pub/Sub emulator", error);
    }
  }

  async remove(): Promise<void> {
    const removing = Object.entries(this.ofSubscription).map(async ([subscription, topic]) => {
      await this.#subscriber.deleteSubscription({ subscription });
      if (topic.includes(this.#prefix)) await this.#publisher.deleteTopic({ topic });
    });
    await Promise.allSettled(removing);
  }

  async #create(topic: string): Promise<void> {
    await this.#publisher
      .createTopic({ name: topicPath(LOCAL_PROJECT, topic) }, { ...ADMIN_CALL })
      .catch((error: unknown) => {
        if (grpcError("Pub/Sub", error).kind !== "conflict") throw error;
      });
  }

  async #subscribe(functionName: string, topicName: string): Promise<void> {
    const topic = topicPath(LOCAL_PROJECT, topicName);
    const known = Object.values(this.ofSubscription);
    if (known.includes(topic)) return;
    await this.#create(topic);
    const name = `projects/${LOCAL_PROJECT}/subscriptions/${this.#prefix}${known.length}`;
    const pushConfig = { pushEndpoint: `${this.#pushUrl}/${functionName}/${topic}` };
    this.ofSubscription[name] = topic;
    const subscription = { name, topic, pushConfig, ackDeadlineSeconds: ACK_DEADLINE_SECONDS };
    await this.#subscriber.createSubscription(subscription, { ...ADMIN_CALL });
  }
}
