import { BadValueError, invalidPipeline, preview } from "../../base/errors.ts";
import { A_FLAG, ANYTHING, checkOptions } from "../../base/option-rules.ts";
import type { TableField, TableLayout, TableReference, TableSchema } from "../../ports/warehouse.ts";
import type { RangePartitioning, TimePartitioning } from "../options.ts";
import { findField } from "../schema/schema.ts";
import { decoratorOf } from "./table-spec.ts";
import { valueReader } from "../rows/values.ts";

export const MAX_PARTITIONS_PER_JOB = 4000;
const MAX_CLUSTERING_COLUMNS = 4;
/** How many digits name a partition of each type. */
const ID_LENGTHS = { YEAR: 4, MONTH: 6, DAY: 8, HOUR: 10 };

export type Partitioning = "none" | "column" | "ingestion-time";

export interface LayoutInput {
  timePartitioning?: TimePartitioning;
  rangePartitioning?: RangePartitioning;
  clustering?: { fields: readonly string[] };
}

export function partitioningOf({ timePartitioning, rangePartitioning }: TableLayout): Partitioning {
  return (rangePartitioning ?? timePartitioning?.field) ? "column" : timePartitioning ? "ingestion-time" : "none";
}

/** Only the partitioning and clustering that something has. */
export function layoutOf({ timePartitioning, rangePartitioning, clustering }: TableLayout = {}): TableLayout {
  return {
    ...(timePartitioning && { timePartitioning }),
    ...(rangePartitioning && { rangePartitioning }),
    ...(clustering && { clustering }),
  };
}

/** What a new table needs for a decorator to make sense, if nothing else was said. */
export function layoutForDecorator(table: TableReference): TableLayout {
  const type = (["YEAR", "MONTH", "DAY", "HOUR"] as const).find(
    (each) => ID_LENGTHS[each] === decoratorOf(table)?.length,
  );
  return type ? { timePartitioning: { type } } : {};
}

const TIME_RULES = { type: ANYTHING, field: ANYTHING, expirationMs: ANYTHING, requirePartitionFilter: A_FLAG };

/** Checks a layout, against the schema if that is known, and gives it as BigQuery spells it. */
export function parseLayout(
  { timePartitioning: time, rangePartitioning: range, clustering }: LayoutInput,
  schema?: TableSchema,
): TableLayout {
  const checkColumn = (option: string, name: unknown, types?: string[]): void => {
    const field = typeof name === "string" && schema ? findField(schema.fields, name) : undefined;
    if (
      typeof name === "string" &&
      (!schema || (field && field.mode !== "REPEATED" && (types?.includes(field.type) ?? true)))
    )
      return;
    const kind = types ? `a ${types.join(" or ")} column` : "a column";
    throw invalidPipeline(`${option}: ${preview(name)} is not ${kind} of the schema. Name one that is.`);
  };
  if (time && range) throw invalidPipeline("A table has timePartitioning or rangePartitioning. Give only one.");
  const layout: TableLayout = {};
  if (time) {
    const { type = "DAY", field, expirationMs } = time;
    if (typeof time !== "object" || !Object.hasOwn(ID_LENGTHS, type))
      throw invalidPipeline(
        `timePartitioning: write it like { type: "DAY", field: "day" }, with HOUR, DAY, MONTH or YEAR.`,
      );
    checkOptions("timePartitioning", time, TIME_RULES);
    if (field !== undefined)
      checkColumn("timePartitioning", field, ["TIMESTAMP", "DATETIME", ...(type === "HOUR" ? [] : ["DATE"])]);
    layout.timePartitioning = { ...time, type, expirationMs: expirationMs?.toString() };
  }
  if (range) {
    checkColumn("rangePartitioning", range.field, ["INT64", "BIGINT"]);
    const [start, end, interval] = [range.range?.start, range.range?.end, range.range?.interval].map(String);
    if (
      ![start, end, interval].every((text) => /^-?\d+$/.test(text)) ||
      BigInt(interval) <= 0 ||
      BigInt(start) >= BigInt(end)
    )
      throw invalidPipeline(
        "rangePartitioning: give a range of whole numbers, like { start: 0, end: 100, interval: 10 }.",
      );
    layout.rangePartitioning = { field: range.field, range: { start, end, interval } };
  }
  if (clustering) {
    const fields = Array.isArray(clustering.fields) ? [...(clustering.fields as string[])] : [];
    if (fields.length === 0 || fields.length > MAX_CLUSTERING_COLUMNS)
      throw invalidPipeline(`clustering: list one to four columns, like { fields: ["country"] }.`);
    for (const name of fields) checkColumn("clustering", name);
    layout.clustering = { fields };
  }
  return layout;
}

/**
 * Gives the ID of the partition that a row falls in, and refuses a row outside the partition that `table` names.
 * Undefined unless a column decides the partition.
 */
export function partitionFinder(
  table: TableReference,
  layout: TableLayout,
  fields: TableField[],
): ((row: Record<string, unknown>) => string) | undefined {
  const field = findField(fields, layout.rangePartitioning?.field ?? layout.timePartitioning?.field ?? "");
  if (!field) return undefined;
  const read = valueReader({ ...field, mode: "NULLABLE" }, { wideIntegers: true });
  const idOf = layout.rangePartitioning
    ? rangeIds(layout.rangePartitioning.range)
    : timeIds(layout.timePartitioning!.type);
  const decorator = decoratorOf(table);
  const lowerName = field.name.toLowerCase();
  let last = { value: null as unknown, id: "__NULL__" };
  return (row) => {
    let value = row[field.name];
    if (value === undefined) value = Object.entries(row).find(([name]) => name.toLowerCase() === lowerName)?.[1];
    if (value !== last.value || value instanceof Date) {
      const checked = read(value);
      last = { value, id: checked === null ? "__NULL__" : idOf(checked as never) };
    }
    if (decorator === undefined || decorator === last.id) return last.id;
    throw new BadValueError(
      field.name,
      value,
      `is in the partition ${last.id}, and the row is bound for ${decorator}.`,
    );
  };
}

function timeIds(type: keyof typeof ID_LENGTHS): (time: string) => string {
  const length = ID_LENGTHS[type];
  return (time) =>
    time < "1960" || time >= "2160"
      ? "__UNPARTITIONED__"
      : (time.slice(0, 4) + time.slice(5, 7) + time.slice(8, 10) + time.slice(11, 13)).slice(0, length);
}

function rangeIds(range: { start: string; end: string; interval: string }): (value: number | bigint) => string {
  const [start, end, interval] = [range.start, range.end, range.interval].map(BigInt);
  return (value) =>
    value < start || value >= end ? "__UNPARTITIONED__" : String(BigInt(value) - ((BigInt(value) - start) % interval));
}
