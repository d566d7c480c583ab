import type { Staged, StagedWriter } from "../../runtime/protocol/staging.ts";

/** Text is turned into bytes in pieces of about this many characters, while it is still young for the collector. */
const PIECE_LENGTH = 32 * 1024;

/** A staged text file that is written synchronously, and sent on when there is a chance. */
export class StagedText {
  rows = 0;
  readonly #writer: StagedWriter;
  #text = "";
  #pieces: Buffer[] = [];
  #encodedBytes = 0;

  constructor(writer: StagedWriter) {
    this.#writer = writer;
  }

  /** Exact, at the price of encoding what is waiting. */
  get sizeBytes(): number {
    this.#encode();
    return this.#encodedBytes;
  }

  /** Never less than `sizeBytes`, and free. */
  get sizeBytesAtMost(): number {
    return this.#encodedBytes + 3 * this.#text.length;
  }

  addRow(text: string): void {
    this.rows++;
    if ((this.#text += text).length > PIECE_LENGTH) this.#encode();
  }

  async flush(): Promise<void> {
    if (this.#pieces.length > 0) await this.#writer.write(Buffer.concat(this.#pieces.splice(0)));
  }

  async close(): Promise<Staged & { sizeBytes: number; rows: number }> {
    const { sizeBytes, rows } = this;
    await this.flush();
    await this.#writer.close();
    return { ...this.#writer.object, sizeBytes, rows };
  }

  #encode(): void {
    if (this.#text === "") return;
    const piece = Buffer.from(this.#text);
    this.#pieces.push(piece);
    this.#encodedBytes += piece.length;
    this.#text = "";
  }
}
