import { inspect } from "node:util";
import { WeirflowError } from "../core/base/errors.ts";
import { parseTableSpec, tableName } from "../core/bigquery/destinations/table-spec.ts";
import { splitCounts } from "../core/operations/status/progress.ts";
import type { DeadLetter } from "../core/runtime/bundle/dead-letters.ts";
import type { Counts } from "../core/runtime/protocol/tallies.ts";
import { COLLECTED, type CollectedElement, collectedPrefix, decodeCollected } from "./instrument.ts";
import type { MemoryProject, Row } from "./memory-project.ts";

/** What a pipeline left. Rows and elements come in no particular order. */
export interface PipelineResult {
  /** The rows of a table, as `weirflow rows` prints them: INT64 and NUMERIC are strings. */
  rows: (table: string) => Row[];
  /** The rows of every table, by `dataset.table`. */
  tables: Record<string, Row[]>;
  /** The text of every file that was written or moved, by URI. */
  files: Record<string, string>;
  /** What a step in `collect` put out. */
  collection: <T = unknown>(step: string) => T[];
  /** The same, each with its timestamp, window and pane. */
  elements: <T = unknown>(step: string) => CollectedElement<T>[];
  /** All that was set aside. */
  deadLetters: DeadLetter[];
  /** `rowsRead`, `rowsWritten`, `deadLetters` and so on, as `weirflow run --json` prints them. */
  counts: Counts;
  /** The totals of `context.count`. */
  counters: Counts;
}

export async function readResult(
  project: MemoryProject,
  counts: Counts,
  given: { uris: string[]; collect: string[] },
): Promise<PipelineResult> {
  const { projectId, stagingLocation } = project.settings;
  const tables: PipelineResult["tables"] = {};
  const keyOf = (spec: string): string => tableName(parseTableSpec(spec, projectId)).replace(/^local[:.]/, "");
  for (const { tableReference } of await project.tables())
    tables[keyOf(tableName(tableReference))] = await project.rows(tableName(tableReference));

  const objects = Object.entries(await project.files(""));
  const isOutput = (uri: string): boolean =>
    !uri.startsWith(`${stagingLocation}/`) && !uri.startsWith(COLLECTED) && !given.uris.includes(uri);
  const elements = <T>(step: string): CollectedElement<T>[] => {
    if (!given.collect.includes(step)) throw new WeirflowError("usage", `Add "${step}" to the option collect.`);
    const texts = objects.filter(([uri]) => uri.startsWith(collectedPrefix(step)));
    return texts.flatMap(([, text]) => decodeCollected(text)) as CollectedElement<T>[];
  };

  const { totals, counters } = splitCounts(counts);
  const result: PipelineResult = {
    tables,
    rows(table) {
      const rows = tables[keyOf(table)] as Row[] | undefined;
      if (rows) return rows;
      throw new WeirflowError(
        "usage",
        `There is no table ${table}. There are: ${Object.keys(tables).join(", ") || "none"}.`,
      );
    },
    files: Object.fromEntries(objects.filter(([uri]) => isOutput(uri))),
    elements,
    collection: <T>(step: string) => elements<T>(step).map(({ value }) => value),
    deadLetters: await project.deadLetters(),
    counts: totals,
    counters,
  };
  // The sinks behind `collect` are the test's, and not the pipeline's.
  for (const step of new Set(given.collect)) result.counts.rowsWritten -= elements(step).length;
  if (result.counts.filesWritten)
    result.counts.filesWritten -= objects.filter(([uri]) => uri.startsWith(COLLECTED)).length;
  return result;
}

/** One line for each thing in a result that no fault may change. */
function facts(result: PipelineResult, collect: string[]): string[] {
  const show = (value: unknown): string =>
    inspect(value, { depth: null, sorted: true, breakLength: Infinity, maxArrayLength: null, maxStringLength: null });
  // Which file a line is in, and so how many headers there are, depends on how the work was cut up.
  const linesOf = ([uri, text]: [string, string]): string[] => {
    const lines = text.split("\n").filter(Boolean);
    return lines.slice(/\.[ct]sv$/.test(uri) ? 1 : 0).map((line) => `${uri.replace(/[^/]*$/, "")}: ${line}`);
  };
  return [
    ...Object.entries(result.tables).flatMap(([table, rows]) => rows.map((row) => `${table}: ${show(row)}`)),
    ...Object.entries(result.files).flatMap(linesOf),
    ...collect.flatMap((step) => result.collection(step).map((value) => `${step}: ${show(value)}`)),
    ...result.deadLetters.map(({ step, file, line, rows }) => `dead letter: ${show({ step, file, line, rows })}`),
    ...Object.entries(result.counters).map(([name, amount]) => `counter ${name}: ${amount}`),
  ];
}

/** The first few ways in which two lists differ, order aside, or undefined if they do not. */
export function describeDifference(expected: string[], actual: string[]): string | undefined {
  const balance = new Map<string, number>();
  for (const line of actual) balance.set(line, (balance.get(line) ?? 0) + 1);
  for (const line of expected) balance.set(line, (balance.get(line) ?? 0) - 1);
  const wrong = [...balance].filter(([, excess]) => excess !== 0);
  if (wrong.length === 0) return undefined;
  const shown = wrong.slice(0, 6).map(([line, excess]) => `\n  ${excess > 0 ? "extra  " : "missing"} ${line}`);
  return `${wrong.length} differ:${shown.join("")}`;
}

export function compareResults(calm: PipelineResult, other: PipelineResult, collect: string[]): string | undefined {
  return describeDifference(facts(calm, collect), facts(other, collect));
}
