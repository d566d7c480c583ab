import type { IncomingMessage } from "node:http";
import type { File, Storage, StorageOptions } from "@google-cloud/storage";
import { onFirstUse } from "../../lazy.ts";
import {
  checkObjectName,
  type ListOptions,
  type Objects,
  type ObjectWriter,
  parseObjectUri,
  type ReadOptions,
  type StoredObject,
} from "../../objects.ts";
import { isServiceError, ServiceError, unless } from "../../service-error.ts";
import { authClientFor, type Connection } from "../credentials.ts";
import { backOffOrThrow, type MediaRequest, REQUEST_TIMEOUT_MS, retrying, sendMedia } from "./requests.ts";
import { type ObjectResource, storedObject } from "./resource.ts";
import { Upload, type UploadMemory } from "./upload.ts";

type Query = Record<string, string>;

const SERVICE = "https://storage.googleapis.com/storage/v1";
const MAX_PAGE = 1000;
const NO_CONTENT = 204;
const PARTIAL_CONTENT = 206;
const PAST_THE_END = 416;

async function openStorage(connection: Connection): Promise<Storage> {
  const { Storage } = await import("@google-cloud/storage");
  const { projectId, endpoint } = connection;
  // This client has an older auth library of its own, which finds real credentials without raising anything unhandled.
  const authClient = endpoint && ((await authClientFor(connection)) as unknown as StorageOptions["authClient"]);
  // Its retries hang on one flag that calls switch on and off under each other, so they are left off.
  const options = { projectId, timeout: REQUEST_TIMEOUT_MS, retryOptions: { autoRetry: false } };
  return new Storage(authClient ? { ...options, apiEndpoint: endpoint, authClient } : options);
}

export class GoogleObjects implements Objects {
  readonly #storage: () => Promise<Storage>;
  readonly #connection: Connection;
  readonly #uploads: UploadMemory = { heldBytes: 0 };

  constructor(connection: Connection) {
    this.#storage = onFirstUse(() => openStorage(connection));
    this.#connection = connection;
  }

  async stat(uri: string): Promise<StoredObject | undefined> {
    return locate(uri).name === "" ? undefined : unless("not-found", this.#describe(uri));
  }

  async list(prefix: string, { after, limit, shallow }: ListOptions): Promise<StoredObject[]> {
    const { bucket, name } = locate(prefix);
    const client = (await this.#storage()).bucket(bucket);
    const found: StoredObject[] = [];
    let pageToken: string | undefined;
    // A page may be short, or even empty, and yet not be the last. `startOffset` includes the name that it gives.
    do {
      const query = {
        prefix: name,
        autoPaginate: false,
        maxResults: Math.min(limit + 1, MAX_PAGE),
        ...(after && { startOffset: locate(after).name }),
        ...(shallow && { delimiter: "/" }),
        ...(pageToken && { pageToken }),
      };
      const [files, next] = await retrying(prefix, () => client.getFiles(query));
      const objects = files.map(({ metadata }) => storedObject(metadata as ObjectResource));
      found.push(...objects.filter(({ uri }) => uri !== after));
      pageToken = (next as { pageToken?: string } | null)?.pageToken;
    } while (pageToken && found.length < limit);
    return found.slice(0, limit);
  }

  async checksum(uri: string, generation: string): Promise<string> {
    const { checksum } = await this.#describe(uri, generation);
    if (checksum !== undefined) return checksum;
    throw new ServiceError("rejected", `${uri} is encrypted with a customer-supplied key, so it cannot be read.`);
  }

  /** A download that breaks off goes on from where it got to, in the same generation. */
  async *read(uri: string, { generation, start = 0, end = Infinity }: ReadOptions = {}): AsyncGenerator<Uint8Array> {
    for (let position = start, failures = 0; position < end;) {
      let isWithReader = false;
      try {
        const reply = await this.#download(uri, generation, position, end);
        if (reply.statusCode === PAST_THE_END) return void reply.resume();
        generation ??= reply.headers["x-goog-generation"] as string | undefined;
        for await (const chunk of reply as AsyncIterable<Buffer>) {
          position += chunk.length;
          failures = 0;
          isWithReader = true;
          yield chunk;
          isWithReader = false;
        }
        return;
      } catch (error) {
        // A stream that is destroyed throws its own error in here.
        if (isWithReader) throw error;
        await backOffOrThrow(uri, error, ++failures);
      }
    }
  }

  create(uri: string): ObjectWriter {
    return new Upload(uri, () => this.#file(uri), this.#uploads);
  }

  async copy(from: string, to: string, options: { generation?: string } = {}): Promise<void> {
    const [source, target] = await Promise.all([this.#file(from, options.generation), this.#file(to)]);
    await retrying(from, () => source.copy(target));
  }

  async delete(uri: string, { generation }: { generation?: string } = {}): Promise<void> {
    checkObjectName(uri);
    // Naming the generation itself would destroy a version that a versioned bucket is meant to keep.
    const query: Query = generation === undefined ? {} : { ifGenerationMatch: generation };
    try {
      (await retrying(uri, () => this.#send(uri, query, { method: "DELETE", expect: [200, NO_CONTENT] }))).resume();
    } catch (error) {
      if (!isServiceError(error, "not-found") && !isServiceError(error, "conflict")) throw error;
    }
  }

  async #file(uri: string, generation?: string): Promise<File> {
    const { bucket, name } = locate(uri);
    checkObjectName(uri);
    // The constructor would round a generation to a double.
    return Object.assign((await this.#storage()).bucket(bucket).file(name), { generation });
  }

  async #describe(uri: string, generation?: string): Promise<StoredObject> {
    const file = await this.#file(uri);
    const [resource] = await retrying(uri, () => file.getMetadata(generation === undefined ? {} : { generation }));
    return storedObject(resource as ObjectResource);
  }

  async #download(uri: string, generation: string | undefined, start: number, end: number): Promise<IncomingMessage> {
    const query = { alt: "media", ...(generation && { generation }) };
    const headers = {
      // Without this, an object stored with `Content-Encoding: gzip` is inflated and the range is ignored.
      "accept-encoding": "gzip",
      range: `bytes=${start}-${end === Infinity ? "" : end - 1}`,
    };
    const reply = await this.#send(uri, query, {
      method: "GET",
      headers,
      expect: [200, PARTIAL_CONTENT, PAST_THE_END],
    });
    if (reply.statusCode !== 200 || (start === 0 && !(Number(reply.headers["content-length"]) > end))) return reply;
    reply.destroy();
    throw new ServiceError("rejected", `Cloud Storage sent all of ${uri} when it was asked for a part.`);
  }

  /** Without the client, which a function that only reads and deletes objects then never loads. */
  async #send(uri: string, query: Query, request: MediaRequest): Promise<IncomingMessage> {
    const { bucket, name } = locate(uri);
    const { endpoint } = this.#connection;
    // The client obeys this variable above all else, and every call must go to the same place.
    const standIn = process.env.STORAGE_EMULATOR_HOST || (endpoint && `${endpoint.replace(/\/+$/, "")}/storage/v1`);
    const path = `/b/${bucket}/o/${encodeURIComponent(name)}?${new URLSearchParams(query).toString()}`;
    const url = (standIn ?? SERVICE) + path;
    const credentials = standIn ? [] : await (await authClientFor(this.#connection)).getRequestHeaders(url);
    return sendMedia(url, { ...request, headers: { ...Object.fromEntries(credentials), ...request.headers } });
  }
}

function locate(uri: string): { bucket: string; name: string } {
  const place = parseObjectUri(uri);
  if (place) return place;
  throw new ServiceError("rejected", `${uri} is a local path. In Google Cloud, files must be at gs://bucket/….`);
}
