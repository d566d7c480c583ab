import { type DeadLetter, deadLetterDocuments, letterFrames, wholeRow } from "../runtime/bundle/dead-letters.ts";
import type { Filter, Stored } from "./stored.ts";

/** A dead letter as people see it. `file` and `line` are null where it has none. */
export interface ListedLetter extends Omit<DeadLetter, "file" | "line" | "element" | "rawContext" | "marks"> {
  file: string | null;
  line: number | null;
  pipeline: string;
  /** When it was set aside. */
  at: string;
}

export async function* listDeadLetters(stored: Stored, filter: Filter = {}): AsyncGenerator<ListedLetter> {
  const { since = -Infinity, until = Infinity } = filter;
  for await (const { data, fields } of deadLetterDocuments(stored)) {
    const { at = 0 } = fields;
    if (at < since || at > until) continue;
    const common = { pipeline: stored.name, at: new Date(at).toISOString() };
    for await (const frame of letterFrames(stored, data)) {
      for (const letter of frame) {
        const { file = null, line, element, rawContext, marks, ...rest } = letter;
        if (filter.file === undefined || file?.includes(filter.file))
          yield { file, line: line || null, ...rest, row: wholeRow(letter), ...common };
      }
    }
  }
}
