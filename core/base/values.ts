/** A deep copy, so that a branch can change its element without another branch seeing it. */
export function copyOf<T>(value: T): T {
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(copyOf) as T;
  const prototype: unknown = Object.getPrototypeOf(value);
  if (prototype !== Object.prototype) {
    if (value instanceof Date) return new Date(value) as T;
    if (value instanceof Uint8Array) return Uint8Array.prototype.slice.call(value) as T;
    if (value instanceof Map) return new Map(copyOf([...value])) as T;
    if (value instanceof Set) return new Set(copyOf([...value])) as T;
    if (ArrayBuffer.isView(value) || value instanceof ArrayBuffer) return structuredClone(value);
    // An object that shows no state, such as a URL or a lazy iterable, cannot be copied from outside.
    if (prototype !== null && Object.keys(value).length === 0) return value;
  }
  const copy = { ...value } as Record<string, unknown>;
  for (const name in copy) if (typeof copy[name] === "object") copy[name] = copyOf(copy[name]);
  return (prototype === Object.prototype ? copy : Object.setPrototypeOf(copy, prototype as object | null)) as T;
}

const MAX_SIZED_DEPTH = 20;
/** The rest of a longer collection is taken to be like these. */
const MAX_SIZED_ITEMS = 1000;

/** Roughly the bytes of memory that a value takes. */
export function sizeOf(value: unknown, depth = 0): number {
  if (typeof value === "string") return 24 + value.length;
  if (typeof value !== "object" || value === null || depth > MAX_SIZED_DEPTH) return 12;
  if (ArrayBuffer.isView(value)) return 96 + value.byteLength;
  const items = Array.isArray(value) || value instanceof Map || value instanceof Set ? value : Object.values(value);
  const count = Array.isArray(items) ? items.length : items.size;
  let bytes = 0;
  let measured = 0;
  for (const item of items) {
    bytes += sizeOf(item, depth + 1);
    if (++measured === MAX_SIZED_ITEMS) break;
  }
  return 32 + (measured && Math.ceil((bytes * count) / measured));
}

const SMALL_VALUE_BYTES = 2048;
const SAMPLE_EVERY = 64;

/** Estimates the memory that a stream of values takes. It measures every large value, and a sample of small ones. */
export class SizeMeter {
  bytes = 0;
  #lastBytes = 0;
  #untilSample = 0;

  add(value: unknown): void {
    if (--this.#untilSample <= 0) {
      this.#lastBytes = sizeOf(value);
      this.#untilSample = this.#lastBytes > SMALL_VALUE_BYTES ? 1 : SAMPLE_EVERY;
    }
    this.bytes += this.#lastBytes;
  }
}

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== "object" || value === null) return false;
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === null;
}

export function isPromiseLike(value: unknown): value is PromiseLike<unknown> {
  return typeof value === "object" && typeof (value as PromiseLike<unknown> | null)?.then === "function";
}

/**
 * An empty array that V8 already expects to hold anything. `[]` expects small integers, and hot code that meets it in
 * that state is thrown away and compiled again.
 */
export function arrayOfAnything<T>(): T[] {
  return [null].slice(1) as T[];
}

/** The value under `key`, made on first use. */
export function getOrCreate<K, V>(map: Map<K, V>, key: K, create: () => V): V {
  let value = map.get(key);
  if (value === undefined) map.set(key, (value = create()));
  return value;
}

/** The least of the numbers that are given, or undefined if none is. */
export function earliest(times: Iterable<number | undefined>): number | undefined {
  let least: number | undefined;
  for (const time of times) if (time !== undefined && (least === undefined || time < least)) least = time;
  return least;
}
