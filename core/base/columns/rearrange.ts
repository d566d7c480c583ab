import { type Column, isLatin1, NO_VALUES } from "./column.ts";

/** Gives the next so many values. */
export type Cutter = (count: number) => Column;

/**
 * Moves each value to its destination without making it again, and gives the result piece by piece. It goes through one
 * column at a time, reading in order and writing out of order, which misses the cache far less than fetching rows does.
 */
export function rearranged(column: Column, destinations: Uint32Array): Cutter {
  const cut = rangesOf(column, destinations);
  let done = 0;
  return (count) => (count === 0 ? NO_VALUES : cut(done, (done += count)));
}

/** The ranges must be asked for in order. */
function rangesOf(column: Column, destinations: Uint32Array): (from: number, to: number) => Column {
  switch (column.type) {
    case "null":
      return (from, to) => ({ type: "null", length: to - from });
    case "number": {
      const numbers = moveNumbers(column.numbers, destinations);
      return (from, to) => ({ type: "number", numbers: numbers.subarray(from, to) });
    }
    case "boolean": {
      const flags = moveBytes(column.flags, destinations);
      return (from, to) => ({ type: "boolean", flags: flags.subarray(from, to) });
    }
    case "string": {
      const lengths = moveCounts(column.lengths, destinations);
      const starts = startsOf(lengths);
      const codes = isLatin1(column.text) ? new Uint8Array(column.text.length) : new Uint16Array(column.text.length);
      moveTexts(column.text, column.lengths, destinations, starts, codes);
      const [bytes, width] = [Buffer.from(codes.buffer), codes.BYTES_PER_ELEMENT];
      return (from, to) => {
        const text = bytes.toString(width === 1 ? "latin1" : "utf16le", width * starts[from], width * starts[to]);
        return { type: "string", text, lengths: lengths.subarray(from, to) };
      };
    }
    case "list": {
      const lengths = moveCounts(column.lengths, destinations);
      const starts = startsOf(lengths);
      const cut = rearranged(column.inner, itemDestinations(column.lengths, destinations, starts));
      return (from, to) => ({
        type: "list",
        lengths: lengths.subarray(from, to),
        inner: cut(starts[to] - starts[from]),
      });
    }
    case "union": {
      const moved = moveBytes(column.choices, destinations);
      const [places, totals] = [placesOf(moved), tally(moved)];
      const cutters = column.columns.map((inner, choice) =>
        rearranged(inner, chosenDestinations(column.choices, choice, destinations, places, totals[choice])),
      );
      return (from, to) => {
        const choices = moved.subarray(from, to);
        const counts = tally(choices);
        return { type: "union", choices, columns: cutters.map((cut, choice) => cut(counts[choice])) };
      };
    }
    case "tuple":
    case "record": {
      const cutters = column.columns.map((inner) => rearranged(inner, destinations));
      const head = { ...column, columns: [] };
      return (from, to) => ({ ...head, columns: cutters.map((cut) => cut(to - from)) });
    }
    default: {
      const [{ type }, values] = [column, moveItems(column.values, destinations)];
      return (from, to) => ({ type, values: values.slice(from, to) });
    }
  }
}

// These are alike, but V8 makes a loop fast for only one type of array.

function moveNumbers(numbers: Float64Array, destinations: Uint32Array): Float64Array {
  const moved = new Float64Array(numbers.length);
  for (let i = 0; i < numbers.length; i++) moved[destinations[i]] = numbers[i];
  return moved;
}

export function moveCounts(counts: Uint32Array, destinations: Uint32Array): Uint32Array {
  const moved = new Uint32Array(counts.length);
  for (let i = 0; i < counts.length; i++) moved[destinations[i]] = counts[i];
  return moved;
}

function moveBytes(bytes: Uint8Array, destinations: Uint32Array): Uint8Array {
  const moved = new Uint8Array(bytes.length);
  for (let i = 0; i < bytes.length; i++) moved[destinations[i]] = bytes[i];
  return moved;
}

function moveItems(items: readonly unknown[], destinations: Uint32Array): unknown[] {
  const moved = [...items];
  for (let i = 0; i < items.length; i++) moved[destinations[i]] = items[i];
  return moved;
}

function moveTexts(
  text: string,
  lengths: Uint32Array,
  destinations: Uint32Array,
  starts: Uint32Array,
  codes: Uint8Array | Uint16Array,
): void {
  for (let i = 0, from = 0; i < lengths.length; i++) {
    for (let to = starts[destinations[i]], end = from + lengths[i]; from < end;) codes[to++] = text.charCodeAt(from++);
  }
}

/** Where each of some runs starts, and where the last ends. */
export function startsOf(lengths: Uint32Array): Uint32Array {
  const starts = new Uint32Array(lengths.length + 1);
  for (let i = 0; i < lengths.length; i++) starts[i + 1] = starts[i] + lengths[i];
  return starts;
}

function itemDestinations(lengths: Uint32Array, destinations: Uint32Array, starts: Uint32Array): Uint32Array {
  const ofItems = new Uint32Array(starts[lengths.length]);
  for (let i = 0, item = 0; i < lengths.length; i++) {
    for (let to = starts[destinations[i]], end = item + lengths[i]; item < end;) ofItems[item++] = to++;
  }
  return ofItems;
}

function tally(choices: Uint8Array): Uint32Array {
  const counts = new Uint32Array(256);
  for (let i = 0; i < choices.length; i++) counts[choices[i]]++;
  return counts;
}

/** Where each value of a union is in the column that it chose. */
function placesOf(choices: Uint8Array): Uint32Array {
  const [places, counts] = [new Uint32Array(choices.length), new Uint32Array(256)];
  for (let i = 0; i < choices.length; i++) places[i] = counts[choices[i]]++;
  return places;
}

function chosenDestinations(
  choices: Uint8Array,
  choice: number,
  destinations: Uint32Array,
  places: Uint32Array,
  count: number,
): Uint32Array {
  const ofChosen = new Uint32Array(count);
  for (let i = 0, next = 0; i < choices.length; i++)
    if (choices[i] === choice) ofChosen[next++] = places[destinations[i]];
  return ofChosen;
}
