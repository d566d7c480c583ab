import { messageOf } from "../../../base/errors.ts";
import { HOUR_MS, MINUTE_MS } from "../../../base/time.ts";
import type { Clock } from "../../index.ts";
import { ServiceError } from "../../service-error.ts";
import {
  type AppendRequest,
  type InsertRow,
  type RowError,
  type RowLine,
  tableOfPath,
  tablePath,
} from "../../streams.ts";
import { type TableField, type TableReference, warehouseError } from "../../warehouse.ts";
import { fieldsOf } from "../warehouse/catalogue.ts";
import { CATALOGUE_SCHEMA } from "../warehouse/database.ts";
import type { JobContext } from "../warehouse/job-context.ts";
import { CheckedFiles, lineChecker } from "../warehouse/json-source.ts";
import { checkDecorator } from "../warehouse/layout.ts";
import { splitDecorator } from "../warehouse/names.ts";
import { sameFields } from "../warehouse/schemas.ts";
import { insertRows, writeTable } from "../warehouse/write-table.ts";

interface WriteStream {
  type: "COMMITTED" | "PENDING";
  state: "open" | "finalized" | "committed";
  /** A table that is made anew under the same name has none of the old one's streams. */
  tableCreated?: string;
  rows: number;
  /** The fields of each of its tables of pending rows. */
  parts: TableField[][];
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

  async insertAll(context: JobContext, table: TableReference, rows: InsertRow[]): Promise<RowError[]> {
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
    const path = tablePath(table);
    const ids = rows.map(({ insertId }) => `${path} ${insertId}`);
    await show(context, table, lines.filter((_, i) => !this.#insertIds.has(ids[i])));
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
    store(context, name, { type, state: "open", tableCreated, rows: 0, parts: [] });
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
    const fields = fieldsOf(context.catalogue.get(table));
    const { lines, errors } = checkRows(fields, rows, MAX_APPEND_BYTES);
    if (errors.length > 0) return errors;
    if (stream?.type !== "PENDING") await show(context, table, lines);
    else if (lines.length > 0) {
      const select = selectLines(context, fields, lines)!;
      const isNew = !sameFields(stream.parts.at(-1), fields);
      if (isNew) stream.parts.push(fields);
      const pending = pendingTable(name, stream.parts.length - 1);
      await context.catalogue.database.run(
        isNew ? `CREATE TABLE ${pending} AS ${select}` : `INSERT INTO ${pending} ${select}`,
      );
    }
    if (stream) store(context, name, { ...stream, rows: stream.rows + rows.length });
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
    for (const [part, fields] of stream.parts.entries()) {
      const rows = async (): Promise<string> => `FROM ${pendingTable(name, part)}`;
      await writeTable(context, { destinationTable: tableOfPath(name), writeDisposition: "WRITE_APPEND", fields, rows });
      database.defer(`DROP TABLE ${pendingTable(name, part)}`);
    }
    store(context, name, { ...stream, state: "committed" });
  }
}

/** Where a PENDING stream keeps the rows that it took while its table had one set of fields. */
function pendingTable(stream: string, part: number): string {
  return `"${CATALOGUE_SCHEMA}"."stream-${stream.split("/").at(-1)}-${part}"`;
}

function selectLines(context: JobContext, fields: TableField[], lines: string[]): string | undefined {
  const files = new CheckedFiles(context);
  files.addLines(Buffer.from(lines.join("")));
  return files.select(fields);
}

/** Adds checked rows as a load does, but with no job. */
async function show(context: JobContext, decorated: TableReference, lines: string[]): Promise<void> {
  const { reference, partition } = splitDecorator(decorated);
  const table = context.catalogue.get(reference);
  const fields = fieldsOf(table);
  if (partition !== undefined) checkDecorator(table.resource, partition);
  const rows = selectLines(context, fields, lines);
  if (rows) await insertRows(context, table, partition, rows, { fields });
}

function checkRows(fields: TableField[], rows: RowLine[], maxBytes: number): { lines: string[]; errors: RowError[] } {
  if (rows.reduce((bytes, row) => bytes + Buffer.byteLength(row), 0) > maxBytes) {
    throw warehouseError("invalid", `The request is larger than ${maxBytes / 1e6} MB.`);
  }
  const check = lineChecker(fields);
  const errors: RowError[] = [];
  const lines = rows.map((row, index) => {
    try {
      return check(row);
    } catch (error) {
      errors.push({ index, reason: "invalid", message: messageOf(error) });
      return "";
    }
  });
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
