import { ServiceError } from "./service-error.ts";

/** One generation of an object. A URI is `gs://bucket/name`, or an absolute path when working locally. */
export interface StoredObject {
  uri: string;
  generation: string;
  sizeBytes: number;
  /** CRC32C in base64, where the store knows it without reading the object. */
  checksum?: string;
  /** When this generation landed, in milliseconds since 1970. */
  created: number;
  updated: number;
  contentEncoding?: string;
  metadata: Record<string, string>;
}

export interface ListOptions {
  after?: string;
  limit: number;
  /** Leaves out objects with a further `/` after the prefix. */
  shallow?: boolean;
}

export interface ReadOptions {
  generation?: string;
  start?: number;
  /** Exclusive. */
  end?: number;
}

/** Nothing is visible until `close` resolves. */
export interface ObjectWriter {
  write(chunk: Uint8Array): Promise<void>;
  close(): Promise<void>;
  abort(): Promise<void>;
}

/** Cloud Storage. A missing object or generation fails as `not-found`, unless a method says otherwise. */
export interface Objects {
  /** The live generation, or undefined. */
  stat(uri: string): Promise<StoredObject | undefined>;
  /** Ascending by URI. Fewer than `limit` means that there are no more. */
  list(prefix: string, page: ListOptions): Promise<StoredObject[]>;
  checksum(uri: string, generation: string): Promise<string>;
  /** The bytes as stored, never transcoded. */
  read(uri: string, options?: ReadOptions): AsyncIterable<Uint8Array>;
  /** Starts a new object, under a name that nothing else will write. */
  create(uri: string): ObjectWriter;
  /** Replaces `to` in one step. `isImmutable` says that `from` is never rewritten, so the two may share their bytes. */
  copy(from: string, to: string, options?: { generation?: string; isImmutable?: boolean }): Promise<void>;
  /** Does nothing if the object is gone, or if `generation` is no longer the live one. */
  delete(uri: string, options?: { generation?: string }): Promise<void>;
}

export async function readBytes(objects: Objects, uri: string, options?: ReadOptions): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  for await (const chunk of objects.read(uri, options)) chunks.push(chunk);
  return Buffer.concat(chunks);
}

export async function writeBytes(objects: Objects, uri: string, bytes: Uint8Array): Promise<void> {
  const writer = objects.create(uri);
  await writer.write(bytes);
  await writer.close();
}

export async function* listObjects(objects: Objects, prefix: string, limit = 1000): AsyncGenerator<StoredObject> {
  for (let after: string | undefined; ;) {
    const page = await objects.list(prefix, { after, limit });
    yield* page;
    if (page.length < limit) return;
    after = page[page.length - 1].uri;
  }
}

const MAX_NAME_BYTES = 1024;

/** Refuses a name that Cloud Storage would refuse. */
export function checkObjectName(uri: string): void {
  const name = parseObjectUri(uri)?.name;
  if (name === undefined || (Buffer.byteLength(name) <= MAX_NAME_BYTES && !/^\.{0,2}$|[\r\n]/.test(name))) return;
  throw new ServiceError("rejected", `${JSON.stringify(uri)} is not a valid object name.`);
}

/** The bucket and name of a `gs://` URI, or undefined for a plain path. */
export function parseObjectUri(uri: string): { bucket: string; name: string } | undefined {
  const match = /^gs:\/\/([^/]+)\/?(.*)$/s.exec(uri);
  return match ? { bucket: match[1], name: match[2] } : undefined;
}

/** Sends each call to the store that `choose` picks for its URIs. */
export function routedObjects(choose: (...uris: string[]) => Objects): Objects {
  return {
    stat: (uri) => choose(uri).stat(uri),
    list: (prefix, page) => choose(prefix).list(prefix, page),
    checksum: (uri, generation) => choose(uri).checksum(uri, generation),
    read: (uri, options) => choose(uri).read(uri, options),
    create: (uri) => choose(uri).create(uri),
    copy: (from, to, options) => choose(from, to).copy(from, to, options),
    delete: (uri, options) => choose(uri).delete(uri, options),
  };
}
