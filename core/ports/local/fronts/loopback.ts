import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";

export interface LoopbackServer {
  url: string;
  close(): Promise<void>;
}

/** Whether a web page could have caused this request: a browser names the page's origin, or the host it believes in. */
function isFromElsewhere({ headers, socket }: IncomingMessage): boolean {
  return headers.origin !== undefined || headers.host !== `127.0.0.1:${socket.localPort}`;
}

/** Serves programs on this machine, on a free port. */
export async function serveLoopback(
  handle: (request: IncomingMessage, reply: ServerResponse) => Promise<void> | void,
): Promise<LoopbackServer> {
  // Clients keep their connections, and a server that closed an idle one could race with their next request.
  const server = createServer({ keepAliveTimeout: 0, requestTimeout: 0 }, (request, reply) => {
    if (isFromElsewhere(request)) reply.writeHead(403).end();
    else (async () => handle(request, reply))().catch(() => reply.destroy());
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    close: () => new Promise((resolve) => server.close(() => resolve()).closeAllConnections()),
  };
}
