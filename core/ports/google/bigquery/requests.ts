import { BigQuery } from "@google-cloud/bigquery";
import { messageOf } from "../../../base/errors.ts";
import { onFirstUse } from "../../lazy.ts";
import { ServiceError } from "../../service-error.ts";
import { type JobError, type TableReference, warehouseError } from "../../warehouse.ts";
import { authClientFor, type Connection } from "../credentials.ts";

export interface RequestOptions {
  query?: Record<string, string | number | boolean | undefined>;
  body?: unknown;
  headers?: Record<string, string>;
}

/** Calls BigQuery's REST API. `path` is what follows `/projects/`, a segment at a time. */
export type BigQueryRequest = <Reply>(method: string, path: string[], options?: RequestOptions) => Promise<Reply>;

/** 401 is among them because an access token can expire on the way. */
const TRANSIENT_STATUSES = [401, 408, 429];

export function tablePath({ projectId, datasetId, tableId }: TableReference): string[] {
  return [projectId, "datasets", datasetId, "tables", tableId];
}

/**
 * Requests through the client, with its credentials and its retries. Its higher-level methods are avoided: `createJob`
 * rewrites the job's reference and throws on mere warnings, and `getRows` rounds numbers.
 */
export function bigQueryRequests(connection: Connection): BigQueryRequest {
  const { projectId, endpoint } = connection;
  const open = onFirstUse(async () => new BigQuery({ projectId, authClient: await authClientFor(connection) }));
  return async <Reply>(method: string, path: string[], { query = {}, body, headers }: RequestOptions = {}) => {
    // These would be resolved as steps in the URL, however they are escaped.
    if (path.some((segment) => /^\.{0,2}$/.test(segment)))
      throw warehouseError("invalid", `Invalid name in ${path.join("/")}.`);
    const client = await open();
    // A whole URL, because the client lets BIGQUERY_EMULATOR_HOST override the endpoint that it is given.
    const base = endpoint === undefined ? client.baseUrl : `${endpoint.replace(/\/+$/, "")}/bigquery/v2`;
    const request = {
      method,
      uri: `${base}/projects/${path.map(encodeURIComponent).join("/")}`,
      qs: Object.fromEntries(Object.entries(query).filter(([, value]) => value !== undefined)),
      // As text, because the client replaces `{{projectId}}` in every string of an object, users' values included.
      body: JSON.stringify(body),
      headers: { ...headers, "Content-Type": "application/json" },
    };
    return new Promise<Reply>((resolve, reject) => {
      client.request(request, (error, reply: unknown) => {
        if (error) reject(asServiceError(error));
        else if (method === "DELETE" || (typeof reply === "object" && reply !== null)) resolve(reply as Reply);
        else reject(new ServiceError("transient", "BigQuery's reply was empty or cut short."));
      });
    });
  };
}

function asServiceError(cause: Error & { code?: unknown; errors?: Partial<JobError>[] }): ServiceError {
  const { reason, message = messageOf(cause) } = cause.errors?.[0] ?? {};
  const status = cause.code;
  if (typeof status !== "number" || status >= 500 || TRANSIENT_STATUSES.includes(status)) {
    return new ServiceError("transient", message, { cause, reason });
  }
  // Without a reason, the reply is not BigQuery's own: such a 404 does not say that a table or job is absent.
  return reason ? warehouseError(reason, message, { cause }) : new ServiceError("rejected", message, { cause });
}
