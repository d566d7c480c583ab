import { DAY_MS, MINUTE_MS, START_OF_TIME } from "../../base/time.ts";
import type { SourceNode } from "../../plan/graph.ts";
import { type Lane, LIVE } from "../../plan/plan.ts";
import type { Actor } from "../protocol/actor.ts";
import type { Delivery } from "../protocol/delivery.ts";
import { getWork, loadWork, workId } from "../protocol/work.ts";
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
}

interface ClockState {
  /** Where the watermark had already got to when the last arrival came. */
  floor: number;
  lastSeenAt: number;
  /** Event times, each with the moment from which it counts. Ascending in both. */
  sightings: { highest: number; countsAt: number }[];
}

/** Watches the timestamps that one bundle sends to be grouped. */
export class TimestampWatch {
  readonly #latestPlausible: number;
  #highest = START_OF_TIME;
  #second = START_OF_TIME;

  constructor(now: number) {
    this.#latestPlausible = now + MINUTE_MS;
  }

  see(timestamp: number): void {
    if (timestamp <= this.#second || timestamp === this.#highest || timestamp > this.#latestPlausible) return;
    this.#second = Math.min(timestamp, this.#highest);
    this.#highest = Math.max(timestamp, this.#highest);
  }

  deliveries({ plan }: Runtime, origin: Origin | undefined): Delivery[] {
    const lane = origin && plan.laneByKey(origin.source);
    if (lane?.node.role !== "source" || lane.node.traits.bounded || this.#highest === START_OF_TIME) return [];
    const standsAlone = this.#highest - this.#second > Math.max(lane.node.source.watermarkDelayMs ?? 0, DAY_MS);
    const highest = standsAlone && this.#second > START_OF_TIME ? this.#second : this.#highest;
    const sighting: Sighting = { highest, landedAt: origin!.landedAt };
    return [{ laneKey: lane.key, actor: CLOCK_ACTOR, items: [sighting] }];
  }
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
  const head = await getWork(runtime, workId({ scope: LIVE, laneKey: lane.key, kind: "head", name: CLOCK_ACTOR }));
  const state = head && (await loadWork<ClockState | undefined>(runtime, head)).data;
  return state ? watermarkAt(state, lane.node.source.watermarkDelayMs ?? 0, runtime.clock.now()) : START_OF_TIME;
}

export const clockActor: Actor<ClockState, Sighting> = {
  async step(before, turn) {
    const delayMs = (turn.lane as Lane<SourceNode>).node.source.watermarkDelayMs ?? 0;
    const now = turn.attempt.runtime.clock.now();
    const taken = await turn.inbox(INBOX_LIMIT);
    if (taken.length === 0) return { state: before };

    const stepMs = Math.max(delayMs / STEPS_PER_DELAY, 1);
    const arrived = taken.flatMap((entry) => entry.data);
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
      state: { floor, lastSeenAt: now, sightings },
      taken,
      next: taken.length === INBOX_LIMIT ? "now" : undefined,
    };
  },
};
