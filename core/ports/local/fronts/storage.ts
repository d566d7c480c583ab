import { createHash } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { pipeline } from "node:stream/promises";
import { createGunzip } from "node:zlib";
import { messageOf } from "../../../base/errors.ts";
import { type ObjectResource, objectResource } from "../../google/storage/resource.ts";
import type { Objects, StoredObject } from "../../objects.ts";
import { ServiceError, unless } from "../../service-error.ts";
import { type LoopbackServer, serveLoopback } from "./loopback.ts";
import { Uploads } from "./storage-uploads.ts";

const STATUS = { "not-found": 404, conflict: 412, transient: 503, rejected: 400 };
const MAX_PAGE = 1000;
const ROUTE = /^(\/upload)?\/storage\/v1\/b\/([^/]+)\/o(?:\/([^/]+)(?:\/rewriteTo\/b\/([^/]+)\/o\/([^/]+))?)?$/;

/** The part of Cloud Storage's JSON API that weirflow calls, over any object store. */
export async function serveStorage(objects: Objects): Promise<LoopbackServer> {
  const uploads = new Uploads(objects);
  const front = new StorageFront(objects, uploads);
  const server = await serveLoopback(async (request, reply) => {
    try {
      await front.answer(request, reply);
    } catch (error) {
      const code = error instanceof ServiceError ? STATUS[error.kind] : 500;
      if (reply.headersSent) reply.destroy();
      else sendJson(reply, { error: { code, message: messageOf(error) } }, code);
    }
  });
  return { url: server.url, close: () => server.close().then(() => uploads.cancelAll()) };
}

class StorageFront {
  readonly #objects: Objects;
  readonly #uploads: Uploads;
  /** A folder has to read a file to know its checksum. */
  readonly #checksums = new Map<string, { generation: string; checksum: string }>();

  constructor(objects: Objects, uploads: Uploads) {
    this.#objects = objects;
    this.#uploads = uploads;
  }

  async answer(request: IncomingMessage, reply: ServerResponse): Promise<void> {
    const url = new URL(request.url!, `http://${request.headers.host}`);
    const query = Object.fromEntries(url.searchParams) as Partial<Record<string, string>>;
    const route = ROUTE.exec(url.pathname);
    if (!route) throw new ServiceError("not-found", `There is nothing at ${url.pathname}.`);
    const [isUpload, bucket, name, toBucket, toName] = route.slice(1).map((part) => decodeURIComponent(part ?? ""));
    const uri = `gs://${bucket}/${name || (query.name ?? "")}`;
    if (query.upload_id) return this.#resume(query.upload_id, request, reply);
    if (query.ifGenerationMatch && query.ifGenerationMatch !== ((await this.#objects.stat(uri))?.generation ?? "0")) {
      throw new ServiceError("conflict", "At least one of the preconditions that you specified did not hold.");
    }
    if (isUpload && query.uploadType === "resumable") {
      url.searchParams.set("upload_id", this.#uploads.start(uri));
      return void reply.writeHead(200, { location: url.href }).end();
    }
    if (isUpload) {
      await this.#uploads.multipart(uri, request);
      return sendJson(reply, await this.#describe(await this.#find(uri)));
    }
    if (!name) return sendJson(reply, await this.#list(`gs://${bucket}/`, query));

    const object = await this.#find(uri, query.generation ?? query.sourceGeneration);
    const { generation } = object;
    if (toName) {
      const target = `gs://${toBucket}/${toName}`;
      await this.#objects.copy(uri, target, { generation });
      return sendJson(reply, { done: true, resource: await this.#describe(await this.#find(target)) });
    }
    if (request.method === "DELETE") {
      await this.#objects.delete(uri, { generation });
      this.#checksums.delete(uri);
      return void reply.writeHead(204).end();
    }
    if (query.alt === "media") return this.#download(object, request, reply);
    const md5 = createHash("md5");
    for await (const chunk of this.#objects.read(uri, { generation })) md5.update(chunk);
    sendJson(reply, { ...(await this.#describe(object)), md5Hash: md5.digest("base64") });
  }

  async #find(uri: string, generation?: string): Promise<StoredObject> {
    const live = await this.#objects.stat(uri);
    if (live && (generation ?? live.generation) === live.generation) return live;
    throw new ServiceError("not-found", `No such object: ${uri.slice("gs://".length)}`);
  }

  async #describe(object: StoredObject): Promise<ObjectResource> {
    const { uri, generation } = object;
    let known = this.#checksums.get(uri);
    if (known?.generation !== generation) {
      known = { generation, checksum: await this.#objects.checksum(uri, generation) };
      this.#checksums.set(uri, known);
    }
    return objectResource({ ...object, checksum: known.checksum });
  }

  /** As in the service, a reply with no objects has no `items`. */
  async #list(root: string, query: Partial<Record<string, string>>): Promise<object> {
    const { prefix = "", delimiter, startOffset, pageToken } = query;
    const limit = Math.min(Number(query.maxResults ?? MAX_PAGE), MAX_PAGE);
    const after = pageToken ?? (startOffset && root + startOffset);
    const page = await this.#objects.list(root + prefix, { after, limit, shallow: delimiter === "/" });
    const atOffset = !pageToken && after && startOffset?.startsWith(prefix) && (await this.#objects.stat(after));
    const listed = (atOffset ? [atOffset, ...page] : page).slice(0, limit);
    const items: ObjectResource[] = [];
    for (const object of listed) {
      const resource = await unless("not-found", this.#describe(object));
      if (resource) items.push(resource);
    }
    return {
      items: items.length > 0 ? items : undefined,
      nextPageToken: listed.length === limit ? listed[limit - 1].uri : undefined,
    };
  }

  async #download(object: StoredObject, request: IncomingMessage, reply: ServerResponse): Promise<void> {
    const { uri, generation, sizeBytes, contentEncoding } = object;
    reply.setHeader("x-goog-generation", generation);
    if (contentEncoding === "gzip" && !request.headers["accept-encoding"]?.includes("gzip")) {
      return pipeline(this.#objects.read(uri, { generation }), createGunzip(), reply);
    }
    const [range, first = 0, last] = /^bytes=(\d+)-(\d*)$/.exec(request.headers.range ?? "") ?? [];
    const start = Number(first);
    const end = Math.min(last ? Number(last) + 1 : Infinity, sizeBytes);
    if (range && start >= sizeBytes) return void reply.writeHead(416).end();
    reply.writeHead(range ? 206 : 200, {
      "content-length": end - start,
      ...(range && { "content-range": `bytes ${start}-${end - 1}/${sizeBytes}` }),
      ...(contentEncoding && { "content-encoding": contentEncoding }),
    });
    await pipeline(this.#objects.read(uri, { generation, start, end }), reply);
  }

  async #resume(id: string, request: IncomingMessage, reply: ServerResponse): Promise<void> {
    if (request.method === "DELETE") {
      await this.#uploads.cancel(id);
      return void reply.writeHead(499).end();
    }
    const { uri, storedBytes, isDone } = await this.#uploads.resume(id, request);
    if (isDone) sendJson(reply, await this.#describe(await this.#find(uri)));
    else reply.writeHead(308, storedBytes > 0 ? { range: `bytes=0-${storedBytes - 1}` } : {}).end();
  }
}

function sendJson(reply: ServerResponse, body: object, status = 200): void {
  reply.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
}
