// BigQuery's rules for what a schema may hold and how it may change.
import { countColumns } from "../../../bigquery/schema/schema.ts";
import { type SchemaUpdateOption, standardSchema, type TableField, type TableSchema } from "../../warehouse.ts";
import { SCALAR_TYPES } from "./columns.ts";
import { invalid } from "./names.ts";

const MAX_COLUMNS = 10_000;
const MAX_DEPTH = 15;
const MAX_DESCRIPTION_LENGTH = 1024;
/** BigQuery's flexible column names. */
const COLUMN_NAME = /^[\p{L}\p{N}\p{Pc}\p{Pd}\p{M}&%=+:'<>#| ]{1,300}$/u;
const BANNED_PREFIX =
  /^(_TABLE_|_FILE_|_PARTITION|_ROW_TIMESTAMP|__ROOT__|_COLIDENTIFIER|_CHANGE_(SEQUENCE_NUMBER|TYPE|TIMESTAMP))/i;

/** By lower-case name. */
function fieldsByName(fields: TableField[]): Map<string, TableField> {
  return new Map(fields.map((field) => [field.name.toLowerCase(), field]));
}

/** The fields in their standard form, if BigQuery would take them. */
export function checkedFields(schema: TableSchema): TableField[] {
  const { fields } = standardSchema(schema);
  if (countColumns(fields) > MAX_COLUMNS) throw invalid(`Too many fields: the most is ${MAX_COLUMNS}.`);
  checkLevel(fields, 0);
  return fields;
}

function checkLevel(fields: TableField[], depth: number): void {
  if (depth > MAX_DEPTH) throw invalid(`The schema is nested more than ${MAX_DEPTH} records deep.`);
  const seen = new Set<string>();
  for (const { name = "", type, mode = "", description = "", fields: children = [] } of fields) {
    if (!COLUMN_NAME.test(name) || BANNED_PREFIX.test(name)) {
      throw invalid(`Invalid field name ${JSON.stringify(name)}.`);
    }
    if (seen.has(name.toLowerCase())) throw invalid(`Field ${name} already exists in schema.`);
    seen.add(name.toLowerCase());
    if (type !== "RECORD" && !Object.hasOwn(SCALAR_TYPES, type)) throw invalid(`Field ${name} has no type ${type}.`);
    if (!["NULLABLE", "REQUIRED", "REPEATED"].includes(mode)) throw invalid(`Field ${name} has no mode ${mode}.`);
    if (description.length > MAX_DESCRIPTION_LENGTH) throw invalid(`The description of field ${name} is too long.`);
    if ((type === "RECORD") !== children.length > 0) {
      throw invalid(`Field ${name} is type ${type} but has ${children.length > 0 ? "a" : "no"} schema.`);
    }
    if (type === "RECORD") checkLevel(children, depth + 1);
  }
}

/** Whether names, types, modes and order agree. Descriptions do not count. */
export function sameFields(a: TableField[] = [], b: TableField[] = []): boolean {
  return (
    a.length === b.length &&
    a.every(
      ({ name, type, mode, fields }, i) =>
        name.toLowerCase() === b[i].name.toLowerCase() &&
        type === b[i].type &&
        mode === b[i].mode &&
        sameFields(fields, b[i].fields),
    )
  );
}

const mismatch = (problem: string): Error => invalid(`Provided Schema does not match Table. ${problem}`);

/** A table's fields once a job has appended rows that have the fields `incoming`. */
export function fieldsAfterAppend(
  existing: TableField[],
  incoming: TableField[],
  options: SchemaUpdateOption[],
  parent = "",
): TableField[] {
  const mayRelax = options.includes("ALLOW_FIELD_RELAXATION");
  const unmatched = fieldsByName(incoming);
  const kept = existing.map((old): TableField => {
    const path = parent + old.name;
    const field = unmatched.get(old.name.toLowerCase());
    unmatched.delete(old.name.toLowerCase());
    if (!field) {
      if (old.mode !== "REQUIRED") return old;
      if (!mayRelax) throw mismatch(`Field ${path} is missing in new schema.`);
      return { ...old, mode: "NULLABLE" };
    }
    if (field.type !== old.type) throw mismatch(`Field ${path} has changed type from ${old.type} to ${field.type}.`);
    if (field.mode !== old.mode && !(mayRelax && old.mode === "REQUIRED" && field.mode === "NULLABLE")) {
      throw mismatch(`Field ${path} has changed mode from ${old.mode} to ${field.mode}.`);
    }
    const nested = old.fields && { fields: fieldsAfterAppend(old.fields, field.fields ?? [], options, `${path}.`) };
    return { ...old, mode: field.mode, ...nested };
  });
  const added = [...unmatched.values()];
  for (const { name, mode } of added) {
    if (!options.includes("ALLOW_FIELD_ADDITION")) throw mismatch(`Cannot add fields (field: ${parent}${name}).`);
    if (mode === "REQUIRED")
      throw mismatch(`Cannot add required fields to an existing schema (field: ${parent}${name}).`);
  }
  return [...kept, ...added];
}

/** A patch may relax fields, and add fields at the end. */
export function checkPatch(existing: TableField[], patched: TableField[]): void {
  if (existing.length === 0) return;
  const allowed = fieldsAfterAppend(existing, patched, ["ALLOW_FIELD_ADDITION", "ALLOW_FIELD_RELAXATION"]);
  if (!sameFields(allowed, patched)) throw mismatch("Every field must stay, in its place, with new ones at the end.");
}
