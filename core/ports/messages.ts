import { ServiceError } from "./service-error.ts";

export interface Message {
  data: Uint8Array;
  attributes?: Record<string, string>;
}

/** Pub/Sub: at least once, in any order. */
export interface Messages {
  /** `topic` is a topic ID in the pipeline's project, or a full `projects/P/topics/T`. */
  publish(topic: string, messages: Message[]): Promise<void>;
}

export function topicPath(projectId: string, topic: string): string {
  return topic.includes("/") ? topic : `projects/${projectId}/topics/${topic}`;
}

const MAX_MESSAGE_BYTES = 10_000_000;
const MAX_ATTRIBUTES = 100;
const MAX_KEY_BYTES = 256;
const MAX_VALUE_BYTES = 1024;

export function messageBytes({ data, attributes }: Message): number {
  return data.length + (attributes ? Buffer.byteLength(Object.entries(attributes).flat().join("")) : 0);
}

/** Refuses what Pub/Sub would refuse, before any of it is sent. */
export function checkMessages(topic: string, messages: Message[]): void {
  for (const message of messages) {
    const problem = problemWith(message);
    if (problem) throw new ServiceError("rejected", `A message to ${topic} ${problem}.`);
  }
}

function problemWith(message: Message): string | undefined {
  const attributes = Object.entries(message.attributes ?? {});
  if (message.data.length === 0 && attributes.length === 0) return "has neither data nor attributes";
  if (messageBytes(message) > MAX_MESSAGE_BYTES) return "is larger than 10 MB";
  if (attributes.length > MAX_ATTRIBUTES) return `has more than ${MAX_ATTRIBUTES} attributes`;
  for (const [key, value] of attributes) {
    if (key === "" || key.startsWith("goog") || Buffer.byteLength(key) > MAX_KEY_BYTES) {
      return `has an attribute whose key is empty, starts with "goog" or is longer than ${MAX_KEY_BYTES} bytes`;
    }
    if (Buffer.byteLength(value) > MAX_VALUE_BYTES) return `has an attribute longer than ${MAX_VALUE_BYTES} bytes`;
  }
  return undefined;
}
