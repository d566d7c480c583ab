import { createHash } from "node:crypto";
import type { File } from "@google-cloud/storage";
import type { ObjectWriter } from "../../objects.ts";
import { unless } from "../../service-error.ts";
import { retrying, sendMedia } from "./requests.ts";

/** Every piece of a resumable upload but the last must be a multiple of this. */
const QUANTUM_BYTES = 256 * 1024;
/** An object smaller than this goes up in one request. */
const PIECE_BYTES = 8 * 1024 * 1024;
/** Once all open uploads together hold this much, each sends whatever it can. */
const SHARED_BYTES = 32 * 1024 * 1024;
const RESUME_INCOMPLETE = 308;
const SESSION_CANCELLED = 499;

/** What all the open uploads of one client hold in memory. */
export interface UploadMemory {
  heldBytes: number;
}

/** One object on its way up. Cloud Storage checks its MD5 before it becomes visible. */
export class Upload implements ObjectWriter {
  readonly #uri: string;
  readonly #open: () => Promise<File>;
  readonly #memory: UploadMemory;
  readonly #md5 = createHash("md5");
  #held: Buffer[] = [];
  #heldBytes = 0;
  #sentBytes = 0;
  #session: string | undefined;
  /** Calls take turns, and none follows a failure. */
  #last: Promise<void> = Promise.resolve();

  constructor(uri: string, open: () => Promise<File>, memory: UploadMemory) {
    this.#uri = uri;
    this.#open = open;
    this.#memory = memory;
  }

  write(chunk: Uint8Array): Promise<void> {
    const copy = Buffer.from(chunk);
    return this.#inTurn(async () => {
      this.#md5.update(copy);
      this.#held.push(copy);
      this.#account(copy.length);
      const enough = this.#memory.heldBytes > SHARED_BYTES ? QUANTUM_BYTES : PIECE_BYTES;
      if (this.#heldBytes < enough) return;
      const bytes = Buffer.concat(this.#held);
      const piece = bytes.subarray(0, bytes.length - (bytes.length % QUANTUM_BYTES));
      this.#held = [Buffer.from(bytes.subarray(piece.length))];
      await this.#sendPiece(piece);
      this.#account(-piece.length);
    });
  }

  close(): Promise<void> {
    return this.#inTurn(async () => {
      const bytes = Buffer.concat(this.#held.splice(0));
      const md5Hash = this.#md5.digest("base64");
      await (this.#session ? this.#sendPiece(bytes, md5Hash) : this.#sendWhole(bytes, md5Hash));
      this.#session = undefined;
      this.#release();
    });
  }

  async abort(): Promise<void> {
    await Promise.allSettled([this.#last]);
    this.#release();
    if (this.#session === undefined) return;
    // A session that this fails to cancel shows nothing, and expires in a week.
    const cancel = sendMedia(this.#session, { method: "DELETE", expect: [SESSION_CANCELLED] });
    await Promise.allSettled([cancel.then((reply) => reply.resume())]);
  }

  #inTurn(step: () => Promise<void>): Promise<void> {
    return (this.#last = this.#last.then(step).catch((error: unknown) => {
      this.#release();
      throw error;
    }));
  }

  #account(sizeBytes: number): void {
    this.#heldBytes += sizeBytes;
    this.#memory.heldBytes += sizeBytes;
  }

  #release(): void {
    this.#held = [];
    this.#account(-this.#heldBytes);
  }

  /** The precondition keeps a slow first try from replacing the object later, while a load job is reading it. */
  async #sendWhole(bytes: Buffer, md5Hash: string): Promise<void> {
    const file = await this.#open();
    const save = (ifGenerationMatch: number | string): Promise<boolean> =>
      retrying(this.#uri, async () => {
        const options = { resumable: false, validation: false, preconditionOpts: { ifGenerationMatch } };
        await file.save(bytes, { ...options, metadata: { md5Hash } });
        return true;
      });
    if (await unless("conflict", save(0))) return;
    // What is in the way is most likely this very upload, whose reply was lost.
    const [live] = await retrying(this.#uri, () => file.getMetadata());
    if (live.md5Hash !== md5Hash) await save(live.generation!);
  }

  /** The last piece comes with the whole object's hash. Bytes that are sent twice are ignored by the service. */
  async #sendPiece(piece: Buffer, md5Hash?: string): Promise<void> {
    const file = await this.#open();
    const session = (this.#session ??= (await retrying(this.#uri, () => file.createResumableUpload()))[0]);
    const start = this.#sentBytes;
    const end = start + piece.length;
    await retrying(this.#uri, async () => {
      const body = piece.subarray(this.#sentBytes - start);
      const range = body.length > 0 ? `${this.#sentBytes}-${end - 1}` : "*";
      const headers = {
        "content-range": `bytes ${range}/${md5Hash ? end : "*"}`,
        ...(md5Hash && { "x-goog-hash": `md5=${md5Hash}` }),
      };
      const reply = await sendMedia(session, { method: "PUT", headers, body, expect: [200, 201, RESUME_INCOMPLETE] });
      reply.resume();
      if (reply.statusCode !== RESUME_INCOMPLETE) return;
      this.#sentBytes = Number(reply.headers.range?.split("-")[1] ?? -1) + 1;
      if (md5Hash || this.#sentBytes < end) throw new Error("Only part of an upload was stored.");
    });
  }
}
