export { fromBigQuery, type QueryReadOptions, type TableReadOptions } from "./from-bigquery.ts";
export type { ParameterValue } from "./query-parameters.ts";
