import { type Frame, LINE_BREAK, type TextRange } from "./frames.ts";

export interface LineFrame extends Frame {
  text: string;
  lines: string[];
}

/** Lines end in LF, CRLF or CR. */
export function frameLines(text: string, from: TextRange, isLast: boolean): LineFrame {
  // A CR at the very end may be half of a CRLF.
  const settled = !isLast && text.endsWith("\r") ? text.slice(0, -1) : text;
  const lines = settled.split(settled.includes("\r") ? LINE_BREAK : "\n");
  const unfinished = isLast && lines.at(-1) !== "" ? "" : lines.pop()!;
  return { text, lines, length: settled.length - unfinished.length, line: from.line + lines.length };
}

export const LINE_FEED = 10;
export const CARRIAGE_RETURN = 13;

/** Where the next line starts, given where a line break does. */
export function afterBreak(text: string, at: number): number {
  return text.charCodeAt(at) === CARRIAGE_RETURN && text.startsWith("\n", at + 1) ? at + 2 : at + 1;
}
