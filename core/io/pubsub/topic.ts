import { invalidPipeline, preview } from "../../base/errors.ts";

const TOPIC = /^(?:projects\/[^/\s]+\/topics\/)?(?!goog)[A-Za-z][\w.~+%-]{2,254}$/;

export function checkTopic(topic: string, user: string): string {
  if (typeof topic === "string" && TOPIC.test(topic)) return topic;
  throw invalidPipeline(
    `${user}: ${preview(topic)} is not a topic. Give its ID, of 3 to 255 characters that start with a letter, or "projects/PROJECT/topics/ID".`,
  );
}
