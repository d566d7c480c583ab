import { parseObjectUri, type StoredObject } from "../../objects.ts";

/** The parts of Cloud Storage's object resource that weirflow uses. It is also the body of a storage event. */
export interface ObjectResource {
  /** Empty for a plain path, which only a local event can name. */
  bucket: string;
  name: string;
  /** These two are 64-bit integers, sent as strings. Some of Google's sample events have numbers. */
  generation: string | number;
  size: string | number;
  crc32c?: string;
  md5Hash?: string;
  timeCreated: string;
  updated: string;
  contentEncoding?: string;
  metadata?: Record<string, string>;
}

export function storedObject(resource: ObjectResource): StoredObject {
  const { bucket, name, crc32c, contentEncoding } = resource;
  return {
    uri: bucket ? `gs://${bucket}/${name}` : name,
    generation: String(resource.generation),
    sizeBytes: Number(resource.size),
    created: Date.parse(resource.timeCreated),
    updated: Date.parse(resource.updated),
    metadata: resource.metadata ?? {},
    ...(crc32c && { checksum: crc32c }),
    ...(contentEncoding && { contentEncoding }),
  };
}

export function objectResource(object: StoredObject): ObjectResource {
  return {
    ...(parseObjectUri(object.uri) ?? { bucket: "", name: object.uri }),
    generation: object.generation,
    size: String(object.sizeBytes),
    crc32c: object.checksum,
    timeCreated: new Date(object.created).toISOString(),
    updated: new Date(object.updated).toISOString(),
    contentEncoding: object.contentEncoding,
    metadata: Object.keys(object.metadata).length > 0 ? object.metadata : undefined,
  };
}
