import { readReceipts } from "../io/files/receipts.ts";
import {
  type DeadLetter,
  deadLetterDocuments,
  type DeadLetters,
  letterFrames,
  wholeRow,
} from "../runtime/bundle/dead-letters.ts";
import type { Filter, Stored } from "./stored.ts";

/** A dead letter as people see it. `file` and `line` are null where it has none. */
export interface ListedLetter extends Omit<DeadLetter, "file" | "line" | "element" | "rawContext" | "marks"> {
  file: string | null;
  line: number | null;
  pipeline: string;
  /** When it was set aside. */
  at: string;
}

/** One entry for a file none of whose rows could be read. A bounded run stores each row, since it replays no files. */
async function wholeFileLetter(stored: Stored, data: DeadLetters): Promise<DeadLetter | undefined> {
  const { count, origin } = data;
  if (count <= 1 || !origin?.file || data.redeliver) return undefined;
  const { uri, generation } = origin.file;
  const receipts = (await readReceipts(stored.documents, uri)).filter((each) => each.generation === generation);
  const last = receipts.at(-1);
  if (last?.type !== "read" || last.rowsRead !== count || last.failure !== undefined) return undefined;
  for await (const [{ step, line, reason, element }] of letterFrames(stored, data)) {
    // A few rows that only a later step refused are more use with their own lines.
    if (element && count <= 100) break;
    const why = `All ${count} of its rows are bad. The first, at line ${line}, step "${step}": ${reason}`;
    return { step, file: uri, rows: count, reason: why };
  }
  return undefined;
}

export async function* listDeadLetters(stored: Stored, filter: Filter = {}): AsyncGenerator<ListedLetter> {
  const { since = -Infinity, until = Infinity } = filter;
  for await (const { data, fields } of deadLetterDocuments(stored)) {
    const { at = 0 } = fields;
    if (at < since || at > until) continue;
    const common = { pipeline: stored.name, at: new Date(at).toISOString() };
    const summary = await wholeFileLetter(stored, data);
    for await (const frame of summary ? [[summary]] : letterFrames(stored, data)) {
      for (const letter of frame) {
        const { file = null, line, element, rawContext, marks, ...rest } = letter;
        if (filter.file === undefined || file?.includes(filter.file))
          yield { file, line: line || null, ...rest, row: wholeRow(letter), ...common };
      }
    }
  }
}
