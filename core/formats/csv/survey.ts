import type { ReadableFile } from "../format.ts";
import { type DateOrder, parseMoment, provenOrder } from "../spelling/dates.ts";
import { type DecimalMark, provenMark } from "../spelling/numbers.ts";
import type { Conventions, ConventionsOf } from "../spelling/options.ts";
import { DATED_TYPES, NUMBER_TYPES } from "../spelling/text-values.ts";
import { frames } from "../text/frames.ts";
import type { Layout } from "./layout.ts";
import { cellText } from "./cells.ts";
import { csvFramer } from "./records.ts";
import { namedWidth } from "./rows.ts";

/** How far into a file to look for a value that settles a spelling. */
const SURVEY_BYTES = 64 * 1024 * 1024;

/** A typed column, and where its cells are. */
export interface PlacedColumn {
  name: string;
  type: string;
  index: number;
}

/** Thrown by `conventionsOf` for a column that has not been surveyed. Call `settle`, and read the row again. */
export class Unsettled extends Error {
  readonly column: string;

  constructor(column: string) {
    super(`The spellings of column "${column}" are not settled.`);
    this.column = column;
  }
}

/** The decimal mark for a column with no proof of its own, given what the file's other columns prove. */
export function likelyMark(proven: DecimalMark[], delimiter: string): Conventions["decimalMark"] {
  const marks = new Set(proven);
  // Files with decimal commas are saved with semicolons, and hardly ever with commas.
  if (marks.size === 0) return delimiter === ";" ? "unknown" : undefined;
  return marks.size > 1 || (delimiter === "," && marks.has(",")) ? "unknown" : proven[0];
}

/**
 * Settles whether a column has decimal commas, or the day before the month, by the first value in the file that can be
 * read only one way. That does not depend on who asks, so all splits agree. A file in plain spellings is never surveyed.
 */
export class Survey {
  readonly settled = new Map<string, Conventions>();
  readonly #file: ReadableFile;
  readonly #layout: Layout;
  readonly #columns: PlacedColumn[];

  constructor(file: ReadableFile, layout: Layout, columns: PlacedColumn[]) {
    this.#file = file;
    this.#layout = layout;
    this.#columns = columns.filter(({ type }) => NUMBER_TYPES.has(type) || DATED_TYPES.has(type));
  }

  readonly conventionsOf: ConventionsOf = (column) => {
    const conventions = this.settled.get(column);
    if (!conventions) throw new Unsettled(column);
    return conventions;
  };

  async settle(column: string): Promise<void> {
    const layout = this.#layout;
    const width = namedWidth(layout.header);
    const framer = csvFramer(layout);
    // The row that the limit cuts through is left out, by never telling the framer that the text is the last.
    const isCut = this.#file.isSeekable === false || this.#file.sizeBytes > SURVEY_BYTES;
    const range = { ...layout.body, end: SURVEY_BYTES };
    const cutting: typeof framer = (text, from, isLast) =>
      framer(text, from, isLast && (!isCut || from.start + Buffer.byteLength(text) < SURVEY_BYTES));
    for await (const [frame] of frames(this.#file, range, cutting)) {
      const rows = frame.cells().filter((cells) => cells.length >= width);
      for (const each of this.#columns) if (!this.settled.has(each.name)) this.#seekProof(each, rows);
      if (this.settled.has(column)) return;
    }

    const proven = [...this.settled.values()];
    const orders = new Set(proven.flatMap(({ dateOrder }): DateOrder[] => (dateOrder ? [dateOrder] : [])));
    const shared = {
      decimalMark: likelyMark(
        proven.flatMap(({ decimalMark }) => (decimalMark as DecimalMark) ?? []),
        layout.delimiter,
      ),
      dateOrder: orders.size === 1 ? [...orders][0] : undefined,
    };
    for (const name of [column, ...this.#columns.map(({ name }) => name)])
      if (!this.settled.has(name)) this.settled.set(name, shared);
  }

  #seekProof({ name, type, index }: PlacedColumn, rows: string[][]): void {
    const isNumber = NUMBER_TYPES.has(type);
    for (const cells of rows) {
      const text = cellText(cells[index] ?? "", true)?.trim();
      if (!text) continue;
      const decimalMark = isNumber ? provenMark(text) : undefined;
      const dateOrder = isNumber || text[4] === "-" ? undefined : provenOrder(parseMoment(text));
      if (decimalMark || dateOrder) return void this.settled.set(name, { decimalMark, dateOrder });
    }
  }
}
