import { END_OF_TIME, START_OF_TIME } from "../../base/time.ts";
import { LIVE } from "../../plan/plan.ts";
import { AFTER_ALL_IDS } from "../../ports/documents.ts";
import { clockWatermark } from "../../runtime/progress/source-clock.ts";
import { addressOf, laneField, parseWork, type Work } from "../../runtime/protocol/work.ts";
import type { Runtime } from "../../runtime/runtime.ts";
import type { Stored } from "../stored.ts";

export interface LaneStatus {
  lane: string;
  /** Tasks and inbox entries, counted up to `WORK_LIMIT` of each. */
  waiting: number;
  running: number;
  /** Why the first of them is not being worked on, if there is a reason. */
  why?: string;
  /** Whether it keeps rows until the watermark passes their windows. */
  hasOpenWindows: boolean;
  /** A source's watermark, or the latest that a partition of a GroupByKey has acted on. */
  watermark?: string;
}

export interface Trouble {
  task: string;
  lane: string;
  file?: string;
  reason: string;
  /** When it is tried again. Parked work waits for a replay. */
  retryAt?: string;
}

const WORK_LIMIT = 1000;
/** Work that the tick has sent this often with no commit is not merely slow. */
const STUCK_AFTER = 2;

const timeOf = (time: number): string => new Date(time).toISOString();

/** A scope's work by lane. It skips from lane to lane, so a long queue costs no more than a short one. */
export async function workByLane({ documents }: Stored, scope: string): Promise<Map<string, Work[]>> {
  const list = async (prefix: string, limit: number, after?: string): Promise<Work[]> =>
    (await documents.list({ collection: "work", by: "id", prefix, after, limit })).map(parseWork);
  const lanes = new Map<string, Work[]>();
  for (let after: string | undefined; ;) {
    const [first] = await list(`${scope}~`, 1, after);
    if (!first) return lanes;
    const { laneKey } = addressOf(first.id);
    const prefix = `${laneField(scope, laneKey)}~`;
    const kinds = await Promise.all(["head", "task", "entry"].map((kind) => list(`${prefix}${kind}~`, WORK_LIMIT)));
    lanes.set(laneKey, kinds.flat());
    after = prefix + AFTER_ALL_IDS;
  }
}

const waitsForWatermark = ({ id, fields }: Work): boolean =>
  addressOf(id).kind === "head" && fields.wakeAt !== undefined;

/** Whether an event-driven pipeline keeps rows that only the watermark will let go on. */
export async function hasOpenWindows({ plan, documents }: Runtime): Promise<boolean> {
  for (const { key, node } of plan.lanesIn(LIVE)) {
    if (node.role !== "group") continue;
    const prefix = `${laneField(LIVE, key)}~head~`;
    const heads = await documents.list({ collection: "work", by: "id", prefix, limit: WORK_LIMIT });
    if (heads.map(parseWork).some(waitsForWatermark)) return true;
  }
  return false;
}

export function laneStatus(lane: string, all: Work[], now: number): LaneStatus {
  const isRunning = ({ envelope }: Work): boolean => (envelope.lease?.until ?? 0) > now;
  const heads = all.filter(({ id }) => addressOf(id).kind === "head");
  const waiting = all.filter((work) => {
    const { kind } = addressOf(work.id);
    // The entries of a side input are its contents, and wait for nothing.
    const isInput = kind === "entry" && (work.fields.dueAt ?? work.fields.hold) !== undefined;
    return (kind === "task" || isInput) && !isRunning(work) && !work.envelope.parked;
  });
  const notBefore = all.find(({ envelope }) => (envelope.notBefore ?? 0) > now)?.envelope.notBefore;
  const why = waiting.some(({ fields }) => fields.wakeAt !== undefined)
    ? "for a side input"
    : heads.some(({ envelope }) => envelope.parked)
      ? "behind parked work"
      : notBefore !== undefined
        ? `until ${timeOf(notBefore)}`
        : undefined;
  const reached = (head: Work): number =>
    clockWatermark(head, now) ?? (head.envelope.data as { watermark?: number } | undefined)?.watermark ?? START_OF_TIME;
  const watermark = Math.max(...heads.map(reached));
  return {
    lane,
    waiting: waiting.length,
    running: all.filter(isRunning).length,
    why: waiting.length > 0 ? why : undefined,
    hasOpenWindows: heads.some(waitsForWatermark),
    watermark: watermark > START_OF_TIME && watermark < END_OF_TIME ? timeOf(watermark) : undefined,
  };
}

export function isStuck({ envelope }: Work): boolean {
  const { parked, failures = 0, expiries = 0, republished = 0 } = envelope;
  return !parked && (failures > 0 || expiries > 0 || republished >= STUCK_AFTER);
}

export function troubleOf({ id, fields, envelope }: Work): Trouble {
  const { error, expiries, republished, origin } = envelope;
  const silent = expiries
    ? "Its process died or timed out."
    : `It has been sent ${republished} times and is not done. If its step was renamed or its windows changed, roll back.`;
  return {
    task: id,
    lane: addressOf(id).laneKey,
    file: origin?.file?.uri,
    reason: error ?? silent,
    retryAt: fields.dueAt === undefined ? undefined : timeOf(fields.dueAt),
  };
}
