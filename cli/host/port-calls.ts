import { type ErrorCode, WeirflowError } from "../../core/base/errors.ts";
import { ServiceError, type ServiceErrorKind } from "../../core/ports/service-error.ts";

/** A call's result or error, in a form that keeps the error's class across a thread or a socket. */
export type Outcome =
  | { value: unknown }
  | { error: { message: string; stack?: string; kind?: ServiceErrorKind; reason?: string; code?: ErrorCode } };

export async function outcomeOf(call: () => unknown): Promise<Outcome> {
  try {
    return { value: await call() };
  } catch (error) {
    if (error instanceof ServiceError)
      return { error: { message: error.message, kind: error.kind, reason: error.reason } };
    const { message, stack } = error instanceof Error ? error : new Error(String(error));
    return { error: { message, stack, code: error instanceof WeirflowError ? error.code : undefined } };
  }
}

export function valueOf(outcome: Outcome): unknown {
  if (!("error" in outcome)) return outcome.value;
  const { message, stack, kind, reason, code } = outcome.error;
  if (kind) throw new ServiceError(kind, message, { reason });
  throw Object.assign(code ? new WeirflowError(code, message) : new Error(message), { stack });
}

/** Calls one method of a port that lives elsewhere. */
export type PortCall = (port: string, method: string, args: unknown[]) => Promise<Outcome>;

export function servePorts(ports: Record<string, object>): PortCall {
  return (port, method, args) =>
    outcomeOf(() => Reflect.apply(Reflect.get(ports[port], method) as () => unknown, ports[port], args));
}

export function remotePort<Port extends object>(call: PortCall, port: string): Port {
  const method =
    (name: string) =>
    async (...args: unknown[]): Promise<unknown> =>
      valueOf(await call(port, name, args));
  return new Proxy({} as Port, { get: (_, name) => (name === "then" ? undefined : method(String(name))) });
}
