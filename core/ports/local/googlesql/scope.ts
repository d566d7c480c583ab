import { duckdbIdentifier } from "../../duckdb-names.ts";
import { invalidQuery, sameName } from "./syntax.ts";
import { ofField, type Typed } from "./types.ts";

export interface Column extends Typed {
  /** Empty for an expression with no alias. */
  name: string;
}

/**
 * The names that an expression can use. They are resolved here rather than by DuckDB, whose rules differ, and every
 * column is then written with an alias that is unique in the whole query.
 */
export interface Scope {
  columns: Column[];
  tables: { alias: string; columns: Column[] }[];
  /** The select list, where a clause may use its aliases. They hide columns of the same name. */
  aliases?: Column[];
  outer?: Scope;
}

export function findColumn(columns: Column[], name: string): Column | undefined {
  const found = columns.filter((column) => sameName(column.name, name));
  if (found.some(({ sql }) => sql !== found[0].sql)) throw invalidQuery(`Column name ${name} is ambiguous.`);
  return found[0];
}

export function resolve(scope: Scope | undefined, [first, ...rest]: string[]): Typed {
  if (!scope) throw invalidQuery(`Unrecognized name: ${first}.`);
  const table = rest.length > 0 ? scope.tables.find(({ alias }) => sameName(alias, first)) : undefined;
  const column = table
    ? findColumn(table.columns, rest.shift()!)
    : (findColumn(scope.aliases ?? [], first) ?? findColumn(scope.columns, first));
  if (column) return rest.reduce<Typed>(fieldOf, column);
  if (table) throw invalidQuery(`There is no such column inside ${first}.`);
  return resolve(scope.outer, [first, ...rest]);
}

function fieldOf(record: Typed, name: string): Typed {
  const field = record.type === "RECORD" ? record.field?.fields?.find((each) => sameName(each.name, name)) : undefined;
  if (!field) throw invalidQuery(`Cannot access the field ${name} on a value of type ${record.type}.`);
  return ofField(`(${record.sql}).${duckdbIdentifier(field.name)}`, field);
}
