import type { TableReference, TableSchema } from "./warehouse.ts";

/** A row that has passed its schema's check, with every value in the form that pipelines see. */
export type TypedRow = Record<string, unknown>;

/** A row as a JSON load file holds it, with its line ending. */
export type RowLine = string;

export interface InsertRow {
  insertId: string;
  row: RowLine;
}

export interface RowError {
  /** The row's place in its request. */
  index: number;
  /** `stopped` means that the row is good, and was left out for another's sake. */
  reason: string;
  message: string;
}

export interface AppendRequest {
  stream: string;
  /** How many rows the stream must hold already. The default stream takes none. */
  offset?: number;
  schema: TableSchema;
  rows: RowLine[];
}

export interface ReadRequest {
  table: TableReference;
  billingProjectId: string;
  /** Dotted paths. The columns still come in the table's order. */
  selectedFields?: string[];
  /** A GoogleSQL condition. */
  rowRestriction?: string;
  maxStreams: number;
}

export interface ReadSession {
  /** As JSON. */
  avroSchema: string;
  /** None if no row matches. */
  streams: string[];
}

/** Avro records, end to end. */
export interface AvroBlock {
  bytes: Uint8Array;
  rowCount: number;
}

/** BigQuery's ways to move rows without a job: streaming inserts, and the Storage Write and Read APIs. */
export interface WarehouseStreams {
  /** A row with no error was inserted. A repeated insert ID is dropped at best for about a minute. */
  insertAll: (table: TableReference, schema: TableSchema, rows: InsertRow[]) => Promise<RowError[]>;
  /** Gives its name. A COMMITTED stream shows rows at once, and a PENDING one when it is committed. */
  createWriteStream: (table: TableReference, type: "COMMITTED" | "PENDING") => Promise<string>;
  /** With any row error, no row was appended. Fails as `conflict` if `offset` has been written. */
  appendRows: (request: AppendRequest) => Promise<RowError[]>;
  /** Gives how many rows it holds. It may be repeated. */
  finalizeWriteStream: (stream: string) => Promise<number>;
  /** Shows all the rows of a finalized PENDING stream at once. It may be repeated. */
  commitWriteStream: (stream: string) => Promise<void>;
  /** A snapshot of a table, which lasts six hours. */
  createReadSession: (request: ReadRequest) => Promise<ReadSession>;
  /** The next few megabytes of a stream, from its row `offset`. None means that it has ended. */
  readRows: (stream: string, offset: number) => Promise<AvroBlock[]>;
}

/** A table as the Storage APIs name it. */
export function tablePath({ projectId, datasetId, tableId }: TableReference): string {
  return `projects/${projectId}/datasets/${datasetId}/tables/${tableId}`;
}

/** The table of a table path, or of a write stream's name. */
export function tableOfPath(path: string): TableReference {
  const [, projectId, , datasetId, , tableId] = path.split("/");
  return { projectId, datasetId, tableId };
}

export function defaultStream(table: TableReference): string {
  return `${tablePath(table)}/streams/_default`;
}
