import { documentPages, type Documents, type Write } from "../documents.ts";

/** Does the part of Firestore's TTL policy. Only the IDs of messages that have been seen expire. */
export async function deleteExpired(documents: Documents, now: number): Promise<void> {
  for await (const page of documentPages(documents, "seen", "")) {
    const expired = page.filter(({ fields: { expiresAt = Infinity } }) => expiresAt <= now);
    const writes = expired.map(({ id }): Write => ({ op: "delete", collection: "seen", id }));
    if (writes.length > 0) await documents.commit(writes);
  }
}
