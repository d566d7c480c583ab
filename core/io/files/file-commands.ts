import { WeirflowError } from "../../base/errors.ts";
import { sourceWatermark } from "../../runtime/progress/source-clock.ts";
import { isAwaited } from "../../runtime/progress/watermarks.ts";
import { commitWork } from "../../runtime/protocol/delivery.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import type { SourcePlace } from "../../runtime/source.ts";
import { seedTasks } from "../../runtime/task.ts";
import { toUri } from "./glob.ts";
import { type LedgerRecord, readLedger, replacesPerFile, takeIn, watchedSource, watchersOf } from "./ledger.ts";

/** Reads a loaded file again. Where its earlier rows would stay beside the new ones, that takes `append`. */
export async function reloadFile(runtime: Runtime, file: string, options: { append?: boolean } = {}): Promise<void> {
  const replaces = (place: SourcePlace): boolean =>
    watchedSource(place).onChange === "replace" || replacesPerFile(place.lane);
  if (!options.append && !watchersOf(runtime, toUri(file, "reload")).every(replaces)) {
    const problem = `Loading ${file} again would add its rows a second time.`;
    throw new WeirflowError("usage", `${problem} Delete the earlier rows yourself, and then pass --append.`);
  }
  if (!(await readAgain(runtime, file, () => true, true)))
    throw new WeirflowError("usage", `${file} has not been loaded yet. \`weirflow status\` shows what has.`);
}

/** Takes in a file that is held because it changed. Its rows are added to those of the version before. */
export async function releaseFile(runtime: Runtime, file: string): Promise<void> {
  if (!(await readAgain(runtime, file, (record) => record.isHeld === true)))
    throw new WeirflowError("usage", `${file} is not held. \`weirflow dead-letters\` shows the files that are.`);
}

/** Reads a file that was set aside whole again. False if it was not, is already being read, or is gone. */
export async function retryFile(runtime: Runtime, file: string): Promise<boolean> {
  if (!(await runtime.objects.stat(toUri(file, "retry")))) return false;
  return readAgain(runtime, file, (record) => record.isRejected === true && !record.isHeld);
}

async function readAgain(
  runtime: Runtime,
  file: string,
  applies: (record: LedgerRecord) => boolean,
  isReload = false,
): Promise<boolean> {
  const uri = toUri(file, "The file");
  let found = false;
  for (const place of watchersOf(runtime, uri)) {
    const { lane, scope } = place;
    const first = (await readLedger(place, uri)).value;
    if (!first || !applies(first)) continue;
    found = true;
    for (;;) {
      const record = await readLedger(place, uri);
      // A conflict may have been the echo of this very commit, and either way the file is being read anew.
      if (record.value!.generation !== first.generation || record.value!.revision !== first.revision) break;
      const object = await runtime.objects.stat(uri);
      if (!object) throw new WeirflowError("usage", `${file} is no longer there. Put it back first.`);
      const checksum = object.checksum ?? (await runtime.objects.checksum(uri, object.generation));
      const { seeds, writes } = takeIn(place, { ...object, checksum }, record, isReload);
      const hold = isAwaited(lane) ? await sourceWatermark(runtime, lane) : undefined;
      if (await commitWork(runtime, seedTasks(runtime, { scope, hold }, lane.key, seeds), writes)) break;
    }
  }
  return found;
}
