import { createScanner, type JSONScanner } from "jsonc-parser";
import { preview } from "../../base/errors.ts";
import { badFile } from "../bad-input.ts";
import { MAX_ROW_BYTES, rowTooLong } from "../limits.ts";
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

const UNFINISHED = -1;
/** The scanner's `ScanError.UnexpectedEndOfString`. */
const OPEN_STRING = 2;
const CLOSING_QUOTE = /(?<!\\)"/g;
const objectOf = (inner: string, most: number): string =>
  String.raw`\{[^"{}]*(?:(?:"[^"\\]*"|${inner})[^"{}]*){0,${most}}\}`;
/** A small object with no escape. Most rows are, and the scanner is spared decoding values that are parsed later. */
const PLAIN_OBJECT = new RegExp([20, 50, 500].reduce(objectOf, "[]"), "y");

/** jsonc-parser's tokens, over text that may stop anywhere. It goes on past a bad token, so that costs only its row. */
class Tokens {
  /** Where the current token starts, and its first character, which is `""` at the end of the text. */
  start = 0;
  first = "";
  readonly #text: string;
  readonly #isLast: boolean;
  readonly #scanner: JSONScanner;

  constructor(text: string, isLast: boolean) {
    this.#text = text;
    this.#isLast = isLast;
    this.#scanner = createScanner(text, true);
  }

  get end(): number {
    return this.#scanner.getPosition();
  }

  /** That of a string, without its escapes. */
  get value(): string {
    return this.#scanner.getTokenValue();
  }

  next(): string {
    this.#scanner.scan();
    this.start = this.#scanner.getTokenOffset();
    this.first = this.start < this.#text.length ? this.#text[this.start] : "";
    if (this.first !== '"' || Number(this.#scanner.getTokenError()) !== OPEN_STRING) return this.first;
    // The scanner stops at a line break, and would take the quote that closes the string for one that opens another.
    CLOSING_QUOTE.lastIndex = this.end;
    if (!CLOSING_QUOTE.test(this.#text)) return (this.first = "");
    this.#scanner.setPosition(CLOSING_QUOTE.lastIndex);
    return this.first;
  }

  /** Passes over the value that the current token begins, and gives where that ends. The parser judges what is in it. */
  skipValue(): number {
    if (!"{[".includes(this.first)) return this.first === '"' ? this.end : this.#skipWord();
    for (let depth = 0, token = this.first; token !== ""; token = this.next()) {
      if (token === "[" || (token === "{" && !this.#skipPlainObject())) depth++;
      else if (token === "]" || token === "}") depth--;
      if (depth === 0) return this.end;
    }
    return UNFINISHED;
  }

  #skipPlainObject(): boolean {
    PLAIN_OBJECT.lastIndex = this.start;
    if (!PLAIN_OBJECT.test(this.#text)) return false;
    this.#scanner.setPosition(PLAIN_OBJECT.lastIndex);
    return true;
  }

  /** `-Infinity` and `007` are several tokens, and one bad value. */
  #skipWord(): number {
    let end: number;
    do end = this.end;
    while (!'"[]{},:'.includes(this.next()) && this.start === end);
    this.#scanner.setPosition(end);
    return end < this.#text.length || this.#isLast ? end : UNFINISHED;
  }
}

/** Finds the items of the array that `path` leads to, so that each is parsed alone and the document never whole. */
export function itemFramer(path: string[]): Framer<ItemFrame> {
  return (text, from, isLast) => {
    const state = { open: "", needsComma: false, hasFoundRows: false, ...from.state };
    const frame: ItemFrame = { items: [], lines: [], length: 0, line: from.line, state };
    const tokens = new Tokens(text, isLast);
    const lineEnds = text.includes("\r") ? text.replace(/\r(?!\n)/g, "\n") : text;
    let lineFeed = lineEnds.indexOf("\n");
    const moveTo = (end: number): void => {
      for (; lineFeed >= 0 && lineFeed < end; frame.line++) lineFeed = lineEnds.indexOf("\n", lineFeed + 1);
      frame.length = end;
    };
    const refuse = (): number => {
      // The last token may be only the start of a comment.
      if (tokens.first === "" || (!isLast && tokens.first === "/" && tokens.end === text.length)) return UNFINISHED;
      const found = preview(text.slice(tokens.start, tokens.start + 20));
      moveTo(tokens.start);
      throw badFile(`It is not valid JSON: line ${frame.line} has ${found} where it cannot be.`);
    };

    /** Takes one bracket, comma, row or other value, and gives where that ends. */
    const step = (): number => {
      const inside = state.open.at(-1);
      if (inside && tokens.first === (inside === "[" ? "]" : "}")) {
        state.open = state.open.slice(0, -1);
        state.needsComma = state.open !== "";
        return tokens.end;
      }
      if (state.needsComma) {
        if (tokens.first !== ",") return refuse();
        state.needsComma = false;
        return tokens.end;
      }
      const depth = state.open.length;
      let isOnPath = depth === 0;
      if (inside === "{") {
        if (tokens.first !== '"') return refuse();
        isOnPath = tokens.value === path[depth - 1];
        if (tokens.next() !== ":") return refuse();
        tokens.next();
      }
      const { start, first } = tokens;
      if (isOnPath && first === (depth === path.length ? "[" : "{")) {
        state.open += first;
        state.hasFoundRows ||= depth === path.length;
        return tokens.end;
      }
      if ("]},:".includes(first)) return refuse();
      const end = tokens.skipValue();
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

    // A frame ends at the edge of a token, since what follows the last may be half of a comment or of a CRLF.
    let isCut = false;
    while (!isCut && (tokens.next() !== "" || tokens.start < text.length)) {
      moveTo(tokens.start);
      const end = step();
      if (!(isCut = end === UNFINISHED)) moveTo(end);
    }
    if (!isLast || from.end !== undefined) return frame;
    if (isCut || state.open !== "")
      throw badFile(
        `It is not valid JSON: it is cut short, or a bracket or quote at line ${frame.line} is not closed.`,
      );
    if (path.length > 0 && !state.hasFoundRows)
      throw badFile(`It has no array at ${preview(path.join("."))}. Check the path option (--path).`);
    return frame;
  };
}
