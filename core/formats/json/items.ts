import { preview } from "../../base/errors.ts";
import { badFile, MAX_ROW_BYTES, rowTooLong } from "../limits.ts";
import type { Frame, Framer } from "../text/frames.ts";

/** Where in a JSON document some text starts. */
export interface Nesting {
  /** The brackets that are open, on the way to the rows. */
  open: string;
  needsComma: boolean;
  hasFoundRows: boolean;
}

export interface ItemFrame extends Frame<Nesting> {
  /** The text of each row, and the line where it starts. */
  items: string[];
  lines: number[];
}

const SPACE = /[ \t\r\n]*/y;
const SCALAR = /[^\s,:\]}]*/y;
const COLON = /[ \t\r\n]*:[ \t\r\n]*/y;
const [QUOTE, BACKSLASH] = [34, 92];
const UNFINISHED = -1;

function skip(pattern: RegExp, text: string, at: number): number {
  pattern.lastIndex = at;
  return pattern.test(text) ? pattern.lastIndex : UNFINISHED;
}

function stringEnd(text: string, open: number): number {
  for (let at = text.indexOf('"', open + 1); at >= 0; at = text.indexOf('"', at + 1)) {
    let backslashes = 0;
    while (text.charCodeAt(at - 1 - backslashes) === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return at + 1;
  }
  return UNFINISHED;
}

/** It only matches brackets and quotes. The parser judges all else. */
function valueEnd(text: string, start: number, isLast: boolean): number {
  if (text[start] === '"') return stringEnd(text, start);
  if (text[start] !== "{" && text[start] !== "[") {
    const end = skip(SCALAR, text, start);
    return end < text.length || isLast ? end : UNFINISHED;
  }
  for (let at = start, depth = 0; at < text.length && at !== UNFINISHED;) {
    const code = text.charCodeAt(at);
    at = code === QUOTE ? stringEnd(text, at) : at + 1;
    if (code === 123 || code === 91) depth++;
    else if ((code === 125 || code === 93) && --depth === 0) return at;
  }
  return UNFINISHED;
}

/** Writers differ in which characters they escape. */
function isKey(json: string, key: string): boolean {
  try {
    return JSON.parse(json) === key;
  } catch {
    return false;
  }
}

/** Finds the items of the array that `path` leads to, so that each is parsed alone and the document never whole. */
export function itemFramer(path: string[]): Framer<ItemFrame> {
  return (text, from, isLast) => {
    const state = { open: "", needsComma: false, hasFoundRows: false, ...from.state };
    const frame: ItemFrame = { items: [], lines: [], length: 0, line: from.line, state };
    const lineEnds = text.includes("\r") ? text.replace(/\r(?!\n)/g, "\n") : text;
    let lineFeed = lineEnds.indexOf("\n");
    const moveTo = (end: number): void => {
      for (; lineFeed >= 0 && lineFeed < end; frame.line++) lineFeed = lineEnds.indexOf("\n", lineFeed + 1);
      frame.length = end;
    };
    const unexpected = (at: number): Error =>
      badFile(`It is not valid JSON: line ${frame.line} has ${preview(text.slice(at, at + 20))} where it cannot be.`);

    /** Takes one bracket, comma, row or other value, and gives where that ends. */
    const step = (at: number): number => {
      const inside = state.open.at(-1);
      if (inside && text[at] === (inside === "[" ? "]" : "}")) {
        state.open = state.open.slice(0, -1);
        state.needsComma = state.open !== "";
        return at + 1;
      }
      if (state.needsComma) {
        if (text[at] !== ",") throw unexpected(at);
        state.needsComma = false;
        return at + 1;
      }
      const depth = state.open.length;
      let start = at;
      let isOnPath = depth === 0;
      if (inside === "{") {
        if (text[at] !== '"') throw unexpected(at);
        const keyEnd = stringEnd(text, at);
        if (keyEnd === UNFINISHED || skip(SPACE, text, keyEnd) === text.length) return UNFINISHED;
        if ((start = skip(COLON, text, keyEnd)) === UNFINISHED) throw unexpected(at);
        if (start === text.length) return UNFINISHED;
        isOnPath = isKey(text.slice(at, keyEnd), path[depth - 1]);
      }
      if (isOnPath && text[start] === (depth === path.length ? "[" : "{")) {
        state.open += text[start];
        state.hasFoundRows ||= depth === path.length;
        return start + 1;
      }
      const end = valueEnd(text, start, isLast);
      if (end === start) throw unexpected(start);
      if (end === UNFINISHED && depth === 0 && Buffer.byteLength(text.slice(start)) > MAX_ROW_BYTES)
        throw rowTooLong(frame.line, " If the rows are an array inside it, set the path option (--path).");
      if (end === UNFINISHED) return end;
      if (inside === "[" || path.length === 0) {
        frame.items.push(text.slice(start, end));
        frame.lines.push(frame.line);
      }
      state.needsComma = depth > 0;
      return end;
    };

    for (let end = 0; end !== UNFINISHED; end = frame.length < text.length ? step(frame.length) : UNFINISHED)
      moveTo(text.charCodeAt(end) > 32 ? end : skip(SPACE, text, end));
    // A CR at the very end may be half of a CRLF.
    if (!isLast && frame.length === text.length && text.endsWith("\r")) {
      frame.length--;
      frame.line--;
    }
    if (!isLast || from.end !== undefined) return frame;
    if (frame.length < text.length || state.open !== "")
      throw badFile(
        `It is not valid JSON: it is cut short, or a bracket or quote at line ${frame.line} is not closed.`,
      );
    if (path.length > 0 && !state.hasFoundRows)
      throw badFile(`It has no array at ${preview(path.join("."))}. Check the path option (--path).`);
    return frame;
  };
}
