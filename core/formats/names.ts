import { columnNameProblem } from "../bigquery/schema/schema.ts";

/** It leaves room for a number after it. */
const MAX_NAME_LENGTH = 290;

/** A name that BigQuery takes, and that needs no quotes where its letters are Latin: `Cost Total $` → `Cost_Total`. */
export function columnName(name: string): string {
  const words = name.normalize().match(/[\p{L}\p{M}\p{N}_]+/gu) ?? ["column"];
  const joined = words
    .join("_")
    .slice(0, MAX_NAME_LENGTH)
    .replace(/[\ud800-\udbff]$/, "");
  if (columnNameProblem(joined)) return `column${joined}`;
  return /^\d/.test(joined) ? `_${joined}` : joined;
}

/** Gives `name`, or else `name_2`, `name_3` and so on, and adds it to `taken` in lower case. */
export function freeName(name: string, taken: Set<string>): string {
  let free = name;
  for (let count = 2; taken.has(free.toLowerCase()); count++) free = `${name}_${count}`;
  taken.add(free.toLowerCase());
  return free;
}

/** What is left of a name without its case, accents, spaces and punctuation. */
export function foldName(name: string): string {
  return columnName(name)
    .normalize("NFKD")
    .replace(/_|[\u0300-\u036f]/g, "")
    .toLowerCase();
}

/** From the strictest to the loosest. */
const LIKENESSES = [(name: string) => name, (name: string) => columnName(name).toLowerCase(), foldName];

export interface Match {
  /** The column's name, or for a name that is no column, one that BigQuery takes and that no column has. */
  name: string;
  /** Its place among the columns. */
  column?: number;
}

/** Pairs the names in a file with a schema's columns. No column is given twice. */
export function matchNames(names: string[], columns: string[]): Match[] {
  const matched: (number | undefined)[] = names.map(() => undefined);
  const open = new Set(columns.keys());
  const matchBy = (likeness: (name: string) => string, candidates: string[]): void => {
    const byLikeness = new Map([...open].reverse().map((column) => [likeness(columns[column]), column]));
    candidates.forEach((name, i) => {
      const column = matched[i] === undefined ? byLikeness.get(likeness(name)) : undefined;
      if (column !== undefined && open.delete(column)) matched[i] = column;
    });
  };
  const [exactly, ...loosely] = LIKENESSES;
  matchBy(exactly, names);
  // Beside a column `id`, `ID_2` is where `ID` goes, even in a row that has no `id`.
  const [exact, anyCase] = [new Set(columns), new Set(columns.map((column) => column.toLowerCase()))];
  const isTwin = (name: string): boolean => !exact.has(name) && anyCase.has(name.toLowerCase());
  matchBy(
    exactly,
    names.map((name) => (isTwin(name) ? `${name}_2` : name)),
  );
  for (const likeness of loosely) matchBy(likeness, names);

  // A name that repeats another gets a number, which may be the name of a column.
  const taken = new Set(matched.flatMap((column) => (column === undefined ? [] : columns[column].toLowerCase())));
  const spare = names.map((name, i) => (matched[i] === undefined ? freeName(columnName(name), taken) : name));
  matchBy((name) => name.toLowerCase(), spare);
  return matched.map((column, i) => (column === undefined ? { name: spare[i] } : { name: columns[column], column }));
}
