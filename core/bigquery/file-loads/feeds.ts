// The stage's half of feeds that do more than append: what they need of the graph, and the columns that they add.
import { preview } from "../../base/errors.ts";
import { sortableNumber } from "../../base/keys.ts";
import type { Context } from "../../model/context.ts";
import { type GraphNode, MAIN_OUTPUT, type SinkNode, type SourceNode } from "../../plan/graph.ts";
import type { TableField, TableSchema } from "../../ports/warehouse.ts";
import { DEAD_LETTERS_OUTPUT } from "../../runtime/bundle/dead-letters.ts";
import { type LoadOptions, type MergeOptions, ORDER_COLUMN } from "./load-items.ts";
import { refuse } from "../check-options.ts";
import { columnNameProblem, findField } from "../schema/schema.ts";
import { isRecord } from "../rows/values.ts";

export const DEFAULT_SOURCE_FILE_COLUMN = "_source_file";

const ORDERED_TYPES = ["INT64", "BIGINT", "NUMERIC", "STRING", "DATE", "TIME", "DATETIME", "TIMESTAMP"];

/** The sources of a sink's rows, each with the first shuffle on its way. Logs of what went wrong are not their rows. */
export function sourcesOf(sink: SinkNode): { source: SourceNode; shuffle?: GraphNode }[] {
  const found = new Map<GraphNode, GraphNode | undefined>([[sink, undefined]]);
  const visit = (node: GraphNode): void => {
    for (const { node: input, tag } of node.inputs) {
      if (input.role === "sink" || tag === DEAD_LETTERS_OUTPUT || (input.role === "source" && tag !== MAIN_OUTPUT))
        continue;
      const shuffle = input.role === "step" || input.role === "source" ? found.get(node) : input;
      if (found.has(input) && (found.get(input) ?? !shuffle)) continue;
      found.set(input, shuffle);
      visit(input);
    }
  };
  visit(sink);
  return [...found].flatMap(([source, shuffle]) => (source.role === "source" ? [{ source, shuffle }] : []));
}

export function replacesOnChange(node: GraphNode): boolean {
  return node.role === "source" && (node.source as { onChange?: string }).onChange === "replace";
}

/** A file's rows can be replaced only while they are known to be its own, and all in one place. */
export function checkReplacing(sink: SinkNode, { fileOrder, merge }: LoadOptions): void {
  for (const { source, shuffle } of sourcesOf(sink)) {
    if (!fileOrder && !replacesOnChange(source)) continue;
    const option = fileOrder ? `replace: "perFile"` : `onChange: "replace"`;
    if (!("glob" in source.source)) refuse(`${option} needs rows from files, and "${source.name}" reads none.`);
    if (merge) refuse(`${option} and mergeOn each decide which rows stay. With mergeOn, use onChange: "append".`);
    if (shuffle) {
      refuse(
        `${option} needs each row's file, which is lost at the shuffle "${shuffle.name}". ` +
          `Write the rows before that step, or use mergeOn to correct them by key.`,
      );
    }
  }
}

/** The schema that rows are checked against and staged with. */
export function stagedSchema(schema: TableSchema, { merge, sourceFileColumn }: LoadOptions): TableSchema {
  const text = (name: string): TableField => ({ name, type: "STRING", mode: "NULLABLE" });
  if (merge) {
    checkMergeColumns(schema.fields, merge);
    return { fields: [...schema.fields, text(ORDER_COLUMN)] };
  }
  if (sourceFileColumn === undefined) return schema;
  const own = findField(schema.fields, sourceFileColumn);
  const problem =
    own && (own.type !== "STRING" || own.mode === "REPEATED")
      ? "Make it a STRING."
      : columnNameProblem(sourceFileColumn);
  if (problem) refuse(`sourceFileColumn: ${preview(sourceFileColumn)} cannot record a file. ${problem}`);
  return own ? schema : { fields: [...schema.fields, text(sourceFileColumn)] };
}

function checkMergeColumns(fields: TableField[], { keys, newestBy, deleteWhen }: MergeOptions): void {
  const check = (option: string, name: string | undefined, types: string[]): void => {
    if (name === undefined) return;
    const field = findField(fields, name) ?? refuse(`${option}: the schema has no column ${preview(name)}.`);
    if (field.mode === "REPEATED" || !types.includes(field.type))
      refuse(`${option}: the column ${preview(name)} must be one of ${types.join(", ")}, and not REPEATED.`);
  };
  for (const key of keys) check("mergeOn", key, [...ORDERED_TYPES, "BIGNUMERIC", "BOOL", "BYTES"]);
  check("newestBy", newestBy, [...ORDERED_TYPES, "FLOAT64"]);
  check("deleteWhen", deleteWhen, ["BOOL"]);
}

/** A null key would match no row, and be added again with every batch. */
export function requiringKeys({ fields }: TableSchema, merge: MergeOptions | undefined): TableField[] {
  const required = [...(merge?.keys ?? []), merge?.newestBy ?? ""].map((name) => findField(fields, name));
  return fields.map((field) => (required.includes(field) ? { ...field, mode: "REQUIRED" } : field));
}

/** Adds to a row the column that its feed needs, if it needs one. */
export function rowStamper({
  merge,
  sourceFileColumn,
}: LoadOptions): ((row: unknown, at: Context<unknown>) => unknown) | undefined {
  const column = merge ? ORDER_COLUMN : sourceFileColumn;
  if (column === undefined) return undefined;
  const valueAt = merge ? rowOrder() : (at: Context<unknown>) => at.file?.uri ?? null;
  return (row, at) => (isRecord(row) ? { ...row, [column]: valueAt(at) } : row);
}

/** Text that sorts later files and lines last, or after a shuffle later windows and panes. */
function rowOrder(): (at: Context<unknown>) => string {
  const counter = (count: number): string => count.toString(36).padStart(8, "0");
  let rows = 0;
  let last: { of: unknown; prefix: string } | undefined;
  return ({ file, line, window, pane, timestamp }) => {
    if (last?.of !== (file ?? window)) {
      const prefix = file
        ? `${sortableNumber(file.updated)} ${file.name} ${file.generation.padStart(20, "0")}`
        : sortableNumber(window.end);
      last = { of: file ?? window, prefix };
    }
    const place = file ? counter(line) : counter(pane.index) + sortableNumber(timestamp);
    return `${last.prefix} ${place}${counter(rows++)}`;
  };
}
