import { digest, partitionOf } from "../../base/hash.ts";
import type { Write } from "../../ports/documents.ts";
import { readRecords, recordWrite } from "../../runtime/protocol/records.ts";
import type { SourcePlace } from "../../runtime/source.ts";
import { watchedSource } from "./ledger.ts";

/** Spreads the writes of a storm, so that no document is hot. */
const SHARDS = 8;

interface Heard {
  at: number;
}

function heardId({ lane }: SourcePlace, shard: number): string {
  return `heard~${digest(lane.node.name, 8)}~${shard}`;
}

/** Notes that a file has landed, for a source that must not fall silent. */
export function heardWrites(place: SourcePlace, fileId: string): Write[] {
  if (watchedSource(place).silentAfterMs === undefined) return [];
  const heard: Heard = { at: place.runtime.clock.now() };
  return [recordWrite("runs", heardId(place, partitionOf(fileId, SHARDS)), heard)];
}

/** Logs `feed-silent` if no file has landed for `silentAfter`. */
export async function reportSilence(place: SourcePlace): Promise<void> {
  const { runtime, lane } = place;
  const { silentAfterMs = Infinity, glob } = watchedSource(place);
  const ids = Array.from({ length: SHARDS }, (_, shard) => heardId(place, shard));
  const heard = (await readRecords<Heard>(runtime.documents, "runs", ids)).flatMap(({ value }) => value?.at ?? []);
  // The silence is counted from the first look, so that adding the option to a running pipeline raises no alarm.
  if (heard.length === 0) return void (await runtime.documents.commit(heardWrites(place, "")));
  const lastAt = Math.max(...heard);
  if (runtime.clock.now() - lastAt <= silentAfterMs) return;
  const message = `No file has landed in ${glob.text} since ${new Date(lastAt).toISOString()}.`;
  runtime.log({ severity: "ERROR", event: "feed-silent", message, stage: lane.node.name });
}
