import { createHash, type Hash, randomUUID } from "node:crypto";
import type { IncomingMessage } from "node:http";
import { buffer } from "node:stream/consumers";
import type { Objects, ObjectWriter } from "../../objects.ts";
import { ServiceError } from "../../service-error.ts";

const QUANTUM_BYTES = 256 * 1024;

interface Session {
  uri: string;
  writer: ObjectWriter;
  md5: Hash;
  storedBytes: number;
  isDone?: boolean;
}

/** Cloud Storage's multipart and resumable uploads. */
export class Uploads {
  readonly #objects: Objects;
  readonly #sessions = new Map<string, Session>();

  constructor(objects: Objects) {
    this.#objects = objects;
  }

  /** The body has two parts: the object's metadata, then its bytes. */
  async multipart(uri: string, request: IncomingMessage): Promise<void> {
    const delimiter = `\r\n--${/boundary="?([^";]+)/.exec(request.headers["content-type"] ?? "")?.[1]}`;
    const body = await buffer(request);
    const between = body.indexOf(delimiter);
    if (between < 0) throw new ServiceError("rejected", "The upload is not a multipart message.");
    const part = (from: number, to: number): Buffer => body.subarray(body.indexOf("\r\n\r\n", from) + 4, to);
    const { md5Hash } = JSON.parse(part(0, between).toString()) as { md5Hash?: string };
    const session = this.#begin(uri);
    await append(session, part(between, body.lastIndexOf(delimiter)));
    await finish(session, md5Hash);
  }

  /** Gives the new session's ID. */
  start(uri: string): string {
    const id = randomUUID();
    this.#sessions.set(id, this.#begin(uri));
    return id;
  }

  async resume(id: string, request: IncomingMessage): Promise<Pick<Session, "uri" | "storedBytes" | "isDone">> {
    const session = this.#sessions.get(id);
    const body = await buffer(request);
    if (!session) throw new ServiceError("not-found", "No such upload.");
    if (session.isDone) return session;
    const [, first, last, total] =
      /^bytes (?:\*|(\d+)-(\d+|\*))\/(\d+|\*)$/.exec(request.headers["content-range"] ?? "") ?? [];
    const start = Number(first ?? session.storedBytes);
    const isLast = last === "*" || Number(total) === start + body.length;
    if (total === undefined || start > session.storedBytes || (!isLast && body.length % QUANTUM_BYTES !== 0)) {
      throw new ServiceError(
        "rejected",
        "A piece must follow the last one, and be a multiple of 256 KiB unless it ends the object.",
      );
    }
    await append(session, body.subarray(session.storedBytes - start));
    if (isLast) await finish(session, /md5=([^,]+)/.exec(String(request.headers["x-goog-hash"]))?.[1]);
    return session;
  }

  async cancel(id: string): Promise<void> {
    const session = this.#sessions.get(id);
    this.#sessions.delete(id);
    if (!session?.isDone) await session?.writer.abort();
  }

  async cancelAll(): Promise<void> {
    for (const id of this.#sessions.keys()) await this.cancel(id);
  }

  #begin(uri: string): Session {
    return { uri, writer: this.#objects.create(uri), md5: createHash("md5"), storedBytes: 0 };
  }
}

async function append(session: Session, bytes: Buffer): Promise<void> {
  session.md5.update(bytes);
  session.storedBytes += bytes.length;
  await session.writer.write(bytes);
}

async function finish(session: Session, md5Hash: string | undefined): Promise<void> {
  if (md5Hash !== undefined && md5Hash !== session.md5.digest("base64")) {
    await session.writer.abort();
    throw new ServiceError("rejected", "The provided MD5 hash does not match the calculated one.");
  }
  await session.writer.close();
  session.isDone = true;
}
