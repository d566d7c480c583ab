import { serialize } from "node:v8";
import { deflateRawSync, inflateRawSync } from "node:zlib";
import { type Column, lengthOf, sizeAsValues } from "./columns/column.ts";
import { readerOf, valuesIn } from "./columns/read-column.ts";
import { toColumn } from "./columns/to-column.ts";
import { deserialize } from "./deserialize.ts";
import { SizeMeter } from "./values.ts";

/** Up to this much memory, the values come as a plain array. */
const MAX_PLAIN_BYTES = 16 * 1024 * 1024;
/** Beyond it, they are encoded about this much at a time. */
const CHUNK_BYTES = 1024 * 1024;
/** Compressing takes longer than encoding, so it starts only after this many encoded bytes. */
const UNCOMPRESSED_BYTES = 40 * 1024 * 1024;

/** Some values, either made already or still in their column. */
export type Part = unknown[] | Column;

/** An encoded column, or values that cannot be encoded. A stored format. */
type Packed = Uint8Array | { deflated: Uint8Array } | unknown[];

/** Values that can be read any number of times, and may be far too many for an array. */
export class Bag implements Iterable<unknown> {
  #size = 0;
  /** The values are those that are packed, then those that wait, then the plain ones. */
  #packed: Packed[] | undefined;
  #waiting: Part[] | undefined;
  #plain: unknown[] = [];
  #unpackedSize: SizeMeter | undefined;
  #encodedBytes = 0;

  /** The other way round from `packed`. */
  static unpack(size: number, packed: Packed[]): Bag {
    const bag = new Bag();
    bag.#size = size;
    bag.#packed = packed;
    return bag;
  }

  get size(): number {
    return this.#size;
  }

  /** Takes over `part`, which should be of a modest size. A column stays one until it is known how many values come. */
  add(part: Part): void {
    if (!Array.isArray(part)) return this.#addColumn(part);
    this.#size += part.length;
    // Most bags get one part, and so are never measured.
    if (this.#size === part.length) return void (this.#plain = part);
    const size = (this.#unpackedSize ??= new SizeMeter());
    for (let i = 0; i < part.length; i++) {
      size.add(part[i]);
      this.#plain.push(part[i]);
    }
    this.#packIfOver(size);
  }

  /** Values that fit in a plain array come as that one part, even if there are none. */
  *parts(): Generator<Part> {
    for (const chunk of this.#packed ?? []) yield unpack(chunk);
    this.#makeWaiting();
    if (this.#plain.length > 0 || !this.#packed?.length) yield this.#plain;
  }

  /** As `parts`, with their values made. */
  *chunks(): Generator<unknown[]> {
    for (const part of this.parts()) yield valuesOf(part);
  }

  *[Symbol.iterator](): Generator<unknown> {
    for (const part of this.parts()) {
      if (Array.isArray(part)) yield* part;
      else for (let read = readerOf(part), left = lengthOf(part); left > 0; left--) yield read();
    }
  }

  /** A plain array where they fit in one. Otherwise each reader decodes its own copy, so branches can share it. */
  get values(): Iterable<unknown> {
    if (this.#packed) this.packed();
    else this.#makeWaiting();
    return this.#packed ? this : this.#plain;
  }

  /** Encodes what is not yet packed, and gives all the chunks. */
  packed(): Packed[] {
    const packed = (this.#packed ??= []);
    const parts = [...(this.#waiting ?? []), this.#plain];
    const count = parts.reduce((sum, part) => sum + countOf(part), 0);
    const step = Math.ceil(count / Math.max(Math.round((this.#unpackedSize?.bytes ?? 0) / CHUNK_BYTES), 1));
    for (const part of parts) {
      if (!Array.isArray(part)) packed.push(this.#encode(part));
      else for (let from = 0; from < part.length; from += step) packed.push(this.#pack(part.slice(from, from + step)));
    }
    this.#plain = [];
    this.#waiting = this.#unpackedSize = undefined;
    return packed;
  }

  toJSON(): unknown[] {
    return [...this];
  }

  #addColumn(column: Column): void {
    if (lengthOf(column) === 0) return;
    this.#size += lengthOf(column);
    (this.#waiting ??= []).push(this.#plain, column);
    this.#plain = [];
    const size = (this.#unpackedSize ??= new SizeMeter());
    size.bytes += sizeAsValues(column);
    this.#packIfOver(size);
  }

  #packIfOver({ bytes }: SizeMeter): void {
    if (bytes > (this.#packed ? CHUNK_BYTES : MAX_PLAIN_BYTES)) this.packed();
  }

  #makeWaiting(): void {
    if (!this.#waiting) return;
    this.#plain = ([] as unknown[]).concat(...this.#waiting.map(valuesOf), this.#plain);
    this.#waiting = undefined;
  }

  #pack(values: unknown[]): Packed {
    try {
      return this.#encode(toColumn(values));
    } catch {
      // Between fused steps a value may be anything, such as an instance of a class.
      return values;
    }
  }

  #encode(column: Column): Packed {
    const encoded = serialize(column);
    // The copies let go of the larger buffers that V8 and zlib wrote into.
    if ((this.#encodedBytes += encoded.length) <= UNCOMPRESSED_BYTES) return Buffer.from(encoded);
    return { deflated: Buffer.from(deflateRawSync(encoded, { level: 1 })) };
  }
}

function unpack(chunk: Packed): Part {
  if (Array.isArray(chunk)) return chunk;
  // Bytes among the values are views of what was decoded, so each reader decodes a copy.
  return deserialize(ArrayBuffer.isView(chunk) ? Buffer.from(chunk) : inflateRawSync(chunk.deflated)) as Column;
}

export function valuesOf(part: Part): unknown[] {
  return Array.isArray(part) ? part : valuesIn(part);
}

export function countOf(part: Part): number {
  return Array.isArray(part) ? part.length : lengthOf(part);
}
