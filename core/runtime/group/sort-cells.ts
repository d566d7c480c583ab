import { compareIds } from "./cells.ts";

/** Fewer cells than this are compared with one another. */
const FEW_CELLS = 8;
/** Where a 64-bit number keeps its low and its high word. */
const [INDEX, DIGIT] = [0, 1];

/**
 * The indexes of cells in order of their class, and then of their ID. It is a radix sort whose digits are two
 * characters, with a typed array's own sort for each round: V8 is slow to compare strings, and far slower beyond Latin-1.
 */
export function sortedCells(classes: Uint32Array, ids: string[]): Uint32Array {
  const pairs = new BigUint64Array(ids.length);
  const words = new Uint32Array(pairs.buffer);
  setClasses(words, classes);
  /** Triples: the start and end of cells that are tied, and how many characters of their IDs have been looked at. */
  const ties: number[] = [];
  pairs.sort();
  noteTies(words, 0, ids.length, 0, ties);
  breakTies(pairs, words, ties, ids);
  return indexesIn(words);
}

function breakTies(pairs: BigUint64Array, words: Uint32Array, ties: number[], ids: string[]): void {
  while (ties.length > 0) {
    const depth = ties.pop()!;
    const end = ties.pop()!;
    const start = ties.pop()!;
    if (end - start < FEW_CELLS) {
      sortByComparing(words, start, end, ids);
      continue;
    }
    // Past the longest, IDs that are still tied differ only in how many NULs they end with.
    const isPastAll = setDigits(words, start, end, ids, depth) <= depth;
    if (isPastAll) setLengths(words, start, end, ids);
    pairs.subarray(start, end).sort();
    if (!isPastAll) noteTies(words, start, end, depth + 2, ties);
  }
}

function setClasses(words: Uint32Array, classes: Uint32Array): void {
  for (let i = 0; i < classes.length; i++) {
    words[2 * i + INDEX] = i;
    words[2 * i + DIGIT] = classes[i];
  }
}

/** Gives the length of the longest ID. */
function setDigits(words: Uint32Array, start: number, end: number, ids: string[], depth: number): number {
  let longest = 0;
  for (let i = start; i < end; i++) {
    const id = ids[words[2 * i + INDEX]];
    const first = depth < id.length ? id.charCodeAt(depth) : 0;
    words[2 * i + DIGIT] = (first << 16) | (depth + 1 < id.length ? id.charCodeAt(depth + 1) : 0);
    longest = Math.max(longest, id.length);
  }
  return longest;
}

function setLengths(words: Uint32Array, start: number, end: number, ids: string[]): void {
  for (let i = start; i < end; i++) words[2 * i + DIGIT] = ids[words[2 * i + INDEX]].length;
}

function noteTies(words: Uint32Array, start: number, end: number, depth: number, ties: number[]): void {
  for (let from = start, to = start; from < end; from = to) {
    while (to < end && words[2 * to + DIGIT] === words[2 * from + DIGIT]) to++;
    if (to - from > 1) ties.push(from, to, depth);
  }
}

function sortByComparing(words: Uint32Array, start: number, end: number, ids: string[]): void {
  for (let i = start + 1; i < end; i++) {
    const cell = words[2 * i + INDEX];
    let at = i;
    for (; at > start && compareIds(ids[words[2 * (at - 1) + INDEX]], ids[cell]) > 0; at--)
      words[2 * at + INDEX] = words[2 * (at - 1) + INDEX];
    words[2 * at + INDEX] = cell;
  }
}

function indexesIn(words: Uint32Array): Uint32Array {
  const indexes = new Uint32Array(words.length / 2);
  for (let i = 0; i < indexes.length; i++) indexes[i] = words[2 * i + INDEX];
  return indexes;
}
