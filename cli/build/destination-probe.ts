import { NO_FIRING } from "../../core/model/context.ts";

type Destination = (element: never, context: never) => string;

/**
 * The datasets that a destination function names whatever its row holds. It is called with two stand-ins that differ
 * in every value, and with an empty row for the other side of a condition. Branches that they miss stay unknown.
 */
export function datasetsChosenBy(destination: Destination): string[] {
  const datasetsFor = (row: (timeMs: number) => unknown): string[] => {
    const [first, second] = [Date.UTC(2001, 1, 3, 4), Date.UTC(2012, 6, 8, 9)].map((timeMs) =>
      datasetFor(destination, row(timeMs), timeMs),
    );
    return first !== undefined && first === second ? [first] : [];
  };
  return [...new Set([...datasetsFor(standIn), ...datasetsFor(() => ({}))])];
}

function datasetFor(destination: Destination, row: unknown, timeMs: number): string | undefined {
  const window = { start: timeMs, end: timeMs + 1 };
  const context = {
    timestamp: timeMs,
    window,
    pane: NO_FIRING,
    line: 1,
    file: standIn(timeMs),
    sides: standIn(timeMs),
  };
  try {
    const dataset = /^((?:[\w-]+[:.])?\w+)\.[^.]+$/.exec(String(destination(row as never, context as never)))?.[1];
    // A dataset made from a missing field is not one that the user meant.
    return /undefined|NaN/i.test(dataset ?? "") ? undefined : dataset;
  } catch {
    return undefined;
  }
}

/** Has every property and method, each of which gives itself, and reads as a date or a number. */
function standIn(timeMs: number): unknown {
  const members: Record<string | symbol, unknown> = {
    [Symbol.toPrimitive]: (hint: string) => (hint === "number" ? timeMs : new Date(timeMs).toISOString().slice(0, 10)),
    [Symbol.iterator]: () => [value, value, value, value].values(),
  };
  const value: unknown = new Proxy(() => {}, {
    get: (_, name) => (Object.hasOwn(members, name) ? members[name] : value),
    apply: () => value,
  });
  return value;
}
