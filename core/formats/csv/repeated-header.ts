import { badFile, badRow } from "../bad-input.ts";
import { NO_CONVENTIONS } from "../spelling/options.ts";
import type { Layout } from "./layout.ts";
import type { CsvOptions } from "./options.ts";
import { cellText } from "./cells.ts";
import type { RowBuilder } from "./rows.ts";

/** How a row is like the header. Exports that were joined end to end repeat theirs, and any title. */
export type Likeness = "certain" | "lone-name" | "other-case" | "other-order";

const KEEP_IT = "If it is data, set skipRepeatedHeaders: false (--no-skip-repeated-headers).";

/** A byte order mark before a quote keeps the parser from taking it for one. */
function nameIn(cell: string): string {
  const text = cellText(cell, true) ?? "";
  return (text.startsWith('\uFEFF"') ? text.slice(2, -1) : text).trim();
}

const inAnyOrder = (names: string[]): string => names.filter(Boolean).sort().join("\0");

/** Gives a test that turns nearly every row away by one character. */
export function headerLikeness(
  { header, preamble = [] }: Layout,
  options: CsvOptions,
): (cells: string[]) => Likeness | undefined {
  const probe = header.findIndex(Boolean);
  if (options.header === false || options.skipRepeatedHeaders === false || probe < 0) return () => undefined;
  const folded = header.map((name) => name.toLowerCase());
  const isLone = header.filter(Boolean).length === 1;
  const titles = new Set(isLone ? [] : preamble.map(inAnyOrder));
  const known = new Set([...folded, ...preamble.map((cells) => cells[probe]?.toLowerCase())].filter(Boolean));
  const cannotStart = new Uint8Array(128).fill(1, 33);
  for (const name of known) cannotStart[name.charCodeAt(0)] = cannotStart[name.toUpperCase().charCodeAt(0)] = 0;

  return (cells) => {
    const cell = probe < cells.length ? cells[probe] : "";
    if (cell === "") return undefined;
    const first = cell.charCodeAt(0);
    if (first < cannotStart.length && cannotStart[first] === 1) return undefined;
    if (!known.has(nameIn(cell).toLowerCase())) return undefined;
    const names = cells.map(nameIn);
    if (titles.has(inAnyOrder(names))) return "certain";
    const lower = names.map((name) => name.toLowerCase());
    if (inAnyOrder(lower) !== inAnyOrder(folded)) return undefined;
    if (lower.some((name, i) => name !== (folded[i] ?? ""))) return "other-order";
    if (cells[0].startsWith("\uFEFF")) return "certain";
    if (isLone) return "lone-name";
    return names.every((name, i) => name === (header[i] ?? "")) ? "certain" : "other-case";
  };
}

export function reorderedHeader(line: number): Error {
  return badFile(
    `Line ${line} looks like a second header, with the columns in another order. Send each export as a file of its own. ${KEEP_IT}`,
  );
}

/** Whether to leave out a row that has the header's names in their order. It throws if there is no telling. */
export function isRepeatedHeader(likeness: Likeness, builder: RowBuilder, cells: string[]): boolean {
  if (likeness === "certain") return true;
  try {
    builder.build(cells, NO_CONVENTIONS);
  } catch {
    return true;
  }
  // A list of words may well hold the name of its one column.
  if (likeness === "lone-name") return false;
  throw badRow(`The row is ambiguous: it may be the header again, in another case. If so, remove it. ${KEEP_IT}`);
}
