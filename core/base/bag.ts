import { deflateRawSync, inflateRawSync } from "node:zlib";
import { decodeValues, encodeValues } from "./codec.ts";
import { SizeMeter } from "./values.ts";

/** Up to this much memory, the values stay in a plain array. */
const MAX_PLAIN_BYTES = 16 * 1024 * 1024;
/** Beyond it, they are encoded about this much at a time. */
const CHUNK_BYTES = 1024 * 1024;
/** Compressing takes longer than encoding, so it starts only after this many chunks. */
const UNCOMPRESSED_CHUNKS = 100;

/** Values that can be read any number of times, and may be far too many for an array. */
export class Bag implements Iterable<unknown> {
  #size = 0;
  #plain: unknown[] = [];
  #plainSize: SizeMeter | undefined;
  #packed: (Uint8Array | unknown[])[] | undefined;

  /** The other way round from `packed`. */
  static unpack(size: number, packed: (Uint8Array | unknown[])[]): Bag {
    const bag = new Bag();
    bag.#size = size;
    bag.#packed = packed;
    return bag;
  }

  get size(): number {
    return this.#size;
  }

  /** Takes over `values`, which should be of a modest size. */
  add(values: unknown[]): void {
    this.#size += values.length;
    // Most bags get one chunk, and so are never measured.
    if (this.#size === values.length) return void (this.#plain = values);
    const size = (this.#plainSize ??= new SizeMeter());
    for (let i = 0; i < values.length; i++) {
      size.add(values[i]);
      this.#plain.push(values[i]);
    }
    if (size.bytes > (this.#packed ? CHUNK_BYTES : MAX_PLAIN_BYTES)) this.packed();
  }

  /** At least one, which may be empty. */
  *chunks(): Generator<unknown[]> {
    for (const chunk of this.#packed ?? []) yield Array.isArray(chunk) ? chunk : decodeValues(inflateRawSync(chunk));
    if (this.#plain.length > 0 || !this.#packed?.length) yield this.#plain;
  }

  *[Symbol.iterator](): Generator<unknown> {
    for (const chunk of this.chunks()) yield* chunk;
  }

  /** A plain array where they fit in one. Otherwise each reader decodes its own copy, so branches can share it. */
  get values(): Iterable<unknown> {
    if (!this.#packed) return this.#plain;
    this.packed();
    return this;
  }

  /** Compresses what is still plain, and gives all the chunks. */
  packed(): (Uint8Array | unknown[])[] {
    const packed = (this.#packed ??= []);
    const plain = this.#plain;
    const step = Math.ceil(plain.length / Math.max(Math.round((this.#plainSize?.bytes ?? 0) / CHUNK_BYTES), 1));
    for (let from = 0; from < plain.length; from += step)
      packed.push(compress(plain.slice(from, from + step), packed.length < UNCOMPRESSED_CHUNKS ? 0 : 1));
    this.#plain = [];
    this.#plainSize = undefined;
    return packed;
  }

  toJSON(): unknown[] {
    return [...this];
  }
}

function compress(values: unknown[], level: number): Uint8Array | unknown[] {
  try {
    // The copy lets go of the larger buffer that zlib wrote into.
    return Buffer.from(deflateRawSync(encodeValues(values), { level }));
  } catch {
    // Between fused steps a value may be anything, such as an instance of a class.
    return values;
  }
}
