import { WeirflowError } from "../../base/errors.ts";
import {
  standardSchema,
  type TableField,
  type TableLayout,
  type TableReference,
  type TableSchema,
  type Warehouse,
} from "../../ports/warehouse.ts";
import { layoutOf, type LayoutInput, parseLayout } from "./layout.ts";
import { refuse } from "../check-options.ts";
import type { BigQueryOptions, PerTable, TableInput } from "../options.ts";
import { findField, parseSchema } from "../schema/schema.ts";
import { baseTable, parseTableSpec, tableName } from "./table-spec.ts";
import { withOverflowColumn } from "../schema/unknown-fields.ts";

/** A table, and all that the sink's options say of it. */
export interface DeclaredDestination {
  /** With its decorator, if it has one. */
  table: TableReference;
  /** The canonical name. */
  name: string;
  /** Parsed, so it may hold BIGINT. */
  schema: TableSchema | undefined;
  layout: TableLayout;
  additionalParameters: Record<string, unknown> | undefined;
}

export interface Destination extends DeclaredDestination {
  /** What rows are checked against. */
  schema: TableSchema;
  /** That of the options, which may have fewer columns. */
  declaredSchema: TableSchema | undefined;
}

/** Job properties that weirflow sets itself, or that would drop rows or fields in silence. */
const RESERVED_PARAMETERS = [
  ...["sourceUris", "sourceFormat", "destinationTable", "schema", "createDisposition", "writeDisposition"],
  ...["schemaUpdateOptions", "useAvroLogicalTypes", "autodetect", "maxBadRecords", "ignoreUnknownValues"],
];

/** Turns the table specs that a sink gives into destinations. What can be checked without a row is checked at once. */
export class Destinations {
  readonly table: TableInput<unknown>;
  readonly options: BigQueryOptions;
  /** The schema, if all tables have the same and it is given. */
  readonly schema: TableSchema | undefined;

  constructor(table: TableInput<unknown>, options: BigQueryOptions) {
    this.table = table;
    this.options = options;
    if (typeof table !== "function") parseTableSpec(table, "");
    if (options.schema !== undefined && typeof options.schema !== "function")
      this.schema = this.#complete(parseSchema(options.schema));
    this.#tableOptions((option) => (typeof option === "function" ? undefined : option), this.schema);
  }

  declare(spec: string, projectId: string, sides: object): DeclaredDestination {
    const table = parseTableSpec(spec, projectId);
    const valueOf = <Value>(option: PerTable<Value> | undefined): Value | undefined =>
      typeof option === "function" ? (option as (table: string, context: object) => Value)(spec, { sides }) : option;
    const given = this.schema ? undefined : valueOf(this.options.schema);
    const schema = given === undefined ? this.schema : this.#complete(parseSchema(given));
    return { table, name: tableName(table), schema, ...this.#tableOptions(valueOf, schema) };
  }

  /** Fills in what only the table itself can say. It asks BigQuery only if the options do not say enough. */
  async resolve(declared: DeclaredDestination, warehouse: Warehouse): Promise<Destination> {
    const { schema } = declared;
    const { unknownFields, writeDisposition } = this.options;
    const grows = unknownFields === "add";
    if (schema && (!grows || writeDisposition === "WRITE_TRUNCATE"))
      return { ...declared, schema, declaredSchema: schema };
    const table = await warehouse.getTable(baseTable(declared.table));
    const fields = withColumnsOf(standardSchema(table?.schema ?? {}).fields, schema?.fields ?? []);
    if (fields.length === 0 && !grows) {
      const state = table ? "has no columns" : "does not exist";
      throw new WeirflowError(
        "bad-row",
        `The table ${declared.name} ${state}. Give toBigQuery a schema, or create the table.`,
      );
    }
    const layout = { ...layoutOf(table), ...declared.layout };
    return { ...declared, schema: this.#complete({ fields }), declaredSchema: schema, layout };
  }

  #complete(schema: TableSchema): TableSchema {
    const { unknownFields } = this.options;
    return typeof unknownFields === "object" ? withOverflowColumn(schema, unknownFields.into) : schema;
  }

  /** As in Beam, partitioning and clustering may also be given among the additional parameters. */
  #tableOptions(
    valueOf: <Value>(option: PerTable<Value> | undefined) => Value | undefined,
    schema: TableSchema | undefined,
  ): Pick<Destination, "layout" | "additionalParameters"> {
    const { options } = this;
    const more: LayoutInput & Record<string, unknown> = valueOf(options.additionalParameters) ?? {};
    const { timePartitioning, rangePartitioning, clustering, ...rest } = more;
    const reserved = RESERVED_PARAMETERS.find((name) => rest[name]);
    if (reserved) refuse(`additionalParameters cannot set ${reserved}. Use toBigQuery's own options.`);
    const layout = {
      timePartitioning: valueOf(options.timePartitioning) ?? timePartitioning,
      rangePartitioning: valueOf(options.rangePartitioning) ?? rangePartitioning,
      clustering: valueOf(options.clustering) ?? clustering,
    };
    return {
      layout: parseLayout(layout, schema),
      additionalParameters: Object.keys(rest).length > 0 ? rest : undefined,
    };
  }
}

/** The declared columns, and then those that the table has gained beyond them. */
function withColumnsOf(table: TableField[], declared: TableField[]): TableField[] {
  const own = declared.map((field) =>
    field.fields
      ? { ...field, fields: withColumnsOf(findField(table, field.name)?.fields ?? [], field.fields) }
      : field,
  );
  return [...own, ...table.filter(({ name }) => !findField(declared, name))];
}
