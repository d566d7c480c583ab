import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, request, type Server } from "node:http";
import type { AddressInfo } from "node:net";
import { buffer } from "node:stream/consumers";
import { deserialize, serialize } from "node:v8";
import type { SortedStore } from "../../core/ports/local/sorted-store.ts";
import type { Outcome, PortCall } from "./port-calls.ts";

/** How to reach the process that owns a local folder. Only someone who can read the folder has the token. */
interface Owner {
  port: number;
  token: string;
}

export type Claim = { isOwner: true; release(): void } | { isOwner: false; call: PortCall };

const OWNER_KEY = "owner";

/** The process that was attached to has ended. */
export class OwnerGone extends Error {}

/**
 * Makes this process the folder's owner, or else attaches to the one that is. An owner is alive for as long as it
 * answers on its port, so one that was killed needs no timeout to be replaced.
 */
export async function claimFolder(store: SortedStore, serve: PortCall): Promise<Claim> {
  const token = randomUUID();
  const server = await listen(token, serve);
  const self: Owner = { port: (server.address() as AddressInfo).port, token };
  for (let dead: string | undefined; ;) {
    const current = await store.transaction((put) => {
      const stored = store.get(OWNER_KEY);
      if (stored !== dead) return stored;
      put(OWNER_KEY, JSON.stringify(self));
      return undefined;
    });
    if (current === undefined) return { isOwner: true, release: () => void server.close().closeAllConnections() };
    const owner = JSON.parse(current) as Owner;
    const isAlive = await post(owner, []).then(
      () => true,
      () => false,
    );
    if (isAlive) {
      server.close();
      return { isOwner: false, call: (...call) => post(owner, call) };
    }
    dead = current;
  }
}

async function listen(token: string, serve: PortCall): Promise<Server> {
  const server = createServer((incoming, reply) => {
    if (incoming.headers.authorization !== token) return void reply.writeHead(403).end();
    const answer = async (): Promise<void> => {
      const call = deserialize(await buffer(incoming)) as Parameters<PortCall> | [];
      reply.end(serialize(call.length === 0 ? { value: true } : await serve(...call)));
    };
    answer().catch(() => reply.destroy());
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  return server;
}

function post({ port, token }: Owner, call: unknown[]): Promise<Outcome> {
  return new Promise<Outcome>((resolve, reject) => {
    const options = { host: "127.0.0.1", port, method: "POST", agent: false, headers: { authorization: token } };
    const sent = request(options, (reply) => resolve(buffer(reply).then((bytes) => deserialize(bytes) as Outcome)));
    sent.on("error", reject).end(serialize(call));
  }).catch((cause: unknown) => {
    throw new OwnerGone("The command that had the local folder open has ended.", { cause });
  });
}
