import type { SaxesParser, SaxesTagPlain } from "saxes";
import { preview } from "../base/errors.ts";
import type { RowOf, SchemaInput } from "../bigquery/schema/schema.ts";
import type { Format, ReadableFile } from "./format.ts";
import { JSONL_RULES } from "./json/jsonl.ts";
import { badFile } from "./bad-input.ts";
import { MAX_COLUMNS, MAX_DEPTH, MAX_ROW_BYTES, rowTooLong, TOO_DEEP, TOO_WIDE } from "./limits.ts";
import { checkOptions, matching, type OptionRules } from "../base/option-rules.ts";
import { readRange } from "./readable.ts";
import { asUtf8, ENCODING_RULES, type EncodingOptions } from "./text/encoding.ts";
import { type Frame, frames, type TextRange, WHOLE_FILE } from "./text/frames.ts";
import { isUntypedIn, type RecordOptions, TypedRecords } from "./typed-records.ts";

/** How `xml()` reads. */
export interface XmlOptions<S extends SchemaInput | undefined = SchemaInput | undefined>
  extends RecordOptions<S>, EncodingOptions {
  /** The name of the element that is a row, with or without its prefix. Default: the root's children, if they agree. */
  record?: string;
}

export const XML_RULES: OptionRules<XmlOptions> = {
  ...JSONL_RULES,
  record: matching("the name of an element", /^[^\s<>/]+$/),
};

/** A parser's state cannot be stored, so a later invocation parses from the start and passes over the rows read. */
interface XmlRange {
  rowsRead: number;
}

interface Element {
  line: number;
  text: string;
  /** Where in `text` the first CDATA section starts and the last one ends. */
  literal?: [start: number, end: number];
  keepsSpace: boolean;
  isNil: boolean;
  fields: Map<string, unknown[]>;
}

const MAX_NAMES_SHOWN = 12;

const localName = (name: string): string => name.slice(name.indexOf(":") + 1);

function addField({ fields, line }: Element, name: string, value: unknown): void {
  if (fields.size > MAX_COLUMNS) throw badFile(`The element at line ${line} ${TOO_WIDE}`);
  if (!fields.get(name)?.push(value)) fields.set(name, [value]);
}

/** Without the spaces around it, which are layout, unless CDATA or `xml:space` says that they are not. */
function textOf({ text, literal, keepsSpace, fields }: Element): string {
  if (keepsSpace && (fields.size === 0 || text.trim() !== "")) return text;
  if (!literal) return text.trim();
  const [start, end] = literal;
  return text.slice(0, start).trimStart() + text.slice(start, end) + text.slice(end).trimEnd();
}

/** Attributes and children are fields, one that repeats is an array, and text beside them is the field `value`. */
function valueOf(element: Element, isRow: boolean): unknown {
  const text = textOf(element);
  if (element.fields.size === 0 && !isRow) return element.isNil ? null : text;
  if (text !== "") addField(element, "value", text);
  return Object.fromEntries(
    [...element.fields].map(([name, values]) => [name, values.length > 1 ? values : values[0]]),
  );
}

/** Builds rows from a parser's events. saxes never reads a DTD's entities, so none can reach outside the file. */
class XmlRows {
  readonly found: [row: unknown, line: number][] = [];
  readonly #parser: SaxesParser;
  readonly #record: string | undefined;
  readonly #open: Element[] = [];
  readonly #otherNames = new Set<string>();
  #rowName: string | undefined;
  #isBlank = true;
  #depth = 0;
  #line = 1;
  /** Where the parser was when it last held nothing. */
  #settledAt = 0;

  constructor(parser: SaxesParser, record: string | undefined) {
    this.#parser = parser;
    this.#record = record;
    // The parser has read one character past the name, which may be a line break.
    parser.on("opentagstart", () => (this.#line = parser.line - (parser.column === 0 ? 1 : 0)));
    parser.on("opentag", (tag) => this.#enter(tag));
    parser.on("closetag", ({ name }) => this.#leave(name));
    parser.on("text", (text) => void (this.#open.length > 0 && (this.#open.at(-1)!.text += text)));
    parser.on("cdata", (text) => {
      const element = this.#open.at(-1);
      if (element) element.literal = [element.literal?.[0] ?? element.text.length, (element.text += text).length];
    });
    parser.on("error", ({ message }) => {
      const hint = message.includes("entity") ? " Only XML's own entities are read, and none from a DOCTYPE." : "";
      throw badFile(`It is not valid XML at line ${parser.line}: ${message.replace(/^\d+:\d+: /, "")}${hint}`);
    });
  }

  write(text: string, isLast: boolean): void {
    this.#parser.write(text);
    if (this.#parser.position - this.#settledAt > MAX_ROW_BYTES) throw rowTooLong(this.#open[0]?.line ?? this.#line);
    this.#isBlank &&= text.trim() === "";
    if (!isLast || this.#isBlank) return;
    this.#parser.close();
    if (this.#rowName !== undefined || this.#otherNames.size <= 1) return;
    throw badFile(
      `It has no element ${preview(this.#record)}. Set the record option (--record) to one of ${[...this.#otherNames].join(", ")}.`,
    );
  }

  #enter({ name, attributes }: SaxesTagPlain): void {
    if (++this.#depth > MAX_DEPTH) throw badFile(`The element at line ${this.#line} ${TOO_DEEP}`);
    if (this.#open.length === 0 && !this.#startsRow(name)) {
      if (this.#otherNames.size < MAX_NAMES_SHOWN) this.#otherNames.add(name);
      this.#settledAt = this.#parser.position;
      return;
    }
    const keepsSpace = this.#open.at(-1)?.keepsSpace ?? false;
    const element: Element = { line: this.#line, text: "", keepsSpace, isNil: false, fields: new Map() };
    for (const [key, value] of Object.entries(attributes)) {
      if (key === "xsi:nil") element.isNil = value === "true" || value === "1";
      else if (key === "xml:space") element.keepsSpace = value === "preserve";
      else if (!/^xmlns(?::|$)/.test(key)) addField(element, localName(key), value);
    }
    this.#open.push(element);
  }

  #startsRow(name: string): boolean {
    const record = this.#record;
    if (record === undefined ? this.#depth !== 2 : name !== record && localName(name) !== record) return false;
    if (record === undefined && name !== (this.#rowName ?? name))
      throw badFile(`Its rows may be <${this.#rowName}> or <${name}>. Set the record option (--record) to their name.`);
    this.#rowName = name;
    return true;
  }

  #leave(name: string): void {
    this.#depth--;
    const element = this.#open.pop();
    const parent = this.#open.at(-1);
    if (parent) return addField(parent, localName(name), valueOf(element!, false));
    if (element) this.found.push([valueOf(element, true), element.line]);
    this.#settledAt = this.#parser.position;
  }
}

async function declaredEncoding(file: ReadableFile): Promise<string | undefined> {
  const name = /^<\?xml[^>]*encoding=["']([\w-]+)/.exec((await readRange(file, 0, 200)).toString("latin1"))?.[1];
  // A declaration that can be read byte by byte is not in UTF-16, whatever it says.
  return ENCODING_RULES.encoding.test(name) && !/^utf/i.test(name!) ? name : undefined;
}

/** XML, with a row for each `record` element. Without a `schema`, every value is a string. */
export function xml<const S extends SchemaInput>(options: XmlOptions<S> & { schema: S }): Format<RowOf<S>>;
export function xml<T = Record<string, unknown>>(options?: XmlOptions): Format<T>;
export function xml(options: XmlOptions = {}): Format<unknown> {
  checkOptions("xml", options, XML_RULES);
  return xmlFormat(options);
}

function xmlFormat(options: XmlOptions): Format<unknown, XmlRange> {
  const records = new TypedRecords(options);
  return {
    name: "xml",
    isUntypedText: isUntypedIn(options),
    async read(stored, range, output) {
      const { SaxesParser } = await import("saxes");
      const file = await asUtf8(stored, { encoding: options.encoding ?? (await declaredEncoding(stored)) });
      const parser = new SaxesParser();
      const rows = new XmlRows(parser, options.record);
      const parse = (text: string, _: TextRange, isLast: boolean): Frame & Pick<XmlRows, "found"> => {
        rows.write(text, isLast);
        return { length: text.length, line: parser.line, found: rows.found.splice(0) };
      };
      let rowsRead = 0;
      for await (const [{ found }] of frames(file, WHOLE_FILE, parse)) {
        const unread = found.slice(Math.max((range?.rowsRead ?? 0) - rowsRead, 0));
        rowsRead += found.length;
        if (unread.length > 0 && !(await output.proceed({ rowsRead: rowsRead - unread.length }))) return;
        for (const [row, line] of unread) records.emit(row, line, output);
      }
    },
    reread: records.reread,
  };
}
