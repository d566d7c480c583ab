import {
  layoutForDecorator,
  layoutOf,
  MAX_PARTITIONS_PER_JOB,
  partitioningOf,
} from "../../../core/bigquery/destinations/layout.ts";
import { type LoadTarget, ORDER_COLUMN } from "../../../core/bigquery/file-loads/load-items.ts";
import { schemaChange } from "../../../core/bigquery/schema/schema-changes.ts";
import { findField } from "../../../core/bigquery/schema/schema.ts";
import { decoratorOf } from "../../../core/bigquery/destinations/table-spec.ts";
import { standardSchema, type Table, type TableField } from "../../../core/ports/warehouse.ts";
import type { Turn } from "../../../core/runtime/protocol/actor.ts";
import { type Batch, filesOf, partsOf, type Route } from "./batch.ts";
import { partitionFiles } from "./partition-files.ts";
import { readsBatch, tombstoneTable } from "./sql.ts";

export const columnsOf = (table: Table | undefined): TableField[] => standardSchema(table?.schema ?? {}).fields;
export const storedFields = ({ schema }: LoadTarget): TableField[] =>
  schema?.fields.filter(({ name }) => name !== ORDER_COLUMN) ?? [];

type Contents = Pick<Batch, "id" | "groups" | "target" | "retry" | "location" | "replacedFiles">;

function routeOf({ groups, target, retry, replacedFiles }: Contents, exists: boolean): Route {
  const { writeDisposition, fileOrder, merge, afterLoad } = target.options;
  const loads = partitionFiles(filesOf(groups), target.options).length;
  if (retry?.isWritten) return !afterLoad ? "none" : !readsBatch(afterLoad) ? "load" : merge ? "sql" : "copy";
  const truncates = writeDisposition.startsWith("WRITE_TRUNCATE") && exists && !fileOrder;
  if (loads === 0 && !truncates && replacedFiles.length === 0) return "none";
  if (merge ?? replacedFiles.length > 0) return "sql";
  if (loads <= 1 && !readsBatch(afterLoad)) return "load";
  return writeDisposition === "WRITE_TRUNCATE_DATA" && exists && decoratorOf(target.table) === undefined
    ? "sql"
    : "copy";
}

/** How the rows that go in together reach the table, and what BigQuery would refuse of that. */
export async function planBatch(
  turn: Turn<unknown>,
  contents: Contents,
  table: Table | undefined,
): Promise<{ batch: Batch; problem?: string }> {
  const { runtime, staging } = turn.attempt;
  const { groups, target, retry } = contents;
  const { options } = target;
  const route = routeOf(contents, table !== undefined);
  const own = storedFields(target);

  let columns = columnsOf(table);
  const fileColumn =
    options.sourceFileColumn &&
    columns.length > 0 &&
    !findField(columns, options.sourceFileColumn) &&
    findField(own, options.sourceFileColumn);
  if (fileColumn) columns = [...columns, { ...fileColumn, mode: "NULLABLE" }];
  const replacesSchema =
    columns.length === 0 || (options.writeDisposition === "WRITE_TRUNCATE" && decoratorOf(target.table) === undefined);
  const change =
    own.length === 0
      ? { fields: columns, isChanged: false }
      : replacesSchema
        ? { fields: own, isChanged: false }
        : schemaChange(columns, own, options);

  const given = { ...layoutOf(table), ...target.layout };
  const layout = table || partitioningOf(given) !== "none" ? given : { ...given, ...layoutForDecorator(target.table) };
  const partitions = new Set(partsOf(groups).flatMap((part) => part.partitions ?? [])).size;
  const files = filesOf(groups);
  const tombstones = route === "sql" ? tombstoneTable(target.table, options.merge) : undefined;

  const isCreatedFirst = route === "sql" || (route === "none" && own.length > 0 && turn.lane.node.traits.bounded);
  // A load job widens the table itself. A change that is not allowed is left for the job to refuse, with its reason.
  const isWidenedFirst =
    route !== "none" && !change.problem && (Boolean(fileColumn) || (change.isChanged && route !== "load"));
  const needsPreparing = table
    ? isWidenedFirst || (tombstones !== undefined && !(await runtime.warehouse.getTable(tombstones)))
    : isCreatedFirst;
  const batch: Batch = {
    ...contents,
    route,
    schema: { fields: change.fields },
    layout,
    emptyFile:
      route !== "none" && files.length === 0
        ? { ...(await staging.put("json", new Uint8Array())), sizeBytes: 0, rows: 0 }
        : undefined,
    cost: {
      partitioning: partitioningOf(layout),
      partitions: Math.max(partitions, 1),
      isBounded: turn.lane.node.traits.bounded,
      jobs: route === "load" ? 1 : partitionFiles(files, options).length + 1,
    },
    needsPreparing: needsPreparing && !retry?.isWritten,
    isPaid: false,
    round: 0,
    failures: {},
    succeeded: {},
    isWritten: retry?.isWritten ?? false,
  };
  if (batch.isWritten) return { batch };
  // Another batch may have added the same column, with another type, since these rows were staged.
  const isRefusedHere = route === "sql" || (options.grownFrom !== undefined && route !== "none");
  if (partitions <= MAX_PARTITIONS_PER_JOB) return { batch, problem: isRefusedHere ? change.problem : undefined };
  const problem =
    "The rows fall in over 4,000 partitions, which is BigQuery's limit for one job. Partition the table more coarsely, or load fewer files at once.";
  return { batch, problem };
}
