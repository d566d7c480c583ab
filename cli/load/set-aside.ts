// What `load` keeps among the dead letters, beyond the bad rows that its run adds.
import { heldLetterId, holdWrites } from "../../core/io/files/ledger.ts";
import { LIVE } from "../../core/plan/plan.ts";
import { documentPages, type Write } from "../../core/ports/documents.ts";
import { deadLetterPrefix, deadLettersName } from "../../core/runtime/bundle/dead-letters.ts";
import { parseWork, type Work } from "../../core/runtime/protocol/work.ts";
import type { Runtime } from "../../core/runtime/runtime.ts";

/** It is stored with the load, so that one that is resumed or finished by the next does the same. */
export interface SetAside {
  held: { uri: string; reason: string }[];
  /** Dead letters that are out of date once the load is done. Replaying them would double their rows. */
  obsolete: string[];
}

/** The earlier dead letters of files that are to be read anew, and those that hold a file which is held no more. */
export async function obsoleteLetters(
  documents: Runtime["documents"],
  { readAnew, notHeld }: { readAnew: string[]; notHeld: string[] },
): Promise<string[]> {
  const [anew, released] = [readAnew, notHeld].map((uris) => new Set(uris.map(deadLettersName)));
  const isObsolete = ({ id, fields }: Work): boolean =>
    fields.names?.some((name) => (id.startsWith(heldLetterId("")) ? released : anew).has(name)) ?? false;
  const ids: string[] = [];
  for await (const page of documentPages(documents, "work", deadLetterPrefix()))
    for (const work of page.map(parseWork)) if (isObsolete(work)) ids.push(work.id);
  return ids;
}

export async function recordHeld(runtime: Runtime, { held }: SetAside): Promise<void> {
  // `load` has said so already.
  const place = { runtime: { ...runtime, log() {} }, scope: LIVE, lane: runtime.plan.sources[0] };
  for (const { uri, reason } of held) await runtime.documents.commit(await holdWrites(place, uri, reason));
}

export async function deleteObsolete(documents: Runtime["documents"], { obsolete }: SetAside): Promise<void> {
  for (const id of obsolete) await documents.commit([{ op: "delete", collection: "work", id } satisfies Write]);
}
