import { isWatched } from "../../core/io/files/watch-files.ts";
import { LIVE } from "../../core/plan/plan.ts";
import type { StoredObject } from "../../core/ports/objects.ts";
import { sourceWatermark } from "../../core/runtime/progress/source-clock.ts";
import { isAwaited } from "../../core/runtime/progress/watermarks.ts";
import { wake } from "../../core/runtime/protocol/delivery.ts";
import { tryCommit } from "../../core/runtime/protocol/records.ts";
import { packWork, setWork } from "../../core/runtime/protocol/work.ts";
import type { Runtime } from "../../core/runtime/runtime.ts";
import type { Admission, SourcePlace } from "../../core/runtime/source.ts";
import { seedTasks } from "../../core/runtime/task.ts";

/** The ingest function, for objects that have landed. If it throws, the event must be delivered again. */
export async function ingestObjects(runtime: Runtime, objects: StoredObject[]): Promise<void> {
  for (const lane of runtime.plan.sources) {
    const { source } = lane.node;
    const place = { runtime, scope: LIVE, lane };
    if (isWatched(source)) await commitAdmission(place, () => source.admit(place, objects));
  }
}

/** Starts a task for each arrival that is new, in one commit with the record that it is no longer new. */
export async function commitAdmission(place: SourcePlace, admit: () => Promise<Admission<unknown>>): Promise<void> {
  const { runtime, lane } = place;
  for (;;) {
    const { seeds, writes = [] } = await admit();
    if (seeds.length === 0 && writes.length === 0) return;
    const hold = isAwaited(lane) ? await sourceWatermark(runtime, lane) : undefined;
    const tasks = seedTasks(runtime, { scope: LIVE, hold }, lane.key, seeds);
    const created = await Promise.all(tasks.create.map((task) => packWork(task)));
    if (await tryCommit(runtime.documents, [...writes, ...created.map(setWork)])) return wake(runtime, tasks.wake);
  }
}
