// Results go to standard output, and everything else to standard error.
import { stripVTControlCharacters } from "node:util";

const writeResult = process.stdout.write.bind(process.stdout);
const CHUNK_LENGTH = 64 * 1024;

// The callback of each write deals with it.
process.stdout.on("error", () => {});
process.stderr.on("error", () => {});

/** From here on, what the user's code prints cannot end up among the results. */
export function reserveStandardOutput(): void {
  process.stdout.write = process.stderr.write.bind(process.stderr);
}

/** Waits until the text is written. False if the reader has gone, as `head` does once it has enough. */
export function print(text: string): Promise<boolean> {
  return new Promise((resolve, reject) =>
    writeResult(text, (error?: NodeJS.ErrnoException | null) => {
      if (!error || error.code === "EPIPE" || error.code === "ERR_STREAM_DESTROYED") resolve(!error);
      else reject(error);
    }),
  );
}

/** Prints in flat memory, and asks for no more once the reader has gone. */
export async function printAll(texts: AsyncIterable<string> | Iterable<string>): Promise<void> {
  let chunk = "";
  for await (const text of texts) {
    if ((chunk += text).length < CHUNK_LENGTH) continue;
    if (!(await print(chunk))) return;
    chunk = "";
  }
  await print(chunk);
}

export async function* jsonArray(items: AsyncIterable<unknown> | Iterable<unknown>): AsyncGenerator<string> {
  let isFirst = true;
  for await (const item of items) {
    yield `${isFirst ? "[\n" : ",\n"}${JSON.stringify(item)}`;
    isFirst = false;
  }
  yield isFirst ? "[]\n" : "\n]\n";
}

/** Text from rows and file names on one line, with nothing left in it that a terminal would obey. */
export function printable(text: string): string {
  return stripVTControlCharacters(text).replace(/\p{Cc}/gu, (character) =>
    character < " " ? JSON.stringify(character).slice(1, -1) : "\ufffd",
  );
}

/** Tells the user something, on standard error. */
export function say(text: string): void {
  const clearProgress = process.stderr.isTTY ? "\r\x1b[K" : "";
  process.stderr.write(`${clearProgress}${text.split("\n").map(printable).join("\n")}\n`);
}

/** 1234567 as 1,234,567. `toLocaleString` would cost a short run a good part of its time. */
export function grouped(count: number): string {
  return String(Math.round(count)).replace(/\B(?=(\d{3})+$)/g, ",");
}

export function counted(count: number, noun: string): string {
  return `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Rows of cells in columns that line up. */
export function aligned(rows: string[][], indent = ""): string[] {
  const cells = rows.map((row) => row.map(printable));
  const widths = cells[0].map((_, i) => cells.reduce((widest, row) => Math.max(widest, row[i].length), 0));
  return cells.map(
    (row) => `${(indent + row.map((cell, i) => cell.padEnd(Math.min(widths[i], 80))).join("  ")).trimEnd()}\n`,
  );
}
