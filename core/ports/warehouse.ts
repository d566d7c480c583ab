// The shapes here are the parts of BigQuery's own REST resources that weirflow uses.
import { ServiceError, type ServiceErrorKind } from "./service-error.ts";
import type { WarehouseStreams } from "./streams.ts";

export interface TableReference {
  projectId: string;
  datasetId: string;
  /** In a job, it may end in a `$partition` decorator. */
  tableId: string;
}

export interface TableField {
  name: string;
  /** A warehouse takes any of BigQuery's names for a type, and answers as `standardSchema` does. */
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
  description?: string;
  friendlyName?: string;
  labels?: Record<string, string>;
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
  ignoreUnknownValues?: boolean;
  maxBadRecords?: number;
  destinationTableProperties?: Pick<Table, "description" | "friendlyName" | "labels">;
}

export interface CopyConfiguration {
  sourceTables: TableReference[];
  destinationTable: TableReference;
  createDisposition?: CreateDisposition;
  writeDisposition?: WriteDisposition;
  /** In RFC 3339. */
  destinationExpirationTime?: string;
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
  allowLargeResults?: boolean;
  flattenResults?: boolean;
  priority?: "INTERACTIVE" | "BATCH";
  destinationTable?: TableReference;
  createDisposition?: CreateDisposition;
  writeDisposition?: WriteDisposition;
}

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
  statistics?: {
    creationTime?: string;
    endTime?: string;
    load?: { outputRows?: string };
    copy?: { copiedRows?: string };
    extract?: { destinationUriFileCounts?: string[] };
    query?: { numDmlAffectedRows?: string };
  };
}

export interface Dataset {
  datasetReference: { projectId: string; datasetId: string };
  location: string;
}

/**
 * Rows in the form that `weirflow rows` prints: columns in schema order, INT64 and NUMERIC as strings, BYTES in
 * base64, TIMESTAMP as `2026-01-02T03:04:05.000006Z`, JSON as its text, and floats that are not finite as strings.
 */
export interface RowPage {
  schema: TableSchema;
  rows: Record<string, unknown>[];
  /** Missing on the last page. */
  pageToken?: string;
}

/** BigQuery. A refusal carries BigQuery's own `reason`, such as `rateLimitExceeded` or `quotaExceeded`. */
export interface Warehouse extends WarehouseStreams {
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
  /** With `withOtherProjects`, a local warehouse lists all that it holds. BigQuery lists only one project. */
  listTables(projectId: string, options?: { withOtherProjects?: boolean }): Promise<Table[]>;
  listRows(reference: TableReference, page?: { pageToken?: string; maxResults?: number }): Promise<RowPage>;
  /** Runs a query in the warehouse's own dialect, for a person to read. */
  query(projectId: string, sql: string): Promise<RowPage>;
}

/** The other names that BigQuery's API takes for a type. */
export const TYPE_ALIASES = new Map(
  Object.entries({
    INTEGER: "INT64",
    FLOAT: "FLOAT64",
    BOOLEAN: "BOOL",
    STRUCT: "RECORD",
    DECIMAL: "NUMERIC",
    BIGDECIMAL: "BIGNUMERIC",
  }),
);

/** The schema with every mode filled in, and INT64, FLOAT64, BOOL and RECORD for their other names. */
export function standardSchema({ fields = [] }: Partial<TableSchema>): TableSchema {
  return {
    fields: fields.map((field) => {
      const type = String(field.type).toUpperCase();
      const mode = (field.mode?.toUpperCase() || "NULLABLE") as TableField["mode"];
      return { ...field, type: TYPE_ALIASES.get(type) ?? type, mode, ...(field.fields && standardSchema(field)) };
    }),
  };
}

const KIND_OF_REASON: Record<string, ServiceErrorKind | undefined> = {
  notFound: "not-found",
  duplicate: "conflict",
  conditionNotMet: "conflict",
  backendError: "transient",
  internalError: "transient",
  rateLimitExceeded: "transient",
  quotaExceeded: "transient",
  tableUnavailable: "transient",
  jobBackendError: "transient",
  jobInternalError: "transient",
  jobRateLimitExceeded: "transient",
};

/** The error for one of BigQuery's reasons. `quotaExceeded` is transient, since a quota refills. */
export function warehouseError(reason: string, message: string, options?: ErrorOptions): ServiceError {
  return new ServiceError(KIND_OF_REASON[reason] ?? "rejected", message, { ...options, reason });
}
