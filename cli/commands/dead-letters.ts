import { describeDeadLetter } from "../../core/runtime/bundle/dead-letters.ts";
import { type Filter, listDeadLetters, type ListedLetter } from "../../core/operations/dead-letters.ts";
import type { Stored } from "../../core/operations/stored.ts";
import { counted, jsonArray, printable, printAll, say } from "../terminal/output.ts";
import { type StateOptions, withStored } from "./place.ts";

type Options = StateOptions & Filter & { json?: boolean; limit?: number };

export async function deadLetters(options: Options): Promise<void> {
  await withStored(options, (all) => printAll((options.json ? jsonArray : asText)(lettersOf(all, options))));
}

async function* lettersOf(all: Stored[], { limit = Infinity, ...filter }: Options): AsyncGenerator<ListedLetter> {
  for (const stored of all) {
    for await (const letter of listDeadLetters(stored, filter)) {
      if (limit-- <= 0) return;
      yield letter;
    }
  }
}

async function* asText(letters: AsyncIterable<ListedLetter>): AsyncGenerator<string> {
  let isEmpty = true;
  for await (const { file, line, row, key, ...letter } of letters) {
    isEmpty = false;
    yield `${printable(describeDeadLetter({ ...letter, file: file ?? undefined, line: line ?? undefined }))}\n`;
    const details = [key && `key ${key}`, letter.rows > 1 && counted(letter.rows, "row"), row].filter(Boolean);
    if (details.length > 0) yield `    ${printable(details.join(", "))}\n`;
  }
  if (isEmpty) say("There are no dead letters.");
}
