import { createHash } from "node:crypto";

/** A short stable name for any text, safe in document IDs, object names and job IDs. */
export function digest(text: string, length = 24): string {
  return createHash("sha256").update(text).digest("hex").slice(0, length);
}

/** FNV-1a. */
export function hashOf(text: string): number {
  let hash = 0x811c9dc5 | 0;
  for (let i = 0; i < text.length; i++) hash = Math.imul(hash ^ text.charCodeAt(i), 0x01000193);
  return hash;
}

/** It decides which partition holds a key's stored state, so it can never change. */
export function partitionOf(key: string, partitions: number): number {
  return (hashOf(key) >>> 8) % partitions;
}
