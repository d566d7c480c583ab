import { HOUR_MS } from "../../../base/time.ts";
import type { Clock } from "../../index.ts";
import { ServiceError } from "../../service-error.ts";
import { type AppendRequest, type RowError, tableOfPath, tablePath } from "../../streams.ts";
import { type TableField, type TableReference, warehouseError } from "../../warehouse.ts";
import { fieldsOf } from "../warehouse/catalogue.ts";
import { CATALOGUE_SCHEMA } from "../warehouse/database.ts";
import type { JobContext } from "../warehouse/job-context.ts";
import { sameFields } from "../warehouse/schemas.ts";
import { writeTable } from "../warehouse/write-table.ts";
import { checkRequestSize, checkRows, selectRows, showRows } from "./streamed-rows.ts";

interface WriteStream {
  type: "COMMITTED" | "PENDING";
  state: "open" | "finalized" | "committed";
  /** A table that is made anew under the same name has none of the old one's streams. */
  tableCreated?: string;
  rows: number;
  /** The fields of each of its tables of pending rows. */
  parts: TableField[][];
}

const MAX_APPEND_BYTES = 20_000_000;
const STREAMS_PER_HOUR = 10_000;

/** The Storage Write API. Each call runs in one of the warehouse's transactions. */
export class LocalWriteStreams {
  readonly #clock: Clock;
  #createdAt: number[] = [];

  constructor(clock: Clock) {
    this.#clock = clock;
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
    checkRequestSize(rows, MAX_APPEND_BYTES);
    const { lines, errors } = checkRows(fields, rows);
    if (errors.length > 0) return errors;
    if (stream?.type !== "PENDING") await showRows(context, table, lines);
    else if (lines.length > 0) {
      const select = selectRows(context, fields, lines)!;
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
      await writeTable(context, {
        destinationTable: tableOfPath(name),
        writeDisposition: "WRITE_APPEND",
        fields,
        rows,
      });
      database.defer(`DROP TABLE ${pendingTable(name, part)}`);
    }
    store(context, name, { ...stream, state: "committed" });
  }
}

/** Where a PENDING stream keeps the rows that it took while its table had one set of fields. */
function pendingTable(stream: string, part: number): string {
  return `"${CATALOGUE_SCHEMA}"."stream-${stream.split("/").at(-1)}-${part}"`;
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
