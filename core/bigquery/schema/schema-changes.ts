import type { SchemaUpdateOption, TableField } from "../../ports/warehouse.ts";
import { findField } from "./schema.ts";

const sameType = (a: string, b: string): boolean =>
  a === b || [a, b].every((type) => type === "INT64" || type === "BIGINT");

/** Each holds all the values of those before it. */
const EXACT_NUMBERS = ["INT64", "BIGINT", "NUMERIC", "BIGNUMERIC"];
/** Inferred columns are staged as text, so a file that took one for any of these can be loaded as a STRING. */
const SPELT_AS_TEXT = [...EXACT_NUMBERS, "FLOAT64", "BOOL", "DATE", "TIME", "DATETIME", "TIMESTAMP", "STRING"];

/** The narrowest type that holds the values of two inferred ones. BIGINT stands for integers that a double cannot hold. */
export function commonType(a: string, b: string): string | undefined {
  if (sameType(a, b)) return a === "INT64" ? b : a;
  if (EXACT_NUMBERS.includes(a) && EXACT_NUMBERS.includes(b))
    return EXACT_NUMBERS.findLast((type) => type === a || type === b);
  if ([a, b].sort().join() === "FLOAT64,INT64") return "FLOAT64";
  return SPELT_AS_TEXT.includes(a) && SPELT_AS_TEXT.includes(b) ? "STRING" : undefined;
}

/** A column that holds the values of both, which is `a` itself if that does. Undefined if none can. */
export function commonField(a: TableField, b: TableField): TableField | undefined {
  const type = commonType(a.type, b.type);
  if (type === undefined || (a.mode === "REPEATED") !== (b.mode === "REPEATED")) return undefined;
  const fields = a.fields && commonFields(a.fields, b.fields ?? []);
  if (a.fields && !fields) return undefined;
  return type === a.type && fields === a.fields ? a : { ...a, type, fields };
}

export function commonFields(a: TableField[], b: TableField[]): TableField[] | undefined {
  let fields = a;
  for (const field of b) {
    const known = findField(fields, field.name);
    const common = known ? commonField(known, field) : field;
    if (!common) return undefined;
    if (common !== known) fields = known ? fields.with(fields.indexOf(known), common) : [...fields, common];
  }
  return fields;
}

export interface SchemaChange {
  /** The table's own columns in their order, and then the new ones. */
  fields: TableField[];
  isChanged: boolean;
  /** The first thing that BigQuery will refuse. */
  problem?: string;
}

/** What a table's columns become when rows with the `incoming` ones are added to it. */
export function schemaChange(
  existing: TableField[],
  incoming: TableField[],
  rules: { schemaUpdateOptions: SchemaUpdateOption[]; grownFrom?: string },
): SchemaChange {
  const change: SchemaChange = { fields: [], isChanged: false };
  const mayRelax = rules.schemaUpdateOptions.includes("ALLOW_FIELD_RELAXATION");
  const merge = (columns: TableField[], fields: TableField[], parent: string): TableField[] => {
    const kept = columns.map((column) => {
      const field = findField(fields, column.name);
      const isRelaxed = mayRelax && column.mode === "REQUIRED" && field?.mode !== "REQUIRED";
      change.isChanged ||= isRelaxed;
      const result: TableField = isRelaxed ? { ...column, mode: "NULLABLE" } : column;
      if (!field) return result;
      const fits =
        sameType(column.type, field.type) || (rules.grownFrom && commonType(column.type, field.type) === column.type);
      if (fits && (column.mode === "REPEATED") === (field.mode === "REPEATED"))
        return column.fields
          ? { ...result, fields: merge(column.fields, field.fields ?? [], `${parent}${column.name}.`) }
          : result;
      change.problem ??= `The column ${parent}${column.name} is ${column.mode} ${column.type} in the table, and ${field.mode} ${field.type} in the rows.`;
      return field;
    });
    const added = fields.filter((field) => !findField(columns, field.name));
    change.isChanged ||= added.length > 0;
    if (added.length > 0 && !rules.schemaUpdateOptions.includes("ALLOW_FIELD_ADDITION"))
      change.problem ??= `The table has no column ${parent}${added[0].name}. Add it, or give schemaUpdateOptions: ["ALLOW_FIELD_ADDITION"].`;
    // The rows that are there have no value for a new column.
    return [
      ...kept,
      ...added.map((field): TableField => (field.mode === "REQUIRED" ? { ...field, mode: "NULLABLE" } : field)),
    ];
  };
  change.fields = merge(existing, incoming, "");
  return change;
}
