import { findField } from "../../../bigquery/schema/schema.ts";
import { listObjects, type Objects, type StoredObject } from "../../objects.ts";
import { type LoadConfiguration, type TableField, warehouseError } from "../../warehouse.ts";
import { fieldsOf } from "./catalogue.ts";
import type { JobContext, JobStatistics } from "./job-context.ts";
import { type CheckedFiles, checkJsonFiles } from "./json-source.ts";
import { layoutOf } from "./layout.ts";
import { invalid, splitDecorator } from "./names.ts";
import { checkedFields } from "./schemas.ts";
import { writeTable } from "./write-table.ts";

export async function runLoad(context: JobContext, load: LoadConfiguration): Promise<JobStatistics> {
  const sources = await findSources(context.objects, load.sourceUris);
  const { reference, partition } = splitDecorator(load.destinationTable);
  const { createDisposition, writeDisposition = "WRITE_APPEND" } = load;
  const existing =
    createDisposition === "CREATE_NEVER" ? context.catalogue.get(reference) : context.catalogue.find(reference);
  const tableFields = existing ? fieldsOf(existing) : [];
  let fields = load.schema?.fields?.length ? checkedFields(load.schema) : undefined;
  let files: CheckedFiles | undefined;
  if (load.sourceFormat === "AVRO") {
    const { checkAvroFiles } = await import("./avro-source.ts");
    const checked = await checkAvroFiles(context, sources, fields, load);
    const keepsSchema = writeDisposition !== "WRITE_TRUNCATE" || partition !== undefined;
    fields ??= keepsSchema ? relaxedTo(tableFields, checked.fields) : checked.fields;
    files = checked.files;
  }
  const loaded = fields ?? tableFields;
  if (loaded.length === 0) throw invalid("No schema specified on job or table.");
  const outputRows = await writeTable(context, {
    destinationTable: load.destinationTable,
    createDisposition,
    writeDisposition,
    schemaUpdateOptions: load.schemaUpdateOptions,
    fields: loaded,
    layout: layoutOf(load),
    properties: load.destinationTableProperties,
    rows: async () => (files ?? (await checkJsonFiles(context, sources, loaded, load))).select(loaded),
  });
  return { load: { outputRows: String(outputRows) } };
}

/** An Avro field that is never null may go into a NULLABLE column. */
function relaxedTo(columns: TableField[], inFile: TableField[]): TableField[] {
  return inFile.map((field) => {
    const column = findField(columns, field.name);
    const mode = field.mode === "REQUIRED" && column?.mode === "NULLABLE" ? "NULLABLE" : field.mode;
    return { ...field, mode, ...(field.fields && { fields: relaxedTo(column?.fields ?? [], field.fields) }) };
  });
}

async function findSources(objects: Objects, uris: string[]): Promise<StoredObject[]> {
  const sources: StoredObject[] = [];
  for (const uri of uris) {
    const [prefix, suffix, ...rest] = uri.split("*");
    if (rest.length > 0) throw invalid(`Only one wildcard is allowed in ${uri}.`);
    const before = sources.length;
    if (suffix === undefined) {
      const object = await objects.stat(uri);
      if (object) sources.push(object);
    } else {
      for await (const object of listObjects(objects, prefix)) {
        if (object.uri.slice(prefix.length).endsWith(suffix)) sources.push(object);
      }
    }
    if (sources.length === before) throw warehouseError("notFound", `Not found: URI ${uri}`);
  }
  return sources;
}
