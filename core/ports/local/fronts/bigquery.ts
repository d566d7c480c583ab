import type { IncomingHttpHeaders, IncomingMessage } from "node:http";
import { text } from "node:stream/consumers";
import { messageOf } from "../../../base/errors.ts";
import type { InsertAllBody } from "../../google/bigquery/streams.ts";
import { ServiceError } from "../../service-error.ts";
import { type Job, type Table, type TableReference, type Warehouse, warehouseError } from "../../warehouse.ts";
import { wireRows, wireSchema, wireTable } from "./bigquery-wire.ts";
import { insertAll } from "./insert-all.ts";
import { type LoopbackServer, serveLoopback } from "./loopback.ts";

export interface RouteRequest {
  /** The segments that the route's `:names` matched. */
  params: TableReference & { jobId: string };
  query: URLSearchParams;
  headers: IncomingHttpHeaders;
  body: unknown;
}

/**
 * By method and the path after `/projects/:projectId`, such as `GET /jobs/:jobId`. A route gives the body of its reply,
 * or throws a `ServiceError`.
 */
export type BigQueryRoutes = Record<string, (request: RouteRequest) => Promise<unknown>>;

const TABLES = "/datasets/:datasetId/tables";
/** BigQuery's own default. */
const LIST_PAGE_SIZE = 50;
const STATUS_OF_KIND = { "not-found": 404, conflict: 409, transient: 503, rejected: 400 };
const STATUS_OF_REASON: Record<string, number | undefined> = {
  accessDenied: 403,
  quotaExceeded: 403,
  rateLimitExceeded: 403,
  conditionNotMet: 412,
  internalError: 500,
};

async function found<T>(what: string, lookup: Promise<T | undefined>): Promise<T> {
  const resource = await lookup;
  if (resource === undefined) throw warehouseError("notFound", `Not found: ${what}`);
  return resource;
}

function listing(name: string, items: unknown[], query: URLSearchParams): object {
  const start = Number(query.get("pageToken"));
  const end = start + Number(query.get("maxResults") ?? LIST_PAGE_SIZE);
  return {
    [name]: start < items.length ? items.slice(start, end) : undefined,
    nextPageToken: end < items.length ? String(end) : undefined,
  };
}

function routesOf(warehouse: Warehouse): BigQueryRoutes {
  const tablesIn = async (projectId: string): Promise<TableReference[]> =>
    (await warehouse.listTables(projectId)).map((table) => table.tableReference);
  return {
    "POST /jobs": ({ body }) => warehouse.insertJob(body as Job),
    "GET /jobs/:jobId": ({ params, query }) =>
      found(`Job ${params.jobId}`, warehouse.getJob({ ...params, location: query.get("location") ?? undefined })),
    async "GET /datasets"({ params: { projectId }, query }) {
      const ids = new Set((await tablesIn(projectId)).map((table) => table.datasetId));
      const datasets = [...ids].map((datasetId) => ({ datasetReference: { projectId, datasetId } }));
      return listing("datasets", datasets, query);
    },
    "GET /datasets/:datasetId": ({ params }) => found(`Dataset ${params.datasetId}`, warehouse.getDataset(params)),
    async [`GET ${TABLES}`]({ params, query }) {
      const references = (await tablesIn(params.projectId)).filter((table) => table.datasetId === params.datasetId);
      const tables = references.map((tableReference) => ({ tableReference }));
      return listing("tables", tables, query);
    },
    [`POST ${TABLES}`]: async ({ body }) => wireTable(await warehouse.insertTable(body as Table)),
    [`GET ${TABLES}/:tableId`]: async ({ params }) =>
      wireTable(await found(`Table ${params.tableId}`, warehouse.getTable(params))),
    [`PATCH ${TABLES}/:tableId`]: async ({ params, headers, body }) =>
      wireTable(await warehouse.patchTable({ ...(body as Table), tableReference: params, etag: headers["if-match"] })),
    async [`DELETE ${TABLES}/:tableId`]({ params }) {
      await found(`Table ${params.tableId}`, warehouse.getTable(params));
      await warehouse.deleteTable(params);
    },
    async [`GET ${TABLES}/:tableId/data`]({ params, query }) {
      const maxResults = query.has("maxResults") ? Number(query.get("maxResults")) : undefined;
      const page = await warehouse.listRows(params, { pageToken: query.get("pageToken") ?? undefined, maxResults });
      return {
        rows: wireRows(page, query.get("formatOptions.useInt64Timestamp") === "true"),
        pageToken: page.pageToken,
      };
    },
    [`POST ${TABLES}/:tableId/insertAll`]: ({ params, body }) => insertAll(warehouse, params, body as InsertAllBody),
    async "POST /queries"({ params, body }) {
      const { query, formatOptions } = body as { query: string; formatOptions?: { useInt64Timestamp?: boolean } };
      const page = await warehouse.query(params.projectId, query);
      const rows = wireRows(page, formatOptions?.useInt64Timestamp ?? false);
      return { jobComplete: true, schema: wireSchema(page.schema), rows };
    },
  };
}

async function answer(routes: [RegExp, BigQueryRoutes[string]][], request: IncomingMessage): Promise<unknown> {
  const { pathname, searchParams: query } = new URL(request.url!, "http://127.0.0.1");
  const body = await text(request);
  for (const [pattern, route] of routes) {
    const groups = pattern.exec(`${request.method} ${pathname}`)?.groups;
    if (!groups) continue;
    const params = Object.fromEntries(Object.entries(groups).map(([name, value]) => [name, decodeURIComponent(value)]));
    return route({ params: params as never, query, headers: request.headers, body: body ? JSON.parse(body) : {} });
  }
  throw warehouseError("notImplemented", `${request.method} ${pathname} is not served locally.`);
}

/** Serves the part of BigQuery's REST API that weirflow uses, so that Google's own client can reach `warehouse`. */
export function serveBigQuery(warehouse: Warehouse, extraRoutes: BigQueryRoutes = {}): Promise<LoopbackServer> {
  const routes = Object.entries({ ...routesOf(warehouse), ...extraRoutes }).map(([key, route]) => {
    const [method, path] = key.split(" ");
    const pattern = `/projects/:projectId${path}`.replace(/:(\w+)/g, "(?<$1>[^/]+)");
    // A client that is given BIGQUERY_EMULATOR_HOST leaves the version out.
    return [new RegExp(`^${method} (?:/bigquery/v2)?${pattern}$`), route] as [RegExp, typeof route];
  });
  return serveLoopback(async (request, reply) => {
    const send = (status: number, body: unknown): void =>
      void reply
        .writeHead(status, body === undefined ? {} : { "Content-Type": "application/json" })
        .end(JSON.stringify(body));
    try {
      const body = await answer(routes, request);
      send(body === undefined ? 204 : 200, body);
    } catch (error) {
      const { kind, reason, message } =
        error instanceof ServiceError ? error : warehouseError("invalid", messageOf(error));
      const code = STATUS_OF_REASON[reason ?? ""] ?? STATUS_OF_KIND[kind];
      send(code, { error: { code, message, errors: [{ domain: "global", reason, message }] } });
    }
  });
}
