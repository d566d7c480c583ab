/** Bytes that grow at their end. An encoder writes into it directly, which is twice as fast as joining strings. */
export class ByteBuffer {
  bytes = Buffer.allocUnsafe(256);
  /** Of `bytes`, for writing several at once. */
  view = viewOf(this.bytes);
  length = 0;

  /** Makes room for `count` more. It may replace `bytes` and `view`. */
  reserve(count: number): void {
    if (this.length + count > this.bytes.length) this.#grow(this.length + count);
  }

  addByte(byte: number): void {
    this.reserve(1);
    this.bytes[this.length++] = byte;
  }

  addText(text: string): void {
    this.reserve(text.length > 4096 ? Buffer.byteLength(text) : 3 * text.length);
    this.length += this.bytes.write(text, this.length);
  }

  /** For a few ASCII characters, where a loop is faster than a call into Node. */
  addAscii(text: string): void {
    this.reserve(text.length);
    const { bytes, length } = this;
    for (let i = 0; i < text.length; i++) bytes[length + i] = text.charCodeAt(i);
    this.length = length + text.length;
  }

  /** Gives a copy of the contents, and starts again. */
  take(): Buffer {
    const contents = Buffer.from(this.bytes.subarray(0, this.length));
    this.length = 0;
    return contents;
  }

  #grow(needed: number): void {
    const bytes = Buffer.allocUnsafe(Math.max(needed, 2 * this.bytes.length));
    this.bytes.copy(bytes, 0, 0, this.length);
    this.bytes = bytes;
    this.view = viewOf(bytes);
  }
}

function viewOf(bytes: Buffer): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
}

/** Code that adds fixed text to the ByteBuffer `out`, four bytes at a time. */
export function addingCode(text: string): string {
  const length = Buffer.byteLength(text);
  const padded = Buffer.concat([Buffer.from(text)], Math.ceil(length / 4) * 4);
  const stores = Array.from(
    { length: padded.length / 4 },
    (_, i) => `view.setInt32(at + ${4 * i}, ${padded.readInt32LE(4 * i)}, true);`,
  );
  return `{ out.reserve(${padded.length}); const { view, length: at } = out; ${stores.join(" ")} out.length = at + ${length}; }`;
}

/** Code that makes an object of what `members` adds to `out`: each member after a comma, the first of which is replaced. */
export function objectCode(members: string, end = "}"): string {
  return `const start = out.length;
    ${members}
    if (out.length === start) out.addByte(0);
    out.bytes[start] = ${"{".charCodeAt(0)};
    ${addingCode(end)}`;
}
