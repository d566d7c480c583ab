import { deflateRawSync, inflateRawSync } from "node:zlib";
import { decodeValues, encodeValues } from "../../base/codec.ts";

/** Beyond this many values, a key's further chunks are kept compressed. */
const MAX_PLAIN_VALUES = 50_000;

/** The values of one key in one window. They can be read any number of times, and may be far too many for an array. */
export class Bag implements Iterable<unknown> {
  size = 0;
  #plain: unknown[] = [];
  #packed: Buffer[] | undefined;

  /** Takes over `values`. */
  add(values: unknown[]): void {
    this.size += values.length;
    if (this.#plain.length === 0) this.#plain = values;
    else if (this.#plain.length < MAX_PLAIN_VALUES) for (const value of values) this.#plain.push(value);
    // The copy lets go of the larger buffer that zlib wrote into.
    else (this.#packed ??= []).push(Buffer.from(deflateRawSync(encodeValues(values), { level: 1 })));
  }

  /** At least one, which may be empty. */
  *chunks(): Generator<unknown[]> {
    yield this.#plain;
    for (const packed of this.#packed ?? []) yield decodeValues(inflateRawSync(packed));
  }

  *[Symbol.iterator](): Generator<unknown> {
    for (const chunk of this.chunks()) yield* chunk;
  }

  /** A plain array where they fit in one. */
  get values(): Iterable<unknown> {
    return this.#packed ? this : this.#plain;
  }
}
