export type { RowOf, SchemaInput } from "./schema.ts";
export { toBigQuery } from "./to-bigquery.ts";
