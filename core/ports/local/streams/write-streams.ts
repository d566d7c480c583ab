import { decodeValue, encodeValue } from "../../../base/codec.ts";
import { messageOf } from "../../../base/errors.ts";
import { HOUR_MS, MINUTE_MS } from "../../../base/time.ts";
import { encoderFor } from "../../../bigquery/rows/row-encoder.ts";
import type { Clock } from "../../index.ts";
import { ServiceError } from "../../service-error.ts";
import { type AppendRequest, type RowError, tableOfPath, tablePath, type TypedRow } from "../../streams.ts";
import { type TableField, type TableReference, warehouseError } from "../../warehouse.ts";
import { MemoryObjects } from "../memory-objects.ts";
import { fieldsOf } from "../warehouse/catalogue.ts";
import type { JobContext } from "../warehouse/job-context.ts";
import { runLoad } from "../warehouse/load-job.ts";
import { splitDecorator } from "../warehouse/names.ts";

interface WriteStream {
  type: "COMMITTED" | "PENDING";
  state: "open" | "finalized" | "committed";
  /** A table that is made anew under the same name has none of the old one's streams. */
  tableCreated?: string;
  rows: number;
  appends: number;
}

const MAX_INSERT_BYTES = 10_000_000;
const MAX_INSERT_ROWS = 50_000;
const MAX_INSERT_ID_LENGTH = 128;
const MAX_APPEND_BYTES = 20_000_000;
const STREAMS_PER_HOUR = 10_000;

/** Streaming inserts and the Storage Write API. Each call runs in one of the warehouse's transactions. */
export class LocalWriteStreams {
  readonly #clock: Clock;
  /** When each insert ID was seen, oldest first. */
  readonly #insertIds = new Map<string, number>();
  #createdAt: number[] = [];

  constructor(clock: Clock) {
    this.#clock = clock;
  }

  async insertAll(
    context: JobContext,
    table: TableReference,
    rows: { insertId: string; row: TypedRow }[],
  ): Promise<RowError[]> {
    if (rows.length === 0 || rows.length > MAX_INSERT_ROWS)
      throw warehouseError("invalid", `A request takes 1 to ${MAX_INSERT_ROWS} rows.`);
    if (rows.some(({ insertId }) => insertId.length > MAX_INSERT_ID_LENGTH))
      throw warehouseError("invalid", "An insert ID is too long.");
    const fields = fieldsOf(context.catalogue.get(splitDecorator(table).reference));
    const { lines, errors } = checkRows(
      fields,
      rows.map(({ row }) => row),
      MAX_INSERT_BYTES,
    );
    if (errors.length > 0) {
      const byIndex = new Map(errors.map((error) => [error.index, error]));
      return rows.map((_, index) => byIndex.get(index) ?? { index, reason: "stopped", message: "" });
    }
    for (const [id, seenAt] of this.#insertIds) {
      if (seenAt > context.now - MINUTE_MS) break;
      this.#insertIds.delete(id);
    }
    const ids = rows.map(({ insertId }) => `${tablePath(table)} ${insertId}`);
    await this.#show(context, table, lines.filter((_, i) => !this.#insertIds.has(ids[i])).join(""));
    for (const id of ids) if (!this.#insertIds.has(id)) this.#insertIds.set(id, context.now);
    return [];
  }

  async create(context: JobContext, table: TableReference, type: WriteStream["type"]): Promise<string> {
    const tableCreated = context.catalogue.get(table).resource.creationTime;
    this.#createdAt = this.#createdAt.filter((at) => at > context.now - HOUR_MS);
    if (this.#createdAt.length >= STREAMS_PER_HOUR) {
      throw new ServiceError("transient", "Too many write streams were created this hour.", {
        reason: "RESOURCE_EXHAUSTED",
      });
    }
    this.#createdAt.push(context.now);
    const name = `${tablePath(table)}/streams/${this.#clock.nonce()}`;
    store(context, name, { type, state: "open", tableCreated, rows: 0, appends: 0 });
    return name;
  }

  async append(context: JobContext, { stream: name, offset, rows }: AppendRequest): Promise<RowError[]> {
    const table = tableOfPath(name);
    const stream = name.endsWith("/_default") ? undefined : await find(context, name);
    if (!stream && offset !== undefined) throw refused("INVALID_ARGUMENT", "The default stream takes no offset.");
    if (stream && stream.state !== "open") throw refused("INVALID_ARGUMENT", `${name} has been finalized.`);
    if (stream && offset !== undefined && offset !== stream.rows) {
      const message = `The offset is ${offset}, and ${name} holds ${stream.rows} rows.`;
      throw offset < stream.rows
        ? new ServiceError("conflict", message, { reason: "ALREADY_EXISTS" })
        : refused("OUT_OF_RANGE", message);
    }
    const { lines, errors } = checkRows(fieldsOf(context.catalogue.get(table)), rows, MAX_APPEND_BYTES);
    if (errors.length > 0) return errors;
    if (stream?.type === "PENDING")
      context.catalogue.database.addRecord("stream-rows", `${name} ${stream.appends}`, encodeValue(lines.join("")));
    else await this.#show(context, table, lines.join(""));
    if (stream) store(context, name, { ...stream, rows: stream.rows + rows.length, appends: stream.appends + 1 });
    return [];
  }

  async finalize(context: JobContext, name: string): Promise<number> {
    const stream = await find(context, name);
    if (stream.state === "open") store(context, name, { ...stream, state: "finalized" });
    return stream.rows;
  }

  async commit(context: JobContext, name: string): Promise<void> {
    const { database } = context.catalogue;
    const stream = await find(context, name);
    if (stream.type !== "PENDING") throw refused("INVALID_STREAM_TYPE", `${name} is not a PENDING stream.`);
    if (stream.state === "open") throw refused("INVALID_STREAM_STATE", `${name} has not been finalized.`);
    if (stream.state === "committed") return;
    for (let i = 0; i < stream.appends; i++) {
      const [lines] = await database.records<string>("stream-rows", `${name} ${i}`);
      await this.#show(context, tableOfPath(name), decodeValue(lines));
      database.deleteRecord("stream-rows", `${name} ${i}`);
    }
    store(context, name, { ...stream, state: "committed" });
  }

  /** Adds rows as a load does, but with no job and at no cost in quota. */
  async #show(context: JobContext, destinationTable: TableReference, lines: string): Promise<void> {
    if (lines === "") return;
    const objects = new MemoryObjects(this.#clock);
    const sourceUris = [objects.put("gs://stream/rows.json", lines).uri];
    const load = {
      sourceUris,
      sourceFormat: "NEWLINE_DELIMITED_JSON",
      destinationTable,
      createDisposition: "CREATE_NEVER",
    } as const;
    await runLoad({ ...context, objects, chargePartitions() {} }, load);
  }
}

function checkRows(fields: TableField[], rows: TypedRow[], maxBytes: number): { lines: string[]; errors: RowError[] } {
  const encode = encoderFor(fields);
  const errors: RowError[] = [];
  const lines = rows.map((row, index) => {
    try {
      return encode(row);
    } catch (error) {
      errors.push({ index, reason: "invalid", message: messageOf(error) });
      return "";
    }
  });
  if (lines.reduce((bytes, line) => bytes + Buffer.byteLength(line), 0) > maxBytes) {
    throw warehouseError("invalid", `The request is larger than ${maxBytes / 1e6} MB.`);
  }
  return { lines, errors };
}

function refused(reason: string, message: string): ServiceError {
  return new ServiceError("rejected", message, { reason });
}

async function find({ catalogue }: JobContext, name: string): Promise<WriteStream> {
  const [stream] = await catalogue.database.records<WriteStream>("write-stream", name);
  if (stream?.tableCreated === catalogue.get(tableOfPath(name)).resource.creationTime) return stream;
  throw warehouseError("notFound", `Not found: stream ${name}`);
}

function store({ catalogue: { database } }: JobContext, name: string, stream: WriteStream): void {
  database.deleteRecord("write-stream", name);
  database.addRecord("write-stream", name, stream);
}
