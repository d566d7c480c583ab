import { streamingSink } from "./streaming/sink.ts";
import type { Context } from "../model/context.ts";
import type { NoSides, SideValues, SideViews } from "../model/view.ts";
import type { Sink } from "../runtime/sink.ts";
import { fileLoadsSink } from "./file-loads/sink.ts";
import { checkWriteOptions, refuse } from "./check-options.ts";
import type { BigQueryOptions, PerTable, TableInput, UnknownFields, WriteResult } from "./options.ts";
import type { RowProblem } from "./schema/row-types.ts";
import type { SchemaInput } from "./schema/schema.ts";

export { BIGQUERY_SINK } from "./file-loads/sink.ts";

/** Nothing if rows fit the schema. Otherwise a type that no value has, whose name in the error says what is wrong. */
type Checked<Row, S, U> = [RowProblem<Row, S, U extends "reject" ? false : true>] extends [never]
  ? unknown
  : { problem: RowProblem<Row, S, U extends "reject" ? false : true> };

type Options<T, V extends SideViews, U> = Omit<BigQueryOptions<T, V>, "schema" | "row" | "unknownFields"> & {
  /** What to do with a field that has no column. Default `"reject"`: set its row aside. */
  unknownFields?: U;
};
type SchemaFunction<V> = Exclude<PerTable<SchemaInput, V>, SchemaInput>;

/**
 * Writes elements to a BigQuery table, or to the table that a function picks for each. By default that is done with
 * load jobs: each row exactly once, each batch whole, and within BigQuery's quotas.
 */
export function toBigQuery<
  T,
  Row,
  S extends SchemaInput = SchemaInput,
  V extends SideViews = NoSides,
  U extends UnknownFields = "reject",
>(
  table: TableInput<NoInfer<T>, NoInfer<V>>,
  options: Options<NoInfer<T>, V, U> & {
    /** By default, that of the table, which must then exist. */
    schema?: S | SchemaFunction<NoInfer<V>>;
    /** Turns an element into the row that is stored, so that a table can be picked by a field that is not. */
    row: (element: NoInfer<T>, context: Context<SideValues<NoInfer<V>>>) => Row & NoInfer<Checked<Row, S, U>>;
  },
): Sink<T, WriteResult<T>>;
export function toBigQuery<
  T,
  S extends SchemaInput = SchemaInput,
  V extends SideViews = NoSides,
  U extends UnknownFields = "reject",
>(
  table: TableInput<T, NoInfer<V>>,
  options?: Options<NoInfer<T>, V, U> & {
    /** By default, that of the table, which must then exist. */
    schema?: (S & NoInfer<Checked<T, S, U>>) | SchemaFunction<NoInfer<V>>;
    row?: undefined;
  },
): Sink<T, WriteResult<T>>;
export function toBigQuery(table: TableInput<unknown>, options: BigQueryOptions = {}): Sink<unknown, WriteResult> {
  checkWriteOptions(options);
  if ((options.method ?? "FILE_LOADS") !== "FILE_LOADS") return streamingSink(table, options);
  if (options.insertRetryStrategy) refuse(`insertRetryStrategy is for method: "STREAMING_INSERTS". Leave it out.`);
  return fileLoadsSink(table, options);
}
