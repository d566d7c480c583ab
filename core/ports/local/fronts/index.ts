export { type BigQueryRoutes, serveBigQuery } from "./bigquery.ts";
export { serveStorage } from "./storage.ts";
