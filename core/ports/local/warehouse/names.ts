import type { ServiceError } from "../../service-error.ts";
import { type Dataset, type TableReference, warehouseError } from "../../warehouse.ts";

const PROJECT_ID = /^[\w.:-]{1,128}$/;
const DATASET_ID = /^\w{1,1024}$/;
const TABLE_ID = /^[\p{L}\p{M}\p{N}\p{Pc}\p{Pd}\p{Zs}]+$/u;
const MAX_TABLE_ID_BYTES = 1024;

export function invalid(message: string): ServiceError {
  return warehouseError("invalid", message);
}

/** A string in DuckDB's SQL. */
export function literal(text: string): string {
  return `'${text.replaceAll("'", "''")}'`;
}

export function tableKey({ projectId, datasetId, tableId }: TableReference): string {
  return `${projectId}:${datasetId}.${tableId}`;
}

export function checkDatasetName({ projectId = "", datasetId = "" }: Partial<Dataset["datasetReference"]>): void {
  if (!PROJECT_ID.test(projectId)) throw invalid(`Invalid project ID ${JSON.stringify(projectId)}.`);
  if (!DATASET_ID.test(datasetId)) {
    throw invalid(`Invalid dataset ID ${JSON.stringify(datasetId)}. Use letters, digits and underscores.`);
  }
}

function isTableId(tableId = ""): boolean {
  return TABLE_ID.test(tableId) && Buffer.byteLength(tableId) <= MAX_TABLE_ID_BYTES;
}

export function checkTableName(reference: TableReference): void {
  checkDatasetName(reference);
  if (!isTableId(reference.tableId)) throw invalid(`Invalid table ID ${JSON.stringify(reference.tableId)}.`);
}

/** A table, and the partition that its `$` decorator names. */
export function splitDecorator(decorated: TableReference | undefined): {
  reference: TableReference;
  partition?: string;
} {
  if (!decorated) throw invalid("A required table reference is missing.");
  const [, tableId, partition] = /^(.*?)(?:\$(.*))?$/s.exec(decorated.tableId ?? "")!;
  const reference = { projectId: decorated.projectId, datasetId: decorated.datasetId, tableId };
  checkTableName(reference);
  return { reference, partition };
}
