import { DuckDBInstance, type DuckDBConnection } from "@duckdb/node-api";
import type { Clock } from "../../index.ts";
import type { Objects } from "../../objects.ts";
import { ServiceError } from "../../service-error.ts";
import type { Job, JobReference, Table, TableReference, Warehouse } from "../../warehouse.ts";
import { FolderObjects } from "../folder-objects.ts";

export interface LocalWarehouseOptions {
  /** A DuckDB file, or `":memory:"`. */
  path: string;
  objects: Objects;
  clock: Clock;
}

const quote = (name: string): string => `"${name.replaceAll('"', '""')}"`;
const TYPES: Record<string, string> = { INT64: "BIGINT", FLOAT64: "DOUBLE", BOOL: "BOOLEAN" };

/** BigQuery's jobs and tables, on DuckDB. */
export class LocalWarehouse implements Pick<Warehouse, "insertJob" | "getJob" | "getTable" | "listTables"> {
  readonly #instance: DuckDBInstance;
  readonly #connection: DuckDBConnection;
  readonly #objects: Objects;
  #queue: Promise<unknown> = Promise.resolve();

  private constructor(instance: DuckDBInstance, connection: DuckDBConnection, objects: Objects) {
    this.#instance = instance;
    this.#connection = connection;
    this.#objects = objects;
  }

  static async open({ path, objects }: LocalWarehouseOptions): Promise<LocalWarehouse> {
    const instance = await DuckDBInstance.create(path, { autoinstall_known_extensions: "false" });
    const connection = await instance.connect();
    await connection.run("CREATE TABLE IF NOT EXISTS resources (name VARCHAR PRIMARY KEY, body VARCHAR)");
    return new LocalWarehouse(instance, connection, objects);
  }

  insertJob(job: Job): Promise<Job> {
    const inserted = this.#queue.then(async () => {
      if (await this.getJob(job.jobReference)) throw new ServiceError("conflict", "Already exists.");
      const { destinationTable, schema, sourceUris } = job.configuration.load!;
      const name = `${quote(destinationTable.datasetId)}.${quote(destinationTable.tableId)}`;
      const columns = schema!.fields.map((field) => [quote(field.name), TYPES[field.type] ?? "VARCHAR"]);
      const paths = sourceUris.map((uri) => `'${(this.#objects as FolderObjects).pathOf(uri).replaceAll("'", "''")}'`);
      const done: Job = { ...job, status: { state: "DONE" } };
      await this.#connection.run(`BEGIN; CREATE SCHEMA IF NOT EXISTS ${quote(destinationTable.datasetId)};
        CREATE TABLE IF NOT EXISTS ${name} (${columns.map((column) => column.join(" ")).join()});
        INSERT INTO ${name} FROM read_json([${paths.join()}], columns = {${columns.map(([a, b]) => `${a}: '${b}'`).join()}})`);
      await this.#connection.run("INSERT OR REPLACE INTO resources VALUES (?, ?), (?, ?)", [
        `job ${job.jobReference.jobId}`,
        JSON.stringify(done),
        `table ${destinationTable.datasetId}.${destinationTable.tableId}`,
        JSON.stringify({ tableReference: destinationTable, schema }),
      ]);
      await this.#connection.run("COMMIT");
      return done;
    });
    this.#queue = inserted.catch(() => {});
    return inserted;
  }

  async getJob({ jobId }: JobReference): Promise<Job | undefined> {
    return (await this.#resources<Job>("name = ?", `job ${jobId}`))[0];
  }

  async getTable({ datasetId, tableId }: TableReference): Promise<Table | undefined> {
    return (await this.#resources<Table>("name = ?", `table ${datasetId}.${tableId}`))[0];
  }

  listTables(_projectId: string): Promise<Table[]> {
    return this.#resources("starts_with(name, ?)", "table ");
  }

  async close(): Promise<void> {
    this.#connection.closeSync();
    this.#instance.closeSync();
  }

  async #resources<T>(condition: string, value: string): Promise<T[]> {
    const reader = await this.#connection.runAndReadAll(`SELECT body FROM resources WHERE ${condition}`, [value]);
    return reader.getRows().map(([body]) => JSON.parse(body as string) as T);
  }
}
