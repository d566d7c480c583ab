import { isLatin1, type TextColumn } from "../../base/columns/column.ts";
import { startsOf } from "../../base/columns/rearrange.ts";

/** For fewer cells than this, a typed array's own sort is not worth the call. */
const FEW_CELLS = 24;
/** Where a 64-bit number keeps its low and its high word. */
const INDEX = 0;
const DIGIT = 1;

interface Ids {
  text: string;
  starts: Uint32Array;
  /** How many characters make a digit. */
  width: number;
}

/**
 * The indexes of cells in order of their class, and then of their ID. It is a radix sort whose digits are two or four
 * characters, with a typed array's own sort for each round: V8 is slow to compare strings, and far slower beyond Latin-1.
 */
export function sortedCells(classes: Uint32Array, { text, lengths }: TextColumn): Uint32Array {
  const words = new Uint32Array(2 * classes.length);
  setClasses(words, classes);
  /** Triples: the start and end of cells that are tied, and how many characters of their IDs have been looked at. */
  const ties: number[] = [];
  sortByDigit(words, 0, classes.length);
  noteTies(words, 0, classes.length, 0, ties);
  breakTies(words, ties, { text, starts: startsOf(lengths), width: isLatin1(text) ? 4 : 2 });
  return indexesIn(words);
}

function breakTies(words: Uint32Array, ties: number[], ids: Ids): void {
  while (ties.length > 0) {
    const depth = ties.pop()!;
    const end = ties.pop()!;
    const start = ties.pop()!;
    // Past the longest, IDs that are still tied differ only in how many NULs they end with.
    const isPastAll = setDigits(words, start, end, ids, depth) <= depth;
    if (isPastAll) setLengths(words, start, end, ids);
    sortByDigit(words, start, end);
    if (!isPastAll) noteTies(words, start, end, depth + ids.width, ties);
  }
}

/** Gives the length of the longest ID. */
function setDigits(
  words: Uint32Array,
  start: number,
  end: number,
  { text, starts, width }: Ids,
  depth: number,
): number {
  let longest = 0;
  for (let i = start; i < end; i++) {
    const cell = words[2 * i + INDEX];
    words[2 * i + DIGIT] = digitAt(text, starts[cell] + depth, starts[cell + 1], width);
    longest = Math.max(longest, starts[cell + 1] - starts[cell]);
  }
  return longest;
}

function digitAt(text: string, from: number, end: number, width: number): number {
  let digit = 0;
  for (let at = from; at < from + width; at++) digit = (digit << (32 / width)) | (at < end ? text.charCodeAt(at) : 0);
  return digit;
}

function setClasses(words: Uint32Array, classes: Uint32Array): void {
  for (let i = 0; i < classes.length; i++) {
    words[2 * i + INDEX] = i;
    words[2 * i + DIGIT] = classes[i];
  }
}

function setLengths(words: Uint32Array, start: number, end: number, { starts }: Ids): void {
  for (let i = start; i < end; i++) {
    const cell = words[2 * i + INDEX];
    words[2 * i + DIGIT] = starts[cell + 1] - starts[cell];
  }
}

function noteTies(words: Uint32Array, start: number, end: number, depth: number, ties: number[]): void {
  for (let from = start, to = start; from < end; from = to) {
    while (to < end && words[2 * to + DIGIT] === words[2 * from + DIGIT]) to++;
    if (to - from > 1) ties.push(from, to, depth);
  }
}

/** Cells with the same digit stay in the order of their indexes. */
function sortByDigit(words: Uint32Array, start: number, end: number): void {
  if (end - start >= FEW_CELLS) return void new BigUint64Array(words.buffer, 8 * start, end - start).sort();
  for (let i = start + 1; i < end; i++) {
    const cell = words[2 * i + INDEX];
    const digit = words[2 * i + DIGIT];
    let at = i;
    for (; at > start && words[2 * (at - 1) + DIGIT] > digit; at--) {
      words[2 * at + INDEX] = words[2 * (at - 1) + INDEX];
      words[2 * at + DIGIT] = words[2 * (at - 1) + DIGIT];
    }
    words[2 * at + INDEX] = cell;
    words[2 * at + DIGIT] = digit;
  }
}

function indexesIn(words: Uint32Array): Uint32Array {
  const indexes = new Uint32Array(words.length / 2);
  for (let i = 0; i < indexes.length; i++) indexes[i] = words[2 * i + INDEX];
  return indexes;
}
