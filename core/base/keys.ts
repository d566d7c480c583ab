import { isPlainObject } from "./values.ts";
import { preview, WeirflowError } from "./errors.ts";

const MAX_KEY_DEPTH = 50;
const MAY_NEED_ESCAPES = /[^ !#-[\]-\ud7ff]/;

/** Text that is the same exactly when two keys are equal by value. It orders stored state, so it can never change. */
export function canonicalKey(key: unknown): string {
  return typeof key === "string" && isKeyItself(key) ? key : `\0${spell(key, 0)}`;
}

/** Whether the key that this is the canonical form of is the very same text. */
export function isKeyItself(canonical: string): boolean {
  return canonical === "" || canonical.charCodeAt(0) !== 0;
}

function spell(key: unknown, depth: number): string {
  if (typeof key === "string") return MAY_NEED_ESCAPES.test(key) ? JSON.stringify(key) : `"${key}"`;
  // 1 and 1n are one key, since a reader gives an integer as either, by its size.
  if (typeof key === "number" || typeof key === "bigint" || typeof key === "boolean") return String(key);
  if (key === null || key === undefined) return String(key);
  if (depth < MAX_KEY_DEPTH) {
    const inner = (item: unknown): string => spell(item, depth + 1);
    if (Array.isArray(key)) return `[${key.map(inner).join()}]`;
    if (isPlainObject(key)) {
      const members = labelsOf(key, depth).map(([name, label]) => label + inner(key[name]));
      return `{${members.join()}}`;
    }
    if (key instanceof Date) return `Date(${key.getTime()})`;
    if (key instanceof Uint8Array) return `Bytes(${Buffer.from(key).toString("base64")})`;
    if (key instanceof Map) return `Map(${[...key].map(inner).sort().join()})`;
    if (key instanceof Set) return `Set(${[...key].map(inner).sort().join()})`;
  }
  throw new WeirflowError(
    "bad-row",
    `${preview(key)} cannot be a key. Use a primitive, a Date, bytes, or a plain object, array, Map or Set of those.`,
  );
}

/** By depth, the names of the last object, which the next mostly has too. */
const lastShapes: { names: string[]; labels: [name: string, label: string][] }[] = [];

/** An object's names in order, each with how it is spelt. */
function labelsOf(key: object, depth: number): [name: string, label: string][] {
  const names = Object.keys(key);
  const last = lastShapes.at(depth);
  if (last?.names.length === names.length && last.names.every((name, i) => name === names[i])) return last.labels;
  const labels = names.toSorted().map((name): [string, string] => [name, `${JSON.stringify(name)}:`]);
  lastShapes[depth] = { names, labels };
  return labels;
}

/** A Map whose keys are compared by value, as a GroupByKey's are. */
export class ValueMap<K, V> extends Map<K, V> {
  readonly #keys = new Map<string, K>();

  override get(key: K): V | undefined {
    return super.get(this.#stored(key));
  }

  override has(key: K): boolean {
    return super.has(this.#stored(key));
  }

  override set(key: K, value: V): this {
    const stored = this.#stored(key);
    if (typeof stored !== "string") this.#keys.set(canonicalKey(stored), stored);
    return super.set(stored, value);
  }

  #stored(key: K): K {
    return typeof key === "string" || super.has(key) ? key : (this.#keys.get(canonicalKey(key)) ?? key);
  }
}

/** Text that sorts as the number does. */
export function sortableNumber(value: number): string {
  const bytes = Buffer.alloc(8);
  bytes.writeDoubleBE(value + 0);
  if (value < 0) for (let i = 0; i < 8; i++) bytes[i] ^= 0xff;
  else bytes[0] |= 0x80;
  return bytes.toString("hex");
}
