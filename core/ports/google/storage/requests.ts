import http, { type IncomingMessage, type OutgoingHttpHeaders } from "node:http";
import https from "node:https";
import { text } from "node:stream/consumers";
import { messageOf } from "../../../base/errors.ts";
import { backoffMs } from "../../../base/time.ts";
import { systemClock } from "../../index.ts";
import { ServiceError, type ServiceErrorKind } from "../../service-error.ts";

export const REQUEST_TIMEOUT_MS = 60_000;
/** A few quick tries. After them the task's own backoff takes over, which holds no function busy. */
const TRIES = 4;

function kindOf(status: number | undefined): ServiceErrorKind {
  if (status === 404) return "not-found";
  if (status === 412) return "conflict";
  // No status means no reply. 401 is a token that has just expired, 409 a race, and 410 an upload session that is lost.
  return status === undefined || status >= 500 || [401, 408, 409, 410, 429].includes(status) ? "transient" : "rejected";
}

/** The client puts the HTTP status in `code`, and its auth library in `status`. */
function storageError(uri: string, cause: unknown): ServiceError {
  if (cause instanceof ServiceError) return cause;
  const { code, status } = cause as { code?: unknown; status?: unknown };
  const found = [code, status].find((each) => typeof each === "number");
  const message = `Cloud Storage, ${uri}: ${messageOf(cause)}`;
  return new ServiceError(kindOf(found), message, { cause, reason: found?.toString() });
}

/** Throws `cause` as a ServiceError, unless it is worth another try. Then it waits until that is due. */
export async function backOffOrThrow(uri: string, cause: unknown, failures: number): Promise<void> {
  const error = storageError(uri, cause);
  if (error.kind !== "transient" || failures >= TRIES) throw error;
  await systemClock.sleep(backoffMs(failures, 100, 1000) * (1 + Math.random()));
}

/** `call` must be safe to repeat. */
export async function retrying<T>(uri: string, call: () => Promise<T>): Promise<T> {
  for (let failures = 1; ; failures++) {
    try {
      return await call();
    } catch (error) {
      await backOffOrThrow(uri, error, failures);
    }
  }
}

export interface MediaRequest {
  method: "GET" | "PUT" | "DELETE";
  headers?: OutgoingHttpHeaders;
  body?: Uint8Array;
  /** The statuses that are no failure. */
  expect: number[];
}

/**
 * Moves an object's bytes without the client's streams. Leaving one of its downloads early destroys the connection pool
 * under every other request, and a failure while it reads an error's body is an unhandled rejection.
 */
export async function sendMedia(
  url: string,
  { method, headers, body, expect }: MediaRequest,
): Promise<IncomingMessage> {
  const reply = await new Promise<IncomingMessage>((resolve, reject) => {
    const request = (url.startsWith("https:") ? https : http).request(url, { method, headers }, resolve);
    request.setTimeout(REQUEST_TIMEOUT_MS, () => request.destroy(new Error("The connection fell silent.")));
    request.on("error", reject).end(body);
  });
  if (expect.includes(reply.statusCode!)) return reply;
  throw Object.assign(new Error(`${reply.statusCode} ${await text(reply)}`), { code: reply.statusCode });
}
