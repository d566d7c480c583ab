import { type ObjectResource, objectResource, storedObject } from "../core/ports/google/storage/resource.ts";
import { type Message, topicPath } from "../core/ports/messages.ts";
import type { StoredObject } from "../core/ports/objects.ts";
import type { FunctionEvent } from "./dispatch.ts";

const OBJECT_FINALIZED = "google.cloud.storage.object.v1.finalized";
const MESSAGE_PUBLISHED = "google.cloud.pubsub.topic.v1.messagePublished";
const PUBSUB_SOURCE = "//pubsub.googleapis.com/";

/** The parts of a CloudEvent that Eventarc fills in. */
export interface CloudEvent {
  id: string;
  type: string;
  source: string;
  subject?: string;
  time?: string;
  data?: unknown;
}

interface Published {
  message: { data?: string; attributes?: Record<string, string>; messageId?: string; publishTime?: string };
}

/** A push subscription's own body. The framework makes a CloudEvent of it, unless the message has no data. */
export interface Push extends Published {
  subscription: string;
}

export interface EventRoutes {
  /** The topic to which buckets send their notifications. */
  landingTopic: string;
  /** Each subscription's topic, by their full names. */
  subscriptionTopics?: Record<string, string>;
}

/** Undefined for a kind of event that no function acts on, such as a deleted object. */
export function toFunctionEvent(
  received: CloudEvent | Push,
  routes: EventRoutes,
  now: number,
): FunctionEvent | undefined {
  if ("subscription" in received) {
    const topic = routes.subscriptionTopics?.[received.subscription];
    return topic === undefined ? undefined : fromMessage(topic, received, routes, now);
  }
  const { type, source, data } = received;
  if (type === OBJECT_FINALIZED) return { type: "object", object: storedObject(data as ObjectResource) };
  if (type !== MESSAGE_PUBLISHED) return undefined;
  const message = { messageId: received.id, publishTime: received.time, ...(data as Published).message };
  return fromMessage(source.replace(PUBSUB_SOURCE, ""), { message }, routes, now);
}

function fromMessage(
  topic: string,
  { message }: Published,
  routes: EventRoutes,
  now: number,
): FunctionEvent | undefined {
  const { attributes = {}, messageId = "", publishTime } = message;
  const data = Buffer.from(message.data ?? "", "base64");
  // On any other topic, a bucket's notification is just a message that the pipeline reads.
  if (topic === routes.landingTopic && attributes.eventType !== undefined) {
    if (attributes.eventType !== "OBJECT_FINALIZE" || data.length === 0) return undefined;
    return { type: "object", object: storedObject(JSON.parse(data.toString()) as ObjectResource) };
  }
  const publishedAt = publishTime === undefined ? now : Date.parse(publishTime);
  return { type: "message", topic, id: messageId, data, attributes, publishedAt };
}

/** The message that a bucket publishes for a new object. */
export function toNotification(object: StoredObject): Message {
  const resource = objectResource(object);
  const attributes = {
    eventType: "OBJECT_FINALIZE",
    payloadFormat: "JSON_API_V1",
    objectGeneration: object.generation,
  };
  return { data: Buffer.from(JSON.stringify(resource)), attributes };
}

/** The event as Eventarc would send it. */
export function toCloudEvent(event: FunctionEvent, projectId: string): CloudEvent {
  if (event.type === "object") {
    const data = objectResource(event.object);
    const source = `//storage.googleapis.com/projects/_/buckets/${data.bucket}`;
    const subject = `objects/${data.name}`;
    return { id: event.object.generation, type: OBJECT_FINALIZED, source, subject, time: data.timeCreated, data };
  }
  const { id, attributes } = event;
  const topic = topicPath(projectId, event.topic);
  const time = new Date(event.publishedAt).toISOString();
  const message = { data: Buffer.from(event.data).toString("base64"), attributes, messageId: id, publishTime: time };
  return { id, type: MESSAGE_PUBLISHED, source: PUBSUB_SOURCE + topic, time, data: { message } };
}
