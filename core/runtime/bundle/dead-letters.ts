import { encodeValues } from "../../base/codec.ts";
import { BadValueError, messageOf, preview } from "../../base/errors.ts";
import { SizeMeter } from "../../base/values.ts";
import type { Window } from "../../model/windows.ts";
import type { Ports } from "../../ports/index.ts";
import { type Block, BlockWriter, FRAME_BYTES, readFrames } from "../protocol/blocks.ts";
import type { Staging } from "../protocol/staging.ts";
import { listWork, loadWork, type NewWork, uniqueName } from "../protocol/work.ts";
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
  step: string;
  reason: string;
  file?: string;
  line?: number;
  column?: string;
  value?: string;
  /** Where it came from, if it has passed a GroupByKey. */
  key?: string;
  window?: Window;
  /** The row as it was, or a preview of the element. */
  row?: string;
  /** How many rows it covers. */
  rows: number;
  /** What to send through `step` again: an encoded `StoredElement`, or `row` with this context. */
  element?: Uint8Array;
  rawContext?: unknown;
}

/** What a dead-letter document holds: all the letters of one commit, or of one file. */
export interface DeadLetters {
  laneKey: string;
  count: number;
  blocks: Block[];
}

export function deadLetterPrefix(scope?: string): string {
  return scope === undefined ? "dead~" : `dead~${scope}~`;
}

export function letterFor(step: string, error: unknown): DeadLetter {
  const letter = { step, reason: messageOf(error), rows: 1 };
  return error instanceof BadValueError ? { ...letter, column: error.column, value: error.value } : letter;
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

export function describeDeadLetter({ file, line, step, reason }: DeadLetter): string {
  const place = file === undefined ? "" : `${file}${line ? `, line ${line}` : ""}, `;
  return `${place}step "${step}": ${reason}`;
}

/** Collects one bundle's dead letters in flat memory. */
export class DeadLetterWriter {
  count = 0;
  first: DeadLetter | undefined;
  readonly #blocks: BlockWriter;
  #frame: DeadLetter[] = [];
  #size = new SizeMeter();

  constructor(staging: Staging) {
    this.#blocks = new BlockWriter(staging, 16 * 1024);
  }

  add(letter: DeadLetter): void {
    this.first ??= letter;
    this.count += letter.rows;
    this.#frame.push(letter);
    this.#size.add(letter);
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
    this.#size = new SizeMeter();
  }
}

/** The document for some dead letters, or none if there are none. */
export function deadLetterWork({ clock }: Ports, scope: string, letters: DeadLetters, origin?: Origin): NewWork[] {
  if (letters.blocks.length === 0) return [];
  // Kept in the data: on the envelope it would make the file look as if its rows were still on their way.
  return [
    { id: deadLetterPrefix(scope) + uniqueName(clock), fields: { at: clock.now() }, data: { ...letters, origin } },
  ];
}

export async function* readDeadLetters(ports: Ports, scope?: string): AsyncGenerator<DeadLetter> {
  const limit = 100;
  for (let after: string | undefined; ;) {
    const page = await listWork(ports, deadLetterPrefix(scope), limit, after);
    for (const work of page) {
      for (const block of (await loadWork<DeadLetters>(ports, work)).data.blocks) {
        for await (const frame of readFrames<DeadLetter>(ports.objects, block)) yield* frame;
      }
    }
    if (page.length < limit) return;
    after = page[limit - 1].id;
  }
}

export async function firstDeadLetter(ports: Ports, scope: string): Promise<DeadLetter | undefined> {
  for await (const letter of readDeadLetters(ports, scope)) return letter;
  return undefined;
}
