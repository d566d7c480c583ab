import { messageOf } from "../../base/errors.ts";
import { ServiceError, type ServiceErrorKind } from "../service-error.ts";

/** By gRPC status code. A token that has just expired gives UNAUTHENTICATED, so that is worth another try. */
const STATUSES: Record<number, [reason: string, kind: ServiceErrorKind]> = {
  1: ["CANCELLED", "transient"],
  2: ["UNKNOWN", "transient"],
  3: ["INVALID_ARGUMENT", "rejected"],
  4: ["DEADLINE_EXCEEDED", "transient"],
  5: ["NOT_FOUND", "not-found"],
  6: ["ALREADY_EXISTS", "conflict"],
  7: ["PERMISSION_DENIED", "rejected"],
  8: ["RESOURCE_EXHAUSTED", "transient"],
  9: ["FAILED_PRECONDITION", "rejected"],
  10: ["ABORTED", "transient"],
  11: ["OUT_OF_RANGE", "rejected"],
  12: ["UNIMPLEMENTED", "rejected"],
  13: ["INTERNAL", "transient"],
  14: ["UNAVAILABLE", "transient"],
  15: ["DATA_LOSS", "transient"],
  16: ["UNAUTHENTICATED", "transient"],
};

/** An error with no code is the client's own check of its arguments. Other codes come from fetching a token. */
export function grpcError(service: string, cause: unknown): ServiceError {
  if (cause instanceof ServiceError) return cause;
  const { code } = cause as { code?: number };
  const [reason, kind] = code === undefined ? [undefined, "rejected" as const] : (STATUSES[code] ?? STATUSES[2]);
  return new ServiceError(kind, `${service}: ${messageOf(cause)}`, { cause, reason });
}
