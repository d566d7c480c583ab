// Partitioning and clustering.
import { findField } from "../../../bigquery/schema/schema.ts";
import { duckdbIdentifier as quote } from "../../duckdb-names.ts";
import type { TableField, TableLayout } from "../../warehouse.ts";
import { inUtc } from "./columns.ts";
import { invalid, literal } from "./names.ts";

/** A real column here, where BigQuery has a pseudocolumn. */
export const PARTITION_TIME = "_PARTITIONTIME";
export const MAX_PARTITIONS_PER_TABLE = 10_000;
const MAX_CLUSTERING_FIELDS = 4;
const CLUSTERING_TYPES = /^(STRING|INT64|NUMERIC|BIGNUMERIC|BOOL|DATE|DATETIME|TIMESTAMP|GEOGRAPHY)$/;
const DECORATOR_FORMATS = { YEAR: "%Y", MONTH: "%Y%m", DAY: "%Y%m%d", HOUR: "%Y%m%d%H" };

export type Partitioning = "none" | "column" | "ingestion-time";

export function partitioningOf({ timePartitioning, rangePartitioning }: TableLayout): Partitioning {
  if (rangePartitioning || timePartitioning?.field) return "column";
  return timePartitioning ? "ingestion-time" : "none";
}

/** Just the layout of a table or a job, with its defaults filled in. */
export function layoutOf({ timePartitioning, rangePartitioning, clustering }: TableLayout): TableLayout {
  return {
    ...(timePartitioning && { timePartitioning: { ...timePartitioning, type: timePartitioning.type ?? "DAY" } }),
    ...(rangePartitioning && { rangePartitioning }),
    ...(clustering && { clustering }),
  };
}

/** Equal for layouts that BigQuery takes to be the same. */
export function describeLayout({
  timePartitioning: time,
  rangePartitioning: byRange,
  clustering,
}: TableLayout): string {
  const parts = [
    time && `interval(type:${time.type}${time.field ? `,field:${time.field}` : ""})`,
    byRange && `range(${[byRange.field, byRange.range.start, byRange.range.end, byRange.range.interval].join()})`,
    clustering && `clustering(${clustering.fields.join()})`,
  ];
  return parts.filter(Boolean).join(" ").toLowerCase() || "none";
}

export function checkLayout(layout: TableLayout, fields: TableField[]): void {
  const { timePartitioning: time, rangePartitioning: byRange, clustering } = layout;
  const checkField = (use: string, name: string, types: RegExp): void => {
    const field = findField(fields, name);
    if (!field) throw invalid(`The field ${name} specified for ${use} cannot be found in the schema.`);
    if (!types.test(field.type) || field.mode === "REPEATED") {
      throw invalid(`The field ${name} is ${field.mode} ${field.type}, which cannot be used for ${use}.`);
    }
  };
  if (time && byRange) throw invalid("A table cannot have both time and range partitioning.");
  if (time && !Object.hasOwn(DECORATOR_FORMATS, time.type)) throw invalid(`Invalid partitioning type ${time.type}.`);
  if (time?.field) {
    const types = time.type === "HOUR" ? /^(TIMESTAMP|DATETIME)$/ : /^(TIMESTAMP|DATETIME|DATE)$/;
    checkField(`${time.type} partitioning`, time.field, types);
  }
  if (byRange) {
    checkField("range partitioning", byRange.field, /^INT64$/);
    const { start, end, interval } = byRange.range ?? {};
    const isWhole = [start, end, interval].every((bound) => /^-?\d+$/.test(bound));
    if (!isWhole || BigInt(interval) <= 0n || BigInt(start) >= BigInt(end)) {
      throw invalid("Range partitioning needs whole numbers, a start before its end, and an interval above zero.");
    }
  }
  if (clustering && !(clustering.fields?.length > 0 && clustering.fields.length <= MAX_CLUSTERING_FIELDS)) {
    throw invalid(`Clustering takes from 1 to ${MAX_CLUSTERING_FIELDS} fields.`);
  }
  for (const name of clustering?.fields ?? []) checkField("clustering", name, CLUSTERING_TYPES);
}

/** SQL for the decorator of a row's partition, in a partitioned table. */
export function partitionIdSql({ timePartitioning: time, rangePartitioning: byRange }: TableLayout): string {
  const column = quote(byRange?.field ?? time?.field ?? PARTITION_TIME);
  const ofValue = (id: string): string => `(CASE WHEN ${column} IS NULL THEN '__NULL__' ELSE ${id} END)`;
  if (!byRange) return ofValue(`strftime(${inUtc(column)}, ${literal(DECORATOR_FORMATS[time!.type])})`);
  const { start, end, interval } = byRange.range;
  const first = `(${column} - (${column}::HUGEINT - (${start})) % ${interval})::VARCHAR`;
  return ofValue(`if(${column} >= ${start} AND ${column} < ${end}, ${first}, '__UNPARTITIONED__')`);
}

/** The instant at which a time decorator's partition starts, in RFC 3339. */
export function partitionStart(partition: string): string {
  const [, year, month = "01", day = "01", hour = "00"] = /^(\d{4})(\d\d)?(\d\d)?(\d\d)?$/.exec(partition) ?? [];
  return `${year}-${month}-${day}T${hour}:00:00.000Z`;
}

export function checkDecorator(layout: TableLayout, partition: string): void {
  if (partitioningOf(layout) === "none") {
    throw invalid(`Cannot use the partition decorator $${partition} on a table that is not partitioned.`);
  }
  if (!namesPartition(layout, partition)) {
    throw invalid(`Invalid partition decorator $${partition} for a table with ${describeLayout(layout)}.`);
  }
}

function namesPartition(layout: TableLayout, partition: string): boolean {
  if (partition === "__NULL__") return partitioningOf(layout) === "column";
  if (layout.timePartitioning) {
    const start = partitionStart(partition);
    const digits = DECORATOR_FORMATS[layout.timePartitioning.type].length + "YY".length;
    return partition.length === digits && new Date(start).toJSON() === start;
  }
  if (!/^-?\d+$/.test(partition)) return partition === "__UNPARTITIONED__";
  const { start, end, interval } = layout.rangePartitioning!.range;
  const first = BigInt(partition);
  return first >= BigInt(start) && first < BigInt(end) && (first - BigInt(start)) % BigInt(interval) === 0n;
}
