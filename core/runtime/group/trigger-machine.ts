import type { Trigger } from "../../model/triggers.ts";

/** What a trigger remembers of one window: a number for each of its parts that needs one. A stored format. */
export type Slots = number[];

export interface Moment {
  /** Whether the watermark has passed the end of the window. */
  hasEnded: boolean;
  now: number;
}

/** A trigger, ready to run. It keeps no state of its own, so one serves every window. */
export interface TriggerMachine {
  reset(slots: Slots): void;
  onRows(slots: Slots, rows: number, moment: Moment): void;
  isReady(slots: Slots, moment: Moment): boolean;
  /** Says whether the trigger has finished. */
  fire(slots: Slots, moment: Moment): boolean;
  /** For when two windows become one. */
  merge(into: Slots, from: Slots): void;
  /** The times by the clock that it waits for. */
  dueTimes(slots: Slots): number[];
}

export function compileTrigger(root: Trigger): TriggerMachine {
  let slotCount = 0;
  const compile = (trigger: Trigger): TriggerMachine => {
    switch (trigger.type) {
      case "count":
        return counting(slotCount++, trigger.count);
      case "processingTime":
        return timing(slotCount++, trigger.delayMs);
      case "watermark": {
        const [early, late] = [trigger.early, trigger.late].map((part) => part && repeating(compile(part)));
        return watching(slotCount++, early, late);
      }
      case "repeatedly":
        return repeating(compile(trigger.parts[0]));
      case "each":
        return inTurn(slotCount++, trigger.parts.map(compile));
      default:
        return together(trigger.type, trigger.parts.map(compile));
    }
  };
  return compile(root);
}

function counting(slot: number, count: number): TriggerMachine {
  return {
    reset: (slots) => void (slots[slot] = 0),
    onRows: (slots, rows) => void (slots[slot] += rows),
    isReady: (slots) => slots[slot] >= count,
    fire: () => true,
    merge: (into, from) => void (into[slot] += from[slot]),
    dueTimes: () => [],
  };
}

function timing(slot: number, delayMs: number): TriggerMachine {
  return {
    reset: (slots) => void (slots[slot] = Infinity),
    onRows: (slots, _, { now }) => void (slots[slot] = Math.min(slots[slot], now + delayMs)),
    isReady: (slots, { now }) => slots[slot] <= now,
    fire: () => true,
    merge: (into, from) => void (into[slot] = Math.min(into[slot], from[slot])),
    dueTimes: (slots) => (slots[slot] === Infinity ? [] : [slots[slot]]),
  };
}

function repeating(part: TriggerMachine): TriggerMachine {
  return {
    ...part,
    fire(slots, moment) {
      if (part.fire(slots, moment)) part.reset(slots);
      return false;
    },
  };
}

/** What triggers that go through phases have in common. The slot holds the phase. */
function phased(slot: number, phases: (TriggerMachine | undefined)[]): Omit<TriggerMachine, "fire"> {
  return {
    reset(slots) {
      slots[slot] = 0;
      for (const phase of phases) phase?.reset(slots);
    },
    onRows: (slots, rows, moment) => phases[slots[slot]]?.onRows(slots, rows, moment),
    isReady: (slots, moment) => phases[slots[slot]]?.isReady(slots, moment) ?? false,
    merge(into, from) {
      into[slot] = Math.min(into[slot], from[slot]);
      for (const phase of phases) phase?.merge(into, from);
    },
    dueTimes: (slots) => phases[slots[slot]]?.dueTimes(slots) ?? [],
  };
}

function watching(slot: number, early: TriggerMachine | undefined, late: TriggerMachine | undefined): TriggerMachine {
  const phases = phased(slot, [early, late]);
  const isOnTime = (slots: Slots, { hasEnded }: Moment): boolean => hasEnded && slots[slot] === 0;
  return {
    ...phases,
    onRows(slots, rows, moment) {
      // A session that had ended has grown past the watermark again.
      if (!moment.hasEnded && slots[slot] === 1) phases.reset(slots);
      phases.onRows(slots, rows, moment);
    },
    isReady: (slots, moment) => isOnTime(slots, moment) || phases.isReady(slots, moment),
    fire(slots, moment) {
      if (!isOnTime(slots, moment)) return (slots[slot] === 0 ? early : late)!.fire(slots, moment);
      phases.reset(slots);
      slots[slot] = 1;
      return !late;
    },
  };
}

function inTurn(slot: number, parts: TriggerMachine[]): TriggerMachine {
  return {
    ...phased(slot, parts),
    fire(slots, moment) {
      const part = parts[slots[slot]];
      if (!part.fire(slots, moment)) return false;
      part.reset(slots);
      return ++slots[slot] === parts.length;
    },
  };
}

function together(type: "any" | "all" | "orFinally", parts: TriggerMachine[]): TriggerMachine {
  const ready = (slots: Slots, moment: Moment): TriggerMachine[] => parts.filter((part) => part.isReady(slots, moment));
  return {
    reset: (slots) => parts.forEach((part) => part.reset(slots)),
    onRows: (slots, rows, moment) => parts.forEach((part) => part.onRows(slots, rows, moment)),
    isReady: (slots, moment) => ready(slots, moment).length >= (type === "all" ? parts.length : 1),
    fire(slots, moment) {
      if (type === "orFinally" && parts[1].isReady(slots, moment)) return true;
      const finished = ready(slots, moment).filter((part) => part.fire(slots, moment));
      // One that has finished can be waited for again, while the others go on.
      for (const part of finished) part.reset(slots);
      return finished.length >= (type === "all" ? parts.length : 1);
    },
    merge: (into, from) => parts.forEach((part) => part.merge(into, from)),
    dueTimes: (slots) => parts.flatMap((part) => part.dueTimes(slots)),
  };
}
