import { digest } from "../../../base/hash.ts";
import { duckdbIdentifier as quote, duckdbSchemaOf } from "../../duckdb-names.ts";
import { type Table, type TableField, type TableReference, warehouseError } from "../../warehouse.ts";
import { storedType, widened } from "./columns.ts";
import type { Database } from "./database.ts";
import { checkLayout, layoutOf, PARTITION_TIME, partitioningOf } from "./layout.ts";
import { tableKey } from "./names.ts";
import { sameFields } from "./schemas.ts";

const MAX_TABLES_IN_MEMORY = 50;

export interface StoredTable {
  /** Without `numRows`, which is counted when asked for. */
  resource: Table;
  /** The table's ID, unless DuckDB, which ignores case, already had a table of that name. */
  duckdbName: string;
}

export function fieldsOf({ resource }: StoredTable): TableField[] {
  return resource.schema?.fields ?? [];
}

export function sqlNameOf({ resource, duckdbName }: StoredTable): string {
  return `${quote(duckdbSchemaOf(resource.tableReference))}.${quote(duckdbName)}`;
}

/** The tables. They are changed only inside `transaction`, which keeps this copy in step with DuckDB. */
export class Catalogue {
  readonly database: Database;
  readonly #tables = new Map<string, StoredTable>();
  readonly #sqlNames = new Set<string>();
  /** No table expires before this. */
  #firstExpiry = Infinity;
  /** Those changed since the database last let go of its memory. */
  readonly #changedKeys = new Set<string>();
  #undo: (() => void)[] = [];

  private constructor(database: Database) {
    this.database = database;
  }

  static async open(database: Database): Promise<Catalogue> {
    const catalogue = new Catalogue(database);
    for (const table of await database.records<StoredTable>("table")) {
      catalogue.#remember(tableKey(table.resource.tableReference), table);
    }
    return catalogue;
  }

  async transaction<T>(work: () => Promise<T>): Promise<T> {
    if (this.#changedKeys.size >= MAX_TABLES_IN_MEMORY) {
      this.#changedKeys.clear();
      await this.database.releaseMemory();
    }
    this.#undo = [];
    try {
      return await this.database.transaction(work);
    } catch (error) {
      for (const undo of this.#undo.reverse()) undo();
      throw error;
    }
  }

  all(): StoredTable[] {
    return [...this.#tables.values()];
  }

  find(reference: TableReference): StoredTable | undefined {
    return this.#tables.get(tableKey(reference));
  }

  get(reference: TableReference): StoredTable {
    const table = this.find(reference);
    if (!table) throw warehouseError("notFound", `Not found: Table ${tableKey(reference)}`);
    return table;
  }

  /** Whether DuckDB would take this name for an existing table's. */
  hasSqlName(sqlName: string): boolean {
    return this.#sqlNames.has(sqlName.toLowerCase());
  }

  create(resource: Table, now: number): StoredTable {
    const { tableId } = resource.tableReference;
    const table = { resource: { ...resource, ...layoutOf(resource), creationTime: String(now) }, duckdbName: tableId };
    for (let n = 2; this.hasSqlName(sqlNameOf(table)); n++) table.duckdbName = `${tableId}~${n}`;
    this.database.defer(`CREATE SCHEMA IF NOT EXISTS ${quote(duckdbSchemaOf(resource.tableReference))}`);
    this.#createInDuckdb(table);
    return this.record(table);
  }

  /** Gives the table new fields. Rows can be kept only if those widen it. `rebuild` is `keep` with no shortcut. */
  reshape(table: StoredTable, fields: TableField[], rows: "keep" | "rebuild" | "discard"): StoredTable {
    const reshaped = { ...table, resource: { ...table.resource, schema: { fields } } };
    const oldFields = fieldsOf(table);
    if (rows === "keep" && sameFields(oldFields, fields)) return reshaped;
    const successor = { ...reshaped, duckdbName: `${table.duckdbName}~next` };
    this.#createInDuckdb(successor);
    if (rows !== "discard" && oldFields.length > 0) {
      const columns = widened(fields, oldFields);
      if (partitioningOf(table.resource) === "ingestion-time") columns.push(PARTITION_TIME);
      this.database.defer(`INSERT INTO ${sqlNameOf(successor)} SELECT ${columns.join()} FROM ${sqlNameOf(table)}`);
    }
    this.database.defer(`DROP TABLE ${sqlNameOf(table)}`);
    this.database.defer(`ALTER TABLE ${sqlNameOf(successor)} RENAME TO ${quote(table.duckdbName)}`);
    return reshaped;
  }

  /** Notes a change to a table, which gives it a new etag. */
  record(table: StoredTable): StoredTable {
    const etag = digest(JSON.stringify(table.resource), 16);
    const recorded = { ...table, resource: { ...table.resource, etag } };
    this.#change(table.resource.tableReference, recorded);
    return recorded;
  }

  drop(table: StoredTable): void {
    this.database.defer(`DROP TABLE ${sqlNameOf(table)}`);
    this.forget(table);
  }

  /** For a table that is already gone from DuckDB. */
  forget(table: StoredTable): void {
    this.#change(table.resource.tableReference, undefined);
  }

  async dropExpired(now: number): Promise<void> {
    if (now < this.#firstExpiry) return;
    await this.transaction(async () => {
      for (const table of this.all()) if (expiryOf(table) <= now) this.drop(table);
    });
    this.#firstExpiry = this.all().reduce((first, table) => Math.min(first, expiryOf(table)), Infinity);
  }

  #createInDuckdb(table: StoredTable): void {
    const { resource } = table;
    checkLayout(resource, fieldsOf(table));
    const columns = fieldsOf(table).map(
      (field) => `${quote(field.name)} ${storedType(field)}${field.mode === "REQUIRED" ? " NOT NULL" : ""}`,
    );
    if (partitioningOf(resource) === "ingestion-time") {
      columns.push(`${PARTITION_TIME} TIMESTAMPTZ DEFAULT date_trunc('${resource.timePartitioning!.type}', now())`);
    }
    // BigQuery allows a table with no schema, but DuckDB needs a column.
    this.database.defer(`CREATE TABLE ${sqlNameOf(table)} (${columns.join() || `"(no schema)" BOOLEAN`})`);
  }

  #change(reference: TableReference, table: StoredTable | undefined): void {
    const key = tableKey(reference);
    const before = this.#tables.get(key);
    this.#changedKeys.add(key);
    if (before) this.database.deleteRecord("table", key);
    if (table) this.database.addRecord("table", key, table);
    this.#undo.push(() => this.#remember(key, before));
    this.#remember(key, table);
  }

  #remember(key: string, table: StoredTable | undefined): void {
    const before = this.#tables.get(key);
    if (before) this.#sqlNames.delete(sqlNameOf(before).toLowerCase());
    if (!table) return void this.#tables.delete(key);
    this.#tables.set(key, table);
    this.#sqlNames.add(sqlNameOf(table).toLowerCase());
    this.#firstExpiry = Math.min(this.#firstExpiry, expiryOf(table));
  }
}

function expiryOf({ resource }: StoredTable): number {
  return Number(resource.expirationTime ?? Infinity);
}
