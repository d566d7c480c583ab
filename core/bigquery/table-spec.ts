import { invalidPipeline, preview } from "../base/errors.ts";
import type { TableReference } from "../ports/warehouse.ts";

export function parseTableSpec(spec: string, defaultProjectId: string): TableReference {
  const [, projectId = defaultProjectId, datasetId, tableId] = /^(?:([\w-]+)[:.])?(\w+)\.([\w-]+)$/.exec(spec) ?? [];
  if (!tableId)
    throw invalidPipeline(`${preview(spec)} is not a table. Write it like "dataset.table" or "project:dataset.table".`);
  return { projectId, datasetId, tableId };
}

export function tableName({ projectId, datasetId, tableId }: TableReference): string {
  return `${projectId}:${datasetId}.${tableId}`;
}
