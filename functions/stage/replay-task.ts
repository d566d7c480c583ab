import { decodeValues } from "../../core/base/codec.ts";
import { fileSeed } from "../../core/io/files/file-reader.ts";
import type { Context } from "../../core/model/context.ts";
import { type Lane, LIVE } from "../../core/plan/plan.ts";
import { unless } from "../../core/ports/service-error.ts";
import { Bundle } from "../../core/runtime/bundle/bundle.ts";
import { type DeadLetter, type DeadLetters, letterFor, letterFrames } from "../../core/runtime/bundle/dead-letters.ts";
import { type Reentry, reentries } from "../../core/operations/replay/reentry.ts";
import type { Attempt } from "../../core/runtime/protocol/attempt.ts";
import { newTask } from "../../core/runtime/protocol/delivery.ts";
import { addressOf, getWork, loadWork } from "../../core/runtime/protocol/work.ts";
import type { Seed } from "../../core/runtime/source.ts";
import { seedTasks, type StoredElement, type Task } from "../../core/runtime/task.ts";
import { passOn, senderOf, together } from "./outputs.ts";

/** How many letters go in before later steps catch up and the time is checked. */
const CHUNK_LETTERS = 200;

/**
 * The task is named after its document, so there is never a second one, and its last commit deletes the document. In a
 * bounded run that waits until the run is done, because a run that fails takes its work with it.
 */
export async function replayLetters(
  attempt: Attempt,
  lane: Lane,
  task: Extract<Task, { type: "replay" }>,
): Promise<void> {
  const { runtime, scope } = attempt;
  const stored = await getWork(runtime, task.letters);
  if (!stored) return attempt.commit({ self: undefined });
  const document = await loadWork<DeadLetters>(runtime, stored);
  const bundle = await Bundle.open(attempt, lane);
  const reentryOf = reentries(runtime.plan, lane);
  const seeds: Seed<unknown>[] = [];
  let position = 0;
  let isStopped = false;

  reading: for await (const frame of letterFrames(runtime, document.data)) {
    for (const letter of frame) {
      if (position++ < (task.skip ?? 0)) continue;
      const reentry = reentryOf(letter);
      if (reentry.type === "file") seeds.push(...(await seedAgain(bundle, letter)));
      else resend(bundle, letter, reentry);
      if (position % CHUNK_LETTERS > 0) continue;
      await bundle.drain();
      if ((isStopped = attempt.timeIsShort())) break reading;
    }
  }

  const passed = passOn(attempt, lane, await bundle.finish());
  const outputs = { ...passed, ...together(passed, seedTasks(runtime, senderOf(attempt), lane.key, seeds)) };
  if (!isStopped) return attempt.commit({ ...outputs, self: undefined, remove: scope === LIVE ? [document] : [] });
  const rest = newTask(
    runtime,
    senderOf(attempt),
    lane.key,
    { ...task, skip: position },
    addressOf(attempt.work.id).name,
  );
  await attempt.commit({ ...outputs, self: rest, wake: [...outputs.wake, rest.id] });
}

/** A file that was set aside whole is read as it is now, since it may be the file that was mended. */
async function seedAgain(bundle: Bundle, letter: DeadLetter): Promise<Seed<unknown>[]> {
  const { objects } = bundle.runtime;
  const object = await objects.stat(letter.file!);
  if (!object) {
    bundle.setAside(letter, false);
    return [];
  }
  const checksum = object.checksum ?? (await unless("not-found", objects.checksum(object.uri, object.generation)));
  return [{ ...fileSeed({ ...object, checksum }), revision: bundle.origin?.revision }];
}

function resend(bundle: Bundle, letter: DeadLetter, reentry: Exclude<Reentry, { type: "file" }>): void {
  if (reentry.type === "stays") return bundle.setAside(letter, false);
  bundle.count("rowsReplayed", letter.rows);
  const at: Context = bundle.newContext();
  if (reentry.type === "element") {
    const [{ value, ...place }] = decodeValues<StoredElement>(Buffer.from(letter.element!));
    return bundle.input(reentry.node)(value, Object.assign(at, place));
  }
  const { file, line = 0, row, rawContext } = letter;
  let value: unknown;
  try {
    value = reentry.reread(row!, rawContext);
  } catch (error) {
    return bundle.setAside({ ...letterFor(reentry.node.name, error), file, line, row, rawContext });
  }
  bundle.output(reentry.node)(value, Object.assign(at, { line, timestamp: bundle.origin?.file?.updated ?? 0 }));
}
