import type { Documents } from "../../core/ports/documents.ts";
import type { Ports } from "../../core/ports/index.ts";
import type { Messages } from "../../core/ports/messages.ts";
import { type Objects, readBytes, writeBytes } from "../../core/ports/objects.ts";
import type { Warehouse } from "../../core/ports/warehouse.ts";

export type Services = Omit<Ports, "clock">;

export interface PortCall<T = unknown> {
  /** Such as `documents.commit`. */
  name: string;
  args: unknown[];
  /** Carries it out. */
  perform(): Promise<T>;
}

export type Interceptor = <T>(call: PortCall<T>) => Promise<T>;

/** A read comes in pieces, so that something can happen between them. */
const PIECES = 3;
const LEAST_PIECE_BYTES = 64;

/** Ports whose every call, and every piece of a read, goes through `intercept`. */
export function interceptedPorts(services: Services, intercept: Interceptor): Services {
  const port = <Port extends object>(name: keyof Services, own: Partial<Port> = {}): Port =>
    new Proxy(own as Port, {
      get(_, method: string) {
        if (method in own || method === "then") return own[method as keyof Port];
        const target = services[name] as unknown as Record<string, (...args: unknown[]) => Promise<unknown>>;
        return (...args: unknown[]) =>
          intercept({ name: `${name}.${method}`, args, perform: () => target[method](...args) });
      },
    });

  const { objects } = services;
  const streams: Pick<Objects, "read" | "create"> = {
    async *read(uri, options = {}) {
      const whole = (): Promise<Buffer> => readBytes(objects, uri, options);
      const bytes = await intercept({ name: "objects.read", args: [uri, options], perform: whole });
      const pieceBytes = Math.max(Math.ceil(bytes.length / PIECES), LEAST_PIECE_BYTES);
      // The strictest reading of the service: a read fails as soon as its generation is gone.
      const stillThere = (): Promise<Buffer> => readBytes(objects, uri, { ...options, start: 0, end: 0 });
      for (let start = 0; start < bytes.length; start += pieceBytes) {
        if (start > 0) await intercept({ name: "objects.readOn", args: [uri], perform: stillThere });
        yield bytes.subarray(start, start + pieceBytes);
      }
    },
    create(uri) {
      const chunks: Uint8Array[] = [];
      const upload = (): Promise<void> => writeBytes(objects, uri, Buffer.concat(chunks));
      return {
        write(chunk) {
          chunks.push(Buffer.from(chunk));
          return intercept({ name: "objects.writeOn", args: [uri], perform: async () => {} });
        },
        close: () => intercept({ name: "objects.create", args: [uri], perform: upload }),
        abort: async () => {},
      };
    },
  };
  return {
    objects: port<Objects>("objects", streams),
    documents: port<Documents>("documents"),
    messages: port<Messages>("messages"),
    warehouse: port<Warehouse>("warehouse"),
  };
}

export function isChange({ name }: PortCall): boolean {
  return !/\.(get|list|stat|read|checksum|writeOn|query)/.test(name);
}
