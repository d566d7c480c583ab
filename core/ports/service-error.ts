/**
 * - `not-found`: the object, generation, table or dataset is not there.
 * - `conflict`: a precondition failed or the thing already exists. This may be the echo of the caller's own retry.
 * - `transient`: trying again may work, and the call may or may not have taken effect.
 * - `rejected`: the service refuses this call for good.
 */
export type ServiceErrorKind = "not-found" | "conflict" | "transient" | "rejected";

/** The only error that a port throws. */
export class ServiceError extends Error {
  override readonly name = "ServiceError";
  readonly kind: ServiceErrorKind;
  /** The service's own word, such as BigQuery's `quotaExceeded`. */
  readonly reason: string | undefined;

  constructor(kind: ServiceErrorKind, message: string, options?: ErrorOptions & { reason?: string }) {
    super(message, options);
    this.kind = kind;
    this.reason = options?.reason;
  }
}

export function isServiceError(error: unknown, kind: ServiceErrorKind): error is ServiceError {
  return error instanceof ServiceError && error.kind === kind;
}

/** The call's result, or undefined if it failed in the one way that the caller expects. */
export async function unless<T>(kind: ServiceErrorKind, call: Promise<T>): Promise<T | undefined> {
  try {
    return await call;
  } catch (error) {
    if (isServiceError(error, kind)) return undefined;
    throw error;
  }
}
