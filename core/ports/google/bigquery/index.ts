import { randomUUID } from "node:crypto";
import pMap from "p-map";
import { unless } from "../../service-error.ts";
import {
  type Dataset,
  type Job,
  type JobReference,
  type RowPage,
  standardSchema,
  type Table,
  type TableSchema,
  type Warehouse,
} from "../../warehouse.ts";
import type { Connection } from "../credentials.ts";
import { googleStreams } from "./streams.ts";
import { bigQueryRequests, tablePath } from "./requests.ts";
import { fromWireRow, type WireRow } from "./rest-rows.ts";

/** By default a timestamp comes as floating-point seconds, which lose its microseconds. */
const EXACT_TIMESTAMPS = { "formatOptions.useInt64Timestamp": true };
const LIST_PAGE_SIZE = 1000;
const CONCURRENT_LOOKUPS = 8;

/** BigQuery leaves `rows` out when there are none. */
interface WirePage {
  rows?: WireRow[];
  pageToken?: string;
}

interface QueryReply extends WirePage {
  jobComplete: boolean;
  jobReference: JobReference;
  schema?: TableSchema;
}

function standardTable(table: Table): Table {
  return table.schema ? { ...table, schema: standardSchema(table.schema) } : table;
}

/** BigQuery, or whatever serves its REST API at `endpoint` and its Storage APIs at `storageEndpoint`. */
export function googleWarehouse(
  connection: Connection & { storageEndpoint?: string },
): Warehouse & { close(): Promise<void> } {
  const request = bigQueryRequests(connection);
  // With only the REST API redirected, a call to the Storage APIs must fail rather than reach Google.
  const storage = { projectId: connection.projectId, endpoint: connection.storageEndpoint ?? connection.endpoint };

  /** Every item of a listing, whose name in a reply is the last segment of its path. */
  async function list<Item>(path: string[]): Promise<Item[]> {
    const items: Item[] = [];
    let pageToken: string | undefined;
    do {
      const query = { maxResults: LIST_PAGE_SIZE, pageToken };
      const page = await request<Record<string, Item[] | undefined> & { nextPageToken?: string }>("GET", path, {
        query,
      });
      items.push(...(page[path.at(-1)!] ?? []));
      pageToken = page.nextPageToken;
    } while (pageToken);
    return items;
  }

  const readTable = async (reference: Table["tableReference"]): Promise<Table> =>
    standardTable(await request("GET", tablePath(reference)));

  return {
    ...googleStreams(storage, (table, body) => request("POST", [...tablePath(table), "insertAll"], { body })),

    insertJob: (job) => request<Job>("POST", [job.jobReference.projectId, "jobs"], { body: job }),

    getJob: ({ projectId, jobId, location }) =>
      unless("not-found", request<Job>("GET", [projectId, "jobs", jobId], { query: { location } })),

    getDataset: ({ projectId, datasetId }) =>
      unless("not-found", request<Dataset>("GET", [projectId, "datasets", datasetId])),

    getTable: (reference) => unless("not-found", readTable(reference)),

    insertTable: async (table) =>
      standardTable(await request("POST", tablePath(table.tableReference).slice(0, -1), { body: table })),

    async patchTable({ etag, ...body }) {
      const headers = etag === undefined ? undefined : { "If-Match": etag };
      return standardTable(await request("PATCH", tablePath(body.tableReference), { body, headers }));
    },

    deleteTable: async (reference) => void (await unless("not-found", request("DELETE", tablePath(reference)))),

    async listTables(projectId) {
      const listed: Table[] = [];
      for (const { datasetReference } of await list<Dataset>([projectId, "datasets"])) {
        const path = [projectId, "datasets", datasetReference.datasetId, "tables"];
        listed.push(...((await unless("not-found", list<Table>(path))) ?? []));
      }
      // A listing has neither schemas nor row counts.
      const tables = await pMap(listed, ({ tableReference }) => unless("not-found", readTable(tableReference)), {
        concurrency: CONCURRENT_LOOKUPS,
      });
      return tables.filter((table) => table !== undefined);
    },

    async listRows(reference, page = {}) {
      const { rows = [], pageToken } = await request<WirePage>("GET", [...tablePath(reference), "data"], {
        query: { ...page, ...EXACT_TIMESTAMPS },
      });
      // Second, so that a column added in between is merely empty.
      const { schema = { fields: [] } } = await readTable(reference);
      return { schema, rows: rows.map((row) => fromWireRow(schema.fields, row)), ...(pageToken && { pageToken }) };
    },

    async query(projectId, sql) {
      // With a request ID, a statement that changes a table is not run again when the client retries.
      const body = {
        query: sql,
        useLegacySql: false,
        requestId: randomUUID(),
        formatOptions: { useInt64Timestamp: true },
      };
      let reply = await request<QueryReply>("POST", [projectId, "queries"], { body });
      const { jobReference } = reply;
      const rows: RowPage["rows"] = [];
      for (;;) {
        const schema = standardSchema(reply.schema ?? {});
        for (const row of reply.rows ?? []) rows.push(fromWireRow(schema.fields, row));
        if (reply.jobComplete && !reply.pageToken) return { schema, rows };
        // BigQuery holds this call for up to ten seconds while the job runs.
        reply = await request<QueryReply>("GET", [jobReference.projectId, "queries", jobReference.jobId], {
          query: { location: jobReference.location, pageToken: reply.pageToken, ...EXACT_TIMESTAMPS },
        });
      }
    },
  };
}
