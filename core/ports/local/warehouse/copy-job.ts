import type { CopyConfiguration } from "../../warehouse.ts";
import { fieldsOf, sqlNameOf } from "./catalogue.ts";
import type { JobContext, JobStatistics } from "./job-context.ts";
import { describeLayout, layoutOf, partitioningOf } from "./layout.ts";
import { invalid, splitDecorator, tableKey } from "./names.ts";
import { sameFields } from "./schemas.ts";
import { incompatibleLayout, wherePartition, writeTable } from "./write-table.ts";

/** DuckDB limits the depth of an expression, and a chain of unions is as deep as it is long. */
const UNION_WIDTH = 40;
const COPIED = `temp.main."weirflow-copied"`;

export async function runCopy(context: JobContext, copy: CopyConfiguration): Promise<JobStatistics> {
  const { catalogue } = context;
  const { destinationTable, createDisposition, writeDisposition = "WRITE_EMPTY", destinationExpirationTime } = copy;
  const sources = copy.sourceTables.map(splitDecorator).map(({ reference, partition }) => {
    const table = catalogue.get(reference);
    return { table, rows: `SELECT * FROM ${sqlNameOf(table)} ${wherePartition(table, partition)}` };
  });
  const fields = fieldsOf(sources[0].table);
  const layout = layoutOf(sources[0].table.resource);
  for (const { table } of sources) {
    if (!sameFields(fieldsOf(table), fields) || describeLayout(table.resource) !== describeLayout(layout)) {
      const name = tableKey(table.resource.tableReference);
      throw invalid(`Source tables must have identical schemas, partitioning and clustering, and ${name} differs.`);
    }
  }

  const { reference, partition } = splitDecorator(destinationTable);
  const existing = catalogue.find(reference);
  if (existing) {
    const { resource } = existing;
    // The one mismatch that BigQuery allows: a plain table may go into a partition that is not tied to a column.
    const fillsPartition = partitioningOf(layout) === "none" && partitioningOf(resource) === "ingestion-time";
    const expected = describeLayout(fillsPartition ? { clustering: resource.clustering } : resource);
    if (expected !== describeLayout(layout)) throw incompatibleLayout(expected, describeLayout(layout));
    const keepsSchema = writeDisposition !== "WRITE_TRUNCATE" || partition !== undefined;
    if (keepsSchema && fieldsOf(existing).length > 0 && !sameFields(fieldsOf(existing), fields)) {
      throw invalid(`Provided Schema does not match Table ${tableKey(reference)}. A copy job cannot change a schema.`);
    }
  }

  let rows = unionOf(sources.map((source) => source.rows));
  if (sources.some(({ table }) => table === existing)) {
    catalogue.database.defer(`CREATE TEMP TABLE ${COPIED} AS ${rows}`);
    rows = `FROM ${COPIED}`;
  }
  const copiedRows = await writeTable(context, {
    destinationTable,
    createDisposition,
    writeDisposition,
    fields,
    layout: existing ? undefined : layout,
    properties: destinationExpirationTime ? { expirationTime: String(Date.parse(destinationExpirationTime)) } : {},
    rows: async () => (fields.length > 0 ? rows : undefined),
    hasPartitionTime: partitioningOf(layout) === "ingestion-time",
  });
  catalogue.database.defer(`DROP TABLE IF EXISTS ${COPIED}`);
  return { copy: { copiedRows: String(copiedRows) } };
}

function unionOf(queries: string[]): string {
  if (queries.length <= UNION_WIDTH) return queries.map((query) => `(${query})`).join(" UNION ALL ");
  const half = queries.length >> 1;
  return `(${unionOf(queries.slice(0, half))}) UNION ALL (${unionOf(queries.slice(half))})`;
}
