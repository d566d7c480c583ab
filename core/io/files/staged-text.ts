import { ByteBuffer } from "../../formats/byte-buffer.ts";
import type { Staged, StagedWriter } from "../../runtime/protocol/staging.ts";

/** Text is turned into bytes in pieces of about this many characters, while it is still young for the collector. */
const PIECE_LENGTH = 32 * 1024;

/** A staged text file that is written synchronously, and sent on when there is a chance. */
export class StagedText {
  rows = 0;
  readonly #writer: StagedWriter;
  readonly #waiting = new ByteBuffer();
  #text = "";
  #sentBytes = 0;

  constructor(writer: StagedWriter) {
    this.#writer = writer;
  }

  /** Exact, at the price of encoding what is waiting. */
  get sizeBytes(): number {
    this.#encode();
    return this.#sentBytes + this.#waiting.length;
  }

  addRow(text: string): void {
    this.rows++;
    if ((this.#text += text).length > PIECE_LENGTH) this.#encode();
  }

  /** Adds the bytes that `write` makes of a row. If it throws, nothing is added. */
  writeRow<T>(row: T, write: (row: T, out: ByteBuffer) => void): void {
    this.#encode();
    const { length } = this.#waiting;
    try {
      write(row, this.#waiting);
    } catch (error) {
      this.#waiting.length = length;
      throw error;
    }
    this.rows++;
  }

  async flush(): Promise<void> {
    if (this.#waiting.length >= PIECE_LENGTH) await this.#send();
  }

  async close(): Promise<Staged & { sizeBytes: number; rows: number }> {
    const { sizeBytes, rows } = this;
    await this.#send();
    await this.#writer.close();
    return { ...this.#writer.object, sizeBytes, rows };
  }

  async #send(): Promise<void> {
    this.#sentBytes += this.#waiting.length;
    if (this.#waiting.length > 0) await this.#writer.write(this.#waiting.take());
  }

  #encode(): void {
    if (this.#text === "") return;
    this.#waiting.addText(this.#text);
    this.#text = "";
  }
}
