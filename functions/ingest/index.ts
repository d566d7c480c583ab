import { isWatched } from "../../core/io/files/watch-files.ts";
import { isSubscribed, type ReceivedMessage } from "../../core/io/pubsub/from-pubsub.ts";
import { LIVE } from "../../core/plan/plan.ts";
import type { Write } from "../../core/ports/documents.ts";
import { topicPath } from "../../core/ports/messages.ts";
import type { StoredObject } from "../../core/ports/objects.ts";
import { ServiceError } from "../../core/ports/service-error.ts";
import { sourceWatermark } from "../../core/runtime/progress/source-clock.ts";
import { isAwaited } from "../../core/runtime/progress/watermarks.ts";
import { Attempt } from "../../core/runtime/protocol/attempt.ts";
import { type Addressed, commitWork, newTask } from "../../core/runtime/protocol/delivery.ts";
import { packWork } from "../../core/runtime/protocol/work.ts";
import type { Runtime } from "../../core/runtime/runtime.ts";
import type { Admission, SourcePlace } from "../../core/runtime/source.ts";
import { seedTasks, type Task } from "../../core/runtime/task.ts";

const MAX_INLINE_MESSAGE_BYTES = 64 * 1024;

/** The ingest function, for objects that have landed. If it throws, the event must be delivered again. */
export async function ingestObjects(runtime: Runtime, objects: StoredObject[]): Promise<void> {
  for (const lane of runtime.plan.sources) {
    const { source } = lane.node;
    const place = { runtime, scope: LIVE, lane };
    if (isWatched(source)) await commitAdmission(place, () => source.admit(place, objects));
  }
}

/** The ingest function, for a message on a user's topic. If it throws, the message must be delivered again. */
export async function ingestMessage(runtime: Runtime, topic: string, message: ReceivedMessage): Promise<void> {
  const { projectId } = runtime.settings;
  for (const lane of runtime.plan.sources) {
    const { source } = lane.node;
    if (!isSubscribed(source) || topicPath(projectId, source.topic) !== topicPath(projectId, topic)) continue;
    const place = { runtime, scope: LIVE, lane };
    const isLarge = message.data.length + JSON.stringify(message.attributes).length > MAX_INLINE_MESSAGE_BYTES;
    await commitAdmission(place, () => source.admit(place, message), isLarge ? commitStaged : commitInline);
  }
}

/** Starts a task for each arrival that is new, in one commit with the record that it is no longer new. */
export async function commitAdmission(
  place: SourcePlace,
  admit: () => Promise<Admission<unknown>>,
  commit = commitInline,
): Promise<void> {
  const { runtime, lane } = place;
  for (;;) {
    const { seeds, writes = [] } = await admit();
    if (seeds.length === 0 && writes.length === 0) return;
    const hold = isAwaited(lane) ? await sourceWatermark(runtime, lane) : undefined;
    if (await commit(place, seedTasks(runtime, { scope: LIVE, hold }, lane.key, seeds), writes)) return;
  }
}

/** False if what was admitted has changed meanwhile. */
function commitInline({ runtime }: SourcePlace, tasks: Addressed, writes: Write[]): Promise<boolean> {
  return commitWork(runtime, tasks, writes);
}

/**
 * For tasks too large for a document. Only an attempt may stage an object, since its lease keeps the sweep away, so
 * this leases a task of its own. If it is left behind, that task finds nothing to do.
 */
async function commitStaged({ runtime, lane }: SourcePlace, tasks: Addressed, writes: Write[]): Promise<boolean> {
  const sender = { scope: LIVE, hold: undefined };
  const carrier = await packWork(newTask(runtime, sender, lane.key, { type: "enumerate" } satisfies Task));
  let isCommitted = false;
  await Attempt.run(runtime, carrier, async (attempt) => {
    await attempt.commit({ self: undefined, writes, ...tasks });
    isCommitted = true;
  });
  if (!isCommitted) throw new ServiceError("transient", "A large message could not be stored.");
  return true;
}
