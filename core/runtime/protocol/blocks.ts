import { decodeValues, encodeValues } from "../../base/codec.ts";
import type { Objects } from "../../ports/objects.ts";
import { SHARED_EXTENSION, type Staged, type StagedWriter, type Staging } from "./staging.ts";

/** A sequence of frames, each a length and then some encoded records. Tiny blocks stay in their document. */
export type Block = { inline: string } | (Staged & { start: number; end: number });

/** About how much memory one frame's records take, which is what a reader holds of each block that it has open. */
export const FRAME_BYTES = 512 * 1024;

const LENGTH_BYTES = 4;

/** Writes blocks one after another into a single object, which it creates only if some block is too big to inline. */
export class BlockWriter {
  readonly #staging: Staging;
  readonly #maxInlineBytes: number;
  #inlineBytesLeft: number;
  #object: StagedWriter | undefined;
  #unwritten: Buffer[] = [];
  #start = 0;
  #end = 0;

  constructor(staging: Staging, maxInlineBytes = 2048, inlineBudgetBytes = 16 * maxInlineBytes) {
    this.#staging = staging;
    this.#maxInlineBytes = maxInlineBytes;
    this.#inlineBytesLeft = inlineBudgetBytes;
  }

  /** The size of the block being written. */
  get blockBytes(): number {
    return this.#end - this.#start;
  }

  addFrame(records: readonly unknown[]): void {
    if (records.length > 0) this.addEncodedFrame(encodeValues(records));
  }

  addEncodedFrame(frame: Buffer): void {
    this.#unwritten.push(...framed(frame));
    this.#end += LENGTH_BYTES + frame.length;
  }

  async flush(): Promise<void> {
    if (this.#unwritten.length === 0 || this.#fitsInline()) return;
    this.#object ??= this.#staging.create(SHARED_EXTENSION);
    for (const bytes of this.#unwritten.splice(0)) await this.#object.write(bytes);
  }

  /** Undefined if the block is empty. It can be read once this writer is closed. */
  async endBlock(): Promise<Block | undefined> {
    if (this.blockBytes === 0) return undefined;
    if (this.#fitsInline()) {
      this.#inlineBytesLeft -= this.blockBytes;
      this.#end = this.#start;
      return { inline: Buffer.concat(this.#unwritten.splice(0)).toString("base64") };
    }
    await this.flush();
    const block = { ...this.#object!.object, start: this.#start, end: this.#end };
    this.#start = this.#end;
    return block;
  }

  async close(): Promise<void> {
    await this.#object?.close();
  }

  #fitsInline(): boolean {
    return this.blockBytes <= Math.min(this.#maxInlineBytes, this.#inlineBytesLeft);
  }
}

/** A block of a few small records, with no object behind it. */
export function inlineBlock(records: readonly unknown[]): Block {
  return { inline: Buffer.concat(framed(encodeValues(records))).toString("base64") };
}

function framed(frame: Buffer): [Buffer, Buffer] {
  const length = Buffer.allocUnsafe(LENGTH_BYTES);
  length.writeUInt32LE(frame.length);
  return [length, frame];
}

export function blockBytes(block: Block): number {
  return "inline" in block ? block.inline.length : block.end - block.start;
}

export async function* readFrames<Record>(objects: Objects, block: Block): AsyncGenerator<Record[], void> {
  for await (const frame of readEncodedFrames(objects, block)) yield decodeValues<Record>(frame);
}

export async function* readEncodedFrames(objects: Objects, block: Block): AsyncGenerator<Buffer, void> {
  const chunks = "inline" in block ? [Buffer.from(block.inline, "base64")] : objects.read(block.staged, block);
  let waiting: Uint8Array[] = [];
  let waitingBytes = 0;
  let neededBytes = LENGTH_BYTES;
  for await (const chunk of chunks) {
    waiting.push(chunk);
    if ((waitingBytes += chunk.length) < neededBytes) continue;
    let bytes = Buffer.concat(waiting);
    for (;;) {
      neededBytes = LENGTH_BYTES + (bytes.length < LENGTH_BYTES ? 0 : bytes.readUInt32LE());
      if (bytes.length < neededBytes) break;
      yield bytes.subarray(LENGTH_BYTES, neededBytes);
      bytes = bytes.subarray(neededBytes);
    }
    waiting = [bytes];
    waitingBytes = bytes.length;
  }
  if (waitingBytes > 0) throw new Error("A staged block ends in the middle of a frame.");
}
