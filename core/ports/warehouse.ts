// The shapes here are the parts of BigQuery's own REST resources that weirflow uses.

export interface TableReference {
  projectId: string;
  datasetId: string;
  /** In a job, it may end in a `$partition` decorator. */
  tableId: string;
}

export interface TableField {
  name: string;
  type: string;
  mode?: "NULLABLE" | "REQUIRED" | "REPEATED";
  description?: string;
  fields?: TableField[];
}

export interface TableSchema {
  fields: TableField[];
}

export interface TableLayout {
  timePartitioning?: { type: "HOUR" | "DAY" | "MONTH" | "YEAR"; field?: string; expirationMs?: string };
  rangePartitioning?: { field: string; range: { start: string; end: string; interval: string } };
  clustering?: { fields: string[] };
}

export interface Table extends TableLayout {
  tableReference: TableReference;
  schema?: TableSchema;
  location?: string;
  etag?: string;
  numRows?: string;
  creationTime?: string;
  expirationTime?: string;
}

export type CreateDisposition = "CREATE_IF_NEEDED" | "CREATE_NEVER";
export type WriteDisposition = "WRITE_APPEND" | "WRITE_TRUNCATE" | "WRITE_TRUNCATE_DATA" | "WRITE_EMPTY";
export type SchemaUpdateOption = "ALLOW_FIELD_ADDITION" | "ALLOW_FIELD_RELAXATION";

export interface LoadConfiguration extends TableLayout {
  sourceUris: string[];
  sourceFormat: "NEWLINE_DELIMITED_JSON" | "AVRO";
  destinationTable: TableReference;
  schema?: TableSchema;
  createDisposition?: CreateDisposition;
  writeDisposition?: WriteDisposition;
  schemaUpdateOptions?: SchemaUpdateOption[];
  useAvroLogicalTypes?: boolean;
  decimalTargetTypes?: string[];
}

export interface CopyConfiguration {
  sourceTables: TableReference[];
  destinationTable: TableReference;
  createDisposition?: CreateDisposition;
  writeDisposition?: WriteDisposition;
}

export interface ExtractConfiguration {
  sourceTable: TableReference;
  /** A `*` in one stands for a twelve-digit file number. */
  destinationUris: string[];
  destinationFormat: "NEWLINE_DELIMITED_JSON" | "AVRO";
  useAvroLogicalTypes?: boolean;
}

export interface QueryParameter {
  name: string;
  parameterType: { type: string; arrayType?: { type: string } };
  parameterValue: { value?: string | null; arrayValues?: { value: string | null }[] };
}

export interface QueryConfiguration {
  query: string;
  useLegacySql: boolean;
  parameterMode?: "NAMED";
  queryParameters?: QueryParameter[];
  priority?: "INTERACTIVE" | "BATCH";
  destinationTable?: TableReference;
  createDisposition?: CreateDisposition;
  writeDisposition?: WriteDisposition;
}

/** A job label. With it, the local warehouse takes a query as DuckDB's own SQL rather than as GoogleSQL. */
export const DUCKDB_SQL_LABEL = { "weirflow-dialect": "duckdb" };

export interface JobReference {
  projectId: string;
  jobId: string;
  location?: string;
}

export interface JobError {
  reason: string;
  message: string;
}

export interface Job {
  jobReference: JobReference;
  configuration: {
    load?: LoadConfiguration;
    copy?: CopyConfiguration;
    extract?: ExtractConfiguration;
    query?: QueryConfiguration;
    labels?: Record<string, string>;
  };
  status?: { state: "PENDING" | "RUNNING" | "DONE"; errorResult?: JobError; errors?: JobError[] };
  statistics?: { load?: { outputRows?: string }; extract?: { destinationUriFileCounts?: string[] } };
}

export interface Dataset {
  datasetReference: { projectId: string; datasetId: string };
  location: string;
}

/**
 * Rows in the form that `weirflow rows` prints: columns in schema order, INT64 and NUMERIC as strings, BYTES in
 * base64, TIMESTAMP as `2026-01-02T03:04:05.000006Z`, and floats that are not finite as strings.
 */
export interface RowPage {
  schema: TableSchema;
  rows: Record<string, unknown>[];
  /** Missing on the last page. */
  pageToken?: string;
}

/** BigQuery. A refusal carries BigQuery's own `reason`, such as `rateLimitExceeded` or `quotaExceeded`. */
export interface Warehouse {
  /** Fails as `conflict` if the ID was ever used. */
  insertJob(job: Job): Promise<Job>;
  /** Undefined if no such job exists in the reference's location. */
  getJob(reference: JobReference): Promise<Job | undefined>;
  getDataset(reference: Dataset["datasetReference"]): Promise<Dataset | undefined>;
  getTable(reference: TableReference): Promise<Table | undefined>;
  /** Fails as `conflict` if it exists. */
  insertTable(table: Table): Promise<Table>;
  /** Fails as `conflict` if `table.etag` is given and stale. */
  patchTable(table: Table): Promise<Table>;
  /** Does nothing if it is gone. */
  deleteTable(reference: TableReference): Promise<void>;
  listTables(projectId: string): Promise<Table[]>;
  listRows(reference: TableReference, page?: { pageToken?: string; maxResults?: number }): Promise<RowPage>;
  /** Runs a query in the warehouse's own dialect, for a person to read. */
  query(projectId: string, sql: string): Promise<RowPage>;
}
