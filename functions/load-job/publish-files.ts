import pMap from "p-map";
import { digest } from "../../core/base/hash.ts";
import { receiptWrite } from "../../core/io/files/receipts.ts";
import type { FileToPublish } from "../../core/io/files/to-files.ts";
import { listObjects, type StoredObject } from "../../core/ports/objects.ts";
import type { Actor } from "../../core/runtime/protocol/actor.ts";
import type { Attempt } from "../../core/runtime/protocol/attempt.ts";
import { PARALLEL_CALLS } from "../../core/runtime/protocol/garbage.ts";
import { readRun } from "../../core/runtime/protocol/run-records.ts";
import { filesCarriedBy, uniqueName } from "../../core/runtime/protocol/work.ts";
import { LIVE } from "../../core/plan/plan.ts";

/** A batch of staged files, whose final names follow from their order once it is sealed. */
interface Publication {
  items: FileToPublish[];
  /** Set when the batch is sealed. `batch` is in the names of files that are added to those before. */
  sealed?: { batch?: string; published: number };
}

const INBOX_LIMIT = 1000;
const COPIES_PER_STEP = 500;

/** The actor behind `toFiles`. Copying a file to a name that was stored beforehand can be repeated without harm. */
export const publishFilesActor: Actor<Publication, FileToPublish> = {
  async step({ items, sealed } = { items: [] }, turn) {
    const { runtime, scope } = turn.attempt;
    if (!sealed) {
      const taken = await turn.inbox(INBOX_LIMIT);
      const all = [...items, ...taken.flatMap((entry) => entry.data)];
      if (all.length === 0) return { state: undefined };
      if (taken.length === INBOX_LIMIT && turn.lane.node.traits.bounded)
        return { state: { items: all }, taken, next: "now" };
      const replaces = scope !== LIVE && !(await readRun(runtime.documents)).value?.isReplay;
      const batch = replaces ? undefined : uniqueName(runtime.clock);
      const names = filesCarriedBy(taken);
      return { state: { items: all, sealed: { batch, published: 0 } }, taken, names, next: "now" };
    }

    const files = items.filter((item) => item.file);
    const pad = (number: number): string => String(number).padStart(5, "0");
    const names = files.map(({ prefix, extension }, i) =>
      sealed.batch
        ? `${prefix}-${sealed.batch}-${pad(i)}.${extension}`
        : `${prefix}-${pad(i)}-of-${pad(files.length)}.${extension}`,
    );
    const published = Math.min(sealed.published + COPIES_PER_STEP, files.length);
    const copy = ({ file }: FileToPublish, i: number): Promise<void> =>
      runtime.objects.copy(file!.staged, names[sealed.published + i], { isImmutable: true });
    await pMap(files.slice(sealed.published, published), copy, { concurrency: PARALLEL_CALLS });
    const writes = files.slice(sealed.published, published).flatMap(({ prefix, extension, file, source }, i) => {
      if (!source) return [];
      const written = {
        destination: `${prefix}-*.${extension}`,
        rows: file!.rows,
        jobIds: [],
        at: runtime.clock.now(),
      };
      return receiptWrite({ type: "written", ...source, ...written }, digest(names[sealed.published + i]));
    });
    if (published < files.length) return { state: { items, sealed: { ...sealed, published } }, writes, next: "now" };
    if (!sealed.batch) await deleteEarlierShards(turn.attempt, items[0], new Set(names));
    return {
      state: undefined,
      writes,
      counts: { rowsWritten: files.reduce((rows, { file }) => rows + file!.rows, 0), filesWritten: files.length },
    };
  },
};

/** An earlier run may have written another number of files, whose rows a reader would then see twice. */
async function deleteEarlierShards(
  attempt: Attempt,
  { prefix, extension }: FileToPublish,
  current: Set<string>,
): Promise<void> {
  const { objects } = attempt.runtime;
  const earlier: StoredObject[] = [];
  for await (const object of listObjects(objects, `${prefix}-`)) {
    const { uri } = object;
    const isShard = /^-\d{5,}-of-\d{5,}\.(.*)$/.exec(uri.slice(prefix.length))?.[1] === extension;
    if (isShard && !current.has(uri)) earlier.push(object);
  }
  // A zombie may have listed a later run's files.
  if (earlier.length > 0) await attempt.confirm();
  for (const { uri, generation } of earlier) await objects.delete(uri, { generation });
}
