import { decodeValues, encodeValues } from "../../base/codec.ts";
import { BadValueError, messageOf, preview, WeirflowError } from "../../base/errors.ts";
import { digest } from "../../base/hash.ts";
import { SizeMeter } from "../../base/values.ts";
import { MissingParamError } from "../../model/params.ts";
import type { Window } from "../../model/windows.ts";
import { documentPages } from "../../ports/documents.ts";
import type { Ports } from "../../ports/index.ts";
import { unless } from "../../ports/service-error.ts";
import { userCodeAt } from "../../base/user-code.ts";
import { type Block, BlockWriter, FRAME_BYTES, readFrames } from "../protocol/blocks.ts";
import type { Delivery } from "../protocol/delivery.ts";
import type { Staging } from "../protocol/staging.ts";
import { type LoadedWork, loadWork, type NewWork, parseWork, uniqueName } from "../protocol/work.ts";
import type { Origin } from "../source.ts";
import type { StoredElement } from "../task.ts";

/** A row that a source could not read. */
export interface Rejection {
  line: number;
  error: unknown;
  /** The row as it was. */
  raw: string;
  /** What else the format needs to read `raw` again, such as a header. */
  rawContext?: unknown;
}

/** A row that was set aside, or a whole file or batch of them. */
export interface DeadLetter {
  /** The name of the step that set it aside. */
  step: string;
  /** What is wrong, and where it is known, the fix. */
  reason: string;
  /** The URI of the file that it came from. */
  file?: string;
  /** Where the row starts, from 1. */
  line?: number;
  /** The `file:line` of the user's code that threw, or that added the step which refused the element. */
  thrownAt?: string;
  /** The column to blame, if one is. */
  column?: string;
  /** A preview of that column's value. */
  value?: string;
  /** Where it came from, if it has passed a GroupByKey. */
  key?: string;
  /** The element's window, unless its file and line say all. */
  window?: Window;
  /** The row as it was, or a preview of the element. */
  row?: string;
  /** How many rows it covers. */
  rows: number;
  /** What to send through `step` again: an encoded `StoredElement`, or `row` with this context. */
  element?: Uint8Array;
  /** What else the format needs to read `row` again, such as a header. */
  rawContext?: unknown;
  /** The `stepMarks` of the revision that set it aside, by which a replay finds `step` again. */
  marks?: string;
}

/** Stored in the place of marks that are those of the letter before. */
const DITTO = "";

/** What a dead-letter document holds: all the letters of one commit, or of one file. */
export interface DeadLetters {
  laneKey: string;
  count: number;
  blocks: Block[];
  origin?: Origin;
  /** For a batch that a destination refused: what a replay delivers again, in place of sending letters through a step. */
  redeliver?: { delivery: Delivery; origin?: Origin }[];
}

/** The output of every stage's first node that carries the stage's dead letters. */
export const DEAD_LETTERS_OUTPUT = "dead-letters";

/** The columns of a table for `p.deadLetters()`. */
export const deadLetterSchema =
  "at:TIMESTAMP,step:STRING,reason:STRING,file:STRING,line:INT64,column:STRING,value:STRING,key:STRING,row:STRING,rows:INT64";

/** An element of `p.deadLetters()`. It fits `deadLetterSchema`. */
export type DeadLetterRow = {
  /** When it was set aside. */
  at: string;
  /** The name of the step that set it aside. */
  step: string;
  /** What is wrong, and where it is known, the fix. */
  reason: string;
  /** The URI of the file that it came from. */
  file: string | null;
  /** Where the row starts, from 1. */
  line: number | null;
  /** The column to blame, if one is. */
  column: string | null;
  /** A preview of that column's value. */
  value: string | null;
  /** A preview of its key, if it has passed a GroupByKey. */
  key: string | null;
  /** The row as it was, or the element that the step was given. */
  row: string | null;
  /** How many rows it covers. */
  rows: number;
};

/** The row as it was, or all of the element as JSON. */
export function wholeRow({ row, element }: DeadLetter): string | undefined {
  if (!element) return row;
  const [{ value }] = decodeValues<StoredElement>(Buffer.from(element));
  return (
    JSON.stringify(value, (_, part: unknown) => {
      if (typeof part === "bigint" || (typeof part === "number" && !Number.isFinite(part))) return String(part);
      if (part instanceof Uint8Array) return Buffer.from(part).toString("base64");
      return part instanceof Map || part instanceof Set ? [...part] : part;
    }) ?? row
  );
}

export function deadLetterRow(letter: DeadLetter, now: number): DeadLetterRow {
  const { step, reason, file = null, line = null, column = null, value = null, key = null, rows } = letter;
  const row = wholeRow(letter) ?? null;
  return { at: new Date(now).toISOString(), step, reason, file, line, column, value, key, row, rows };
}

/** Among the `names` of every document that holds dead letters of this file. */
export function deadLettersName(uri: string): string {
  return `dead-${digest(uri)}`;
}

export function deadLetterPrefix(scope?: string): string {
  return scope === undefined ? "dead~" : `dead~${scope}~`;
}

/** It throws an error again if no row can be to blame for it. */
export function letterFor(step: string, error: unknown): DeadLetter {
  if (error instanceof MissingParamError) throw error;
  const reason = error instanceof Error || typeof error === "string" ? messageOf(error) : preview(error);
  const letter = { step, reason, rows: 1 };
  if (error instanceof BadValueError) return { ...letter, column: error.column, value: error.value };
  const thrownAt = userCodeAt(error instanceof WeirflowError ? error.cause : error);
  return thrownAt === undefined ? letter : { ...letter, thrownAt };
}

export function elementDetails(element: StoredElement): Pick<DeadLetter, "row" | "element"> {
  const row = preview(element.value);
  try {
    return { row, element: encodeValues([element]) };
  } catch {
    // It cannot be replayed, but it is still accounted for.
    return { row };
  }
}

export function describeDeadLetter({ file, line, step, reason, thrownAt, row }: DeadLetter): string {
  const place = file === undefined ? "" : `${file}${line ? `, line ${line}` : ""}, `;
  const thrown = thrownAt === undefined ? "" : ` (thrown at ${thrownAt}${row === undefined ? "" : `, given ${row}`})`;
  return `${place}step "${step}": ${reason}${thrown}`;
}

/** Collects one bundle's dead letters in flat memory. */
export class DeadLetterWriter {
  count = 0;
  first: DeadLetter | undefined;
  readonly #blocks: BlockWriter;
  #frame: DeadLetter[] = [];
  #size = new SizeMeter();
  #marks: string | undefined;

  constructor(staging: Staging) {
    this.#blocks = new BlockWriter(staging, 16 * 1024);
  }

  add(letter: DeadLetter): void {
    this.first ??= letter;
    this.count += letter.rows;
    const stored = letter.marks !== undefined && letter.marks === this.#marks ? { ...letter, marks: DITTO } : letter;
    this.#marks = letter.marks;
    this.#frame.push(stored);
    this.#size.add(stored);
    if (this.#size.bytes > FRAME_BYTES) this.#endFrame();
  }

  flush(): Promise<void> {
    return this.#blocks.flush();
  }

  async finish(): Promise<Block[]> {
    this.#endFrame();
    const block = await this.#blocks.endBlock();
    await this.#blocks.close();
    return block ? [block] : [];
  }

  #endFrame(): void {
    this.#blocks.addFrame(this.#frame);
    this.#frame = [];
    this.#marks = undefined;
    this.#size = new SizeMeter();
  }
}

/** The document for some dead letters, or none if there are none. */
export function deadLetterWork({ clock }: Ports, scope: string, letters: DeadLetters, origin?: Origin): NewWork[] {
  if (letters.blocks.length === 0) return [];
  const fields = { at: clock.now(), names: origin?.file && [deadLettersName(origin.file.uri)] };
  // Kept in the data: on the envelope it would make the file look as if its rows were still on their way.
  return [{ id: deadLetterPrefix(scope) + uniqueName(clock), fields, data: { ...letters, origin } }];
}

/** The ports that reading what has been stored takes. */
export type StoredState = Pick<Ports, "documents" | "objects">;

export async function* deadLetterDocuments(
  state: StoredState,
  scope?: string,
): AsyncGenerator<LoadedWork<DeadLetters>> {
  for await (const page of documentPages(state.documents, "work", deadLetterPrefix(scope), 100)) {
    for (const document of page) {
      // A replay may have taken it meanwhile.
      const loaded = await unless("not-found", loadWork<DeadLetters>(state as Ports, parseWork(document)));
      if (loaded) yield loaded;
    }
  }
}

export async function* letterFrames({ objects }: StoredState, { blocks }: DeadLetters): AsyncGenerator<DeadLetter[]> {
  for (const block of blocks) {
    for await (const frame of readFrames<DeadLetter>(objects, block)) {
      for (const [i, letter] of frame.entries()) if (letter.marks === DITTO) letter.marks = frame[i - 1].marks;
      yield frame;
    }
  }
}

export async function* readDeadLetters(state: StoredState, scope?: string): AsyncGenerator<DeadLetter> {
  for await (const { data } of deadLetterDocuments(state, scope)) {
    for await (const frame of letterFrames(state, data)) for (const { marks, ...letter } of frame) yield letter;
  }
}

export async function firstDeadLetter(ports: Ports, scope: string): Promise<DeadLetter | undefined> {
  for await (const letter of readDeadLetters(ports, scope)) return letter;
  return undefined;
}
