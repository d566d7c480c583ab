export type {
  AfterLoad,
  BigQueryOptions,
  FailedRow,
  RangePartitioning,
  TimePartitioning,
  UnknownFields,
  WriteMethod,
  WriteResult,
} from "./options.ts";
export type { FieldInput, RowOf, SchemaInput } from "./schema/schema.ts";
export { toBigQuery } from "./to-bigquery.ts";
export { fromBigQuery, type QueryReadOptions, type TableReadOptions } from "./reading/from-bigquery.ts";
export type { ParameterValue } from "./reading/query-parameters.ts";
