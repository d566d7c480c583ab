export interface Message {
  data: Uint8Array;
  attributes?: Record<string, string>;
}

/** Pub/Sub: at least once, in any order. */
export interface Messages {
  /** `topic` is a topic ID in the pipeline's project, or a full `projects/P/topics/T`. */
  publish(topic: string, messages: Message[]): Promise<void>;
}
