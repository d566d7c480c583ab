import { describeDeadLetter } from "../../core/runtime/bundle/dead-letters.ts";
import { listDeadLetters, type ListedLetter } from "../../core/operations/dead-letters.ts";
import type { Filter, Stored } from "../../core/operations/stored.ts";
import { counted, jsonArray, printable, printAll, say } from "../terminal/output.ts";
import { filterOf, type StateOptions, withStored } from "./place.ts";

type Options = StateOptions & Filter & { json?: boolean; limit?: number };

export async function deadLetters(options: Options): Promise<void> {
  const isFiltered = Object.values(filterOf(options)).some((value) => value !== undefined);
  await withStored(options, (all) => {
    const letters = lettersOf(all, options);
    return printAll(options.json ? jsonArray(letters) : asText(letters, isFiltered));
  });
}

async function* lettersOf(all: Stored[], options: Options): AsyncGenerator<ListedLetter> {
  let { limit = Infinity } = options;
  for (const stored of all) {
    for await (const letter of listDeadLetters(stored, filterOf(options))) {
      if (limit-- <= 0) return;
      yield letter;
    }
  }
}

async function* asText(letters: AsyncIterable<ListedLetter>, isFiltered: boolean): AsyncGenerator<string> {
  let isEmpty = true;
  for await (const { file, line, row, key, ...letter } of letters) {
    isEmpty = false;
    yield `${printable(describeDeadLetter({ ...letter, file: file ?? undefined, line: line ?? undefined }))}\n`;
    const details = [key && `key ${key}`, letter.rows > 1 && counted(letter.rows, "row"), row].filter(Boolean);
    if (details.length > 0) yield `    ${printable(details.join(", "))}\n`;
  }
  if (isEmpty) say(isFiltered ? "No dead letter matches." : "There are no dead letters.");
}
