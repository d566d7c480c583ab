// Dispositions, decorators and partition limits, which load, copy and query jobs share.
import {
  type LoadConfiguration,
  type Table,
  type TableField,
  type TableLayout,
  type TableReference,
  warehouseError,
  type WriteDisposition,
} from "../../warehouse.ts";
import { fieldsOf, sqlNameOf, type StoredTable } from "./catalogue.ts";
import { widened } from "./columns.ts";
import type { JobContext } from "./job-context.ts";
import {
  checkDecorator,
  describeLayout,
  MAX_PARTITIONS_PER_TABLE,
  PARTITION_TIME,
  partitionIdSql,
  partitioningOf,
  partitionStart,
} from "./layout.ts";
import { invalid, literal, splitDecorator, tableKey } from "./names.ts";
import { fieldsAfterAppend } from "./schemas.ts";

const MAX_PARTITIONS_PER_JOB = 4000;
const INCOMING = `temp.main."weirflow-incoming"`;

export interface TableWrite extends Pick<LoadConfiguration, "createDisposition" | "schemaUpdateOptions"> {
  destinationTable: TableReference;
  writeDisposition: WriteDisposition;
  fields: TableField[];
  /** For a new table. An existing one must have the same, unless this is empty. */
  layout?: TableLayout;
  /** For a new table. */
  properties?: Partial<Table>;
  /** A query for the rows, or undefined for none. It is asked for once the destination is known to take them. */
  rows(): Promise<string | undefined>;
  /** Whether the rows come with a `_PARTITIONTIME` that they keep. */
  hasPartitionTime?: boolean;
}

/** Gives the number of rows written. */
export async function writeTable(context: JobContext, write: TableWrite): Promise<number> {
  const { reference, partition } = splitDecorator(write.destinationTable);
  const table = await prepareDestination(context, write, reference, partition);
  const rows = await write.rows();
  const truncates = write.writeDisposition.startsWith("WRITE_TRUNCATE");
  if (truncates)
    context.catalogue.database.defer(`DELETE FROM ${sqlNameOf(table)} ${wherePartition(table, partition)}`);
  return rows === undefined ? 0 : insertRows(context, table, partition, rows, write);
}

/** Adds the rows of a query to a table that has all their fields, and gives their number. */
export async function insertRows(
  context: JobContext,
  table: StoredTable,
  partition: string | undefined,
  rows: string,
  write: Pick<TableWrite, "fields" | "hasPartitionTime">,
): Promise<number> {
  const { database } = context.catalogue;
  const name = sqlNameOf(table);
  const columns = widened(fieldsOf(table), write.fields);
  const partitioning = partitioningOf(table.resource);
  if (partitioning === "none") return database.run(`INSERT INTO ${name} SELECT ${columns.join()} FROM (${rows})`);

  if (partitioning === "ingestion-time") {
    const time = partition === undefined ? new Date(context.now).toISOString() : partitionStart(partition);
    const ofThisJob = `date_trunc('${table.resource.timePartitioning!.type}', TIMESTAMPTZ ${literal(time)})`;
    columns.push(write.hasPartitionTime && partition === undefined ? PARTITION_TIME : ofThisJob);
  }
  database.defer(`CREATE TEMP TABLE ${INCOMING} AS FROM ${name} LIMIT 0`);
  const count = await database.run(`INSERT INTO ${INCOMING} SELECT ${columns.join()} FROM (${rows})`);
  await checkPartitions(context, table, partition);
  database.defer(`INSERT INTO ${name} FROM ${INCOMING}; DROP TABLE ${INCOMING}`);
  return count;
}

/** A WHERE clause for the rows that a decorator names, or nothing without one. */
export function wherePartition({ resource }: StoredTable, partition: string | undefined): string {
  if (partition === undefined) return "";
  checkDecorator(resource, partition);
  return `WHERE ${partitionIdSql(resource)} = ${literal(partition)}`;
}

async function prepareDestination(
  { catalogue, now, location }: JobContext,
  write: TableWrite,
  tableReference: TableReference,
  partition: string | undefined,
): Promise<StoredTable> {
  const { fields, layout = {}, writeDisposition } = write;
  if (write.createDisposition !== "CREATE_NEVER" && !catalogue.find(tableReference)) {
    if (partition !== undefined) checkDecorator(layout, partition);
    return catalogue.create({ ...write.properties, ...layout, tableReference, location, schema: { fields } }, now);
  }
  const table = catalogue.get(tableReference);
  const [expected, given] = [describeLayout(table.resource), describeLayout(layout)];
  if (given !== "none" && given !== expected) throw incompatibleLayout(expected, given);
  const rowsInTheWay = `${sqlNameOf(table)} ${wherePartition(table, partition)}`;
  if (writeDisposition === "WRITE_EMPTY" && (await catalogue.database.count(`SELECT EXISTS (FROM ${rowsInTheWay})`))) {
    throw warehouseError("duplicate", `Already Exists: Table ${tableKey(tableReference)}`);
  }
  const replaces = writeDisposition === "WRITE_TRUNCATE" && partition === undefined;
  if (replaces || fieldsOf(table).length === 0) {
    return catalogue.record(catalogue.reshape(table, fields, "discard"));
  }
  const merged = fieldsAfterAppend(fieldsOf(table), fields, write.schemaUpdateOptions ?? []);
  return catalogue.record(catalogue.reshape(table, merged, "keep"));
}

export function incompatibleLayout(expected: string, given: string): Error {
  return invalid(`Incompatible table partitioning specification. Expects ${expected}, but the input has ${given}.`);
}

async function checkPartitions(context: JobContext, table: StoredTable, partition: string | undefined): Promise<void> {
  const { database } = context.catalogue;
  const partitionsIn = (name: string): string => `SELECT DISTINCT ${partitionIdSql(table.resource)} FROM ${name}`;
  const touched = (
    await database.rows<[string]>(`${partitionsIn(INCOMING)} LIMIT ${MAX_PARTITIONS_PER_JOB + 1}`)
  ).flat();
  if (partition !== undefined && touched.some((id) => id !== partition)) {
    throw invalid(`Some rows belong to different partitions rather than destination partition ${partition}.`);
  }
  if (touched.length > MAX_PARTITIONS_PER_JOB) {
    throw warehouseError("resourcesExceeded", `Too many partitions in one job: the most is ${MAX_PARTITIONS_PER_JOB}.`);
  }
  if (touched.length > 1) context.chargePartitions(touched.length - 1);
  const all = `SELECT unnest([${touched.map(literal).join()}]::VARCHAR[]) UNION ${partitionsIn(sqlNameOf(table))}`;
  if ((await database.count(`SELECT count(*) FROM (${all})`)) > MAX_PARTITIONS_PER_TABLE) {
    throw warehouseError("resourcesExceeded", `A table can have at most ${MAX_PARTITIONS_PER_TABLE} partitions.`);
  }
}
