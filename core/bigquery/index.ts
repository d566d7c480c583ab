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
export type { FieldInput, RowOf, SchemaInput } from "./schema.ts";
export { toBigQuery } from "./to-bigquery.ts";
