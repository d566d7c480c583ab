import { DAY_MS, MINUTE_MS, START_OF_TIME } from "../../base/time.ts";
import type { Context } from "../../model/context.ts";
import type { SourceNode } from "../../plan/graph.ts";
import { type Lane, LIVE } from "../../plan/plan.ts";
import type { Actor } from "../protocol/actor.ts";
import type { Delivery } from "../protocol/delivery.ts";
import { addressOf, getWork, loadWork, type Work, workId } from "../protocol/work.ts";
import type { Runtime } from "../runtime.ts";
import type { Origin } from "../source.ts";

const CLOCK_ACTOR = "clock";
const INBOX_LIMIT = 1000;
/** Sightings are rounded to this many steps within one delay, which keeps the head small in a storm. */
const STEPS_PER_DELAY = 16;

/** The highest plausible event time in one arrival. */
interface Sighting {
  highest: number;
  landedAt: number;
  /** Whether it rests on one row, with no other to bear it out. */
  isAlone?: boolean;
}

interface ClockState {
  /** As it was at the last arrival, for a reader that has no plan. */
  delayMs: number;
  /** Where the watermark had already got to when the last arrival came. */
  floor: number;
  lastSeenAt: number;
  /** A lone row's time that is too far ahead to count until another comes near it. */
  outlier?: number;
  /** Event times, each with the moment from which it counts. Ascending in both. */
  sightings: { highest: number; countsAt: number }[];
}

/** Watches the timestamps that one bundle sends to be grouped. */
export class TimestampWatch {
  readonly #latestPlausible: number;
  #highest = START_OF_TIME;
  #highestLine = 0;
  /** The highest of any other row. */
  #second = START_OF_TIME;

  constructor(now: number) {
    this.#latestPlausible = now + MINUTE_MS;
  }

  see({ timestamp, line }: Context<unknown>): void {
    if (timestamp <= this.#second || timestamp > this.#latestPlausible) return;
    // One row is seen again for each of its windows and branches.
    if (timestamp === this.#highest && line === this.#highestLine) return;
    this.#second = Math.min(timestamp, this.#highest);
    if (timestamp < this.#highest) return;
    this.#highest = timestamp;
    this.#highestLine = line;
  }

  deliveries({ plan }: Runtime, origin: Origin | undefined): Delivery[] {
    const lane = origin && plan.laneByKey(origin.source);
    if (lane?.node.role !== "source" || lane.node.traits.bounded || this.#highest === START_OF_TIME) return [];
    if (lane.node.source.watermark) return [];
    const { landedAt } = origin!;
    const isAlone = this.#highest - this.#second > leapMs(lane.node.source.watermarkDelayMs ?? 0);
    const items: Sighting[] = [{ highest: this.#highest, landedAt, isAlone }];
    if (isAlone && this.#second > START_OF_TIME) items.push({ highest: this.#second, landedAt });
    return [{ laneKey: lane.key, actor: CLOCK_ACTOR, items }];
  }
}

/** How far one row may be ahead of all the others and still be believed. */
function leapMs(delayMs: number): number {
  return Math.max(delayMs, DAY_MS);
}

/** Leaves out the lone rows that are too far ahead of all that has been seen, and remembers the last of them. */
function believed(
  arrived: Sighting[],
  before: ClockState | undefined,
  delayMs: number,
  now: number,
): { sightings: Sighting[]; outlier?: number } {
  const sightings = arrived.filter(({ isAlone }) => !isAlone);
  const known = [...sightings, ...(before?.sightings ?? [])].map(({ highest }) => highest);
  let highest = known.reduce((a, b) => Math.max(a, b), START_OF_TIME);
  let { outlier } = before ?? {};
  const idleMs = now - (before?.lastSeenAt ?? now);
  for (const lone of arrived.filter(({ isAlone }) => isAlone).sort((a, b) => a.highest - b.highest)) {
    const isBorneOut =
      outlier !== undefined && outlier !== lone.highest && Math.abs(lone.highest - outlier) <= leapMs(delayMs);
    if (highest === START_OF_TIME || isBorneOut || lone.highest <= highest + leapMs(delayMs) + idleMs) {
      sightings.push(lone);
      highest = Math.max(highest, lone.highest);
    } else outlier = lone.highest;
  }
  return { sightings, outlier };
}

/** How long an arrival waits before it counts: the delay, and some time for a slow event about its neighbour. */
function settlingMs(delayMs: number): number {
  return delayMs + Math.min(delayMs, MINUTE_MS);
}

/** watermark = highest settled event time − delay + time for which the source has been idle */
function watermarkAt(state: ClockState, delayMs: number, now: number): number {
  const settled = state.sightings.findLast(({ countsAt }) => countsAt <= now);
  if (!settled) return state.floor;
  const idleMs = Math.max(now - state.lastSeenAt - settlingMs(delayMs), 0);
  return Math.max(state.floor, Math.min(settled.highest + idleMs, now) - delayMs);
}

/** An unbounded source's own watermark. It is worked out when read, so an idle source costs no writes. */
export async function sourceWatermark(runtime: Runtime, lane: Lane<SourceNode>): Promise<number> {
  if (lane.node.source.watermark) return lane.node.source.watermark({ runtime, scope: LIVE, lane });
  const head = await getWork(runtime, workId({ scope: LIVE, laneKey: lane.key, kind: "head", name: CLOCK_ACTOR }));
  const state = head && (await loadWork<ClockState | undefined>(runtime, head)).data;
  return state ? watermarkAt(state, lane.node.source.watermarkDelayMs ?? 0, runtime.clock.now()) : START_OF_TIME;
}

/** The watermark that a head stands for, if it is a source's clock. */
export function clockWatermark({ id, envelope }: Work, now: number): number | undefined {
  const state = addressOf(id).name === CLOCK_ACTOR ? (envelope.data as ClockState | undefined) : undefined;
  return state && watermarkAt(state, state.delayMs, now);
}

export const clockActor: Actor<ClockState, Sighting> = {
  async step(before, turn) {
    const delayMs = (turn.lane as Lane<SourceNode>).node.source.watermarkDelayMs ?? 0;
    const now = turn.attempt.runtime.clock.now();
    const taken = await turn.inbox(INBOX_LIMIT);
    if (taken.length === 0) return { state: before };

    const stepMs = Math.max(delayMs / STEPS_PER_DELAY, 1);
    const { sightings: arrived, outlier } = believed(
      taken.flatMap((entry) => entry.data),
      before,
      delayMs,
      now,
    );
    const all = arrived
      .map(({ highest, landedAt }) => ({
        highest,
        countsAt: Math.max(Math.ceil((landedAt + settlingMs(delayMs)) / stepMs) * stepMs, now),
      }))
      .concat(before?.sightings ?? [])
      .sort((a, b) => Math.max(a.countsAt, now) - Math.max(b.countsAt, now) || b.highest - a.highest);
    const sightings: ClockState["sightings"] = [];
    for (const sighting of all)
      if (sighting.highest > (sightings.at(-1)?.highest ?? START_OF_TIME)) sightings.push(sighting);

    const floor = Math.max(before?.floor ?? START_OF_TIME, ...taken.map((entry) => entry.fields.hold ?? START_OF_TIME));
    return {
      state: { delayMs, floor, lastSeenAt: now, sightings, outlier },
      taken,
      next: taken.length === INBOX_LIMIT ? "now" : undefined,
    };
  },
};
