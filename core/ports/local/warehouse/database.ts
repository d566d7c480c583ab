import { existsSync } from "node:fs";
import type { DuckDBConnection, DuckDBInstance } from "@duckdb/node-api";
import { duckdb } from "./duckdb.ts";
import { literal } from "./names.ts";

/** No dataset can have this name, so no table can collide with the records kept in it. */
export const CATALOGUE_SCHEMA = "weirflow-catalogue";
const RECORDS = `"${CATALOGUE_SCHEMA}".records`;
/** The least that a table takes, on disk and in memory. It is a quarter of DuckDB's default. */
const BLOCK_BYTES = 64 * 1024;

type RecordKind = "table" | "job" | "unfinished-job" | "write-stream" | "read-session";

/** One DuckDB connection, and JSON records that commit in the same transaction as rows. */
export class Database {
  readonly connection: DuckDBConnection;
  readonly #instance: DuckDBInstance;
  readonly #isOnDisk: boolean;
  /** Statements that wait to be sent with the next one, since each trip to DuckDB has a fixed cost. */
  #deferred: string[] = [];
  #hasBegun = false;

  private constructor(instance: DuckDBInstance, connection: DuckDBConnection, isOnDisk: boolean) {
    this.#isOnDisk = isOnDisk;
    this.#instance = instance;
    this.connection = connection;
  }

  static async open(path: string, scratchFolder: string): Promise<Database> {
    const instance = await duckdb.DuckDBInstance.create(":memory:", {
      autoinstall_known_extensions: "false",
      temp_directory: scratchFolder,
      // Freed memory goes back to the system once there is this much. The defaults are hundreds of megabytes.
      allocator_flush_threshold: "4MB",
      allocator_bulk_deallocation_flush_threshold: "4MB",
      // Choosing among these takes as long as the rest of a load.
      disabled_compression_methods: "alp,alprd,dict_fsst,dictionary,fsst,rle",
    });
    const database = new Database(instance, await instance.connect(), path !== ":memory:");
    try {
      if (database.#isOnDisk) {
        // Opened directly, the database would be named after its file, and clash with a dataset of that name.
        const options = existsSync(path) ? "" : `(BLOCK_SIZE ${BLOCK_BYTES})`;
        database.defer(`ATTACH ${literal(path)} AS "weirflow-tables" ${options}; USE "weirflow-tables"`);
      }
      await database.run(`SET TimeZone = 'UTC'; CREATE SCHEMA IF NOT EXISTS "${CATALOGUE_SCHEMA}";
        CREATE TABLE IF NOT EXISTS ${RECORDS} (kind VARCHAR, key VARCHAR, body VARCHAR)`);
    } catch (error) {
      database.close();
      throw error;
    }
    return database;
  }

  /**
   * DuckDB keeps all that it has written in memory, up to its limit, which must be high enough for the largest row or
   * query. Lowering it for a moment makes DuckDB let go. Not for use in a transaction.
   */
  async releaseMemory(): Promise<void> {
    if (!this.#isOnDisk) return;
    const [[limit]] = await this.rows<[string]>("SELECT current_setting('memory_limit')");
    await this.run(`CHECKPOINT; SET memory_limit = '16MB'; SET memory_limit = ${literal(limit)}`);
  }

  defer(sql: string): void {
    this.#deferred.push(sql);
  }

  async flush(): Promise<void> {
    if (this.#deferred.length > 0) await this.connection.run(this.#take());
  }

  /** Gives the number of rows that the last statement changed. */
  async run(sql: string): Promise<number> {
    this.defer(sql);
    return (await this.connection.run(this.#take())).rowsChanged;
  }

  async rows<Row extends unknown[]>(sql: string): Promise<Row[]> {
    this.defer(sql);
    return (await this.connection.runAndReadAll(this.#take())).getRows() as Row[];
  }

  async count(sql: string): Promise<number> {
    return Number((await this.rows(sql))[0][0]);
  }

  async transaction<T>(work: () => Promise<T>): Promise<T> {
    this.defer("BEGIN");
    this.#hasBegun = false;
    try {
      const result = await work();
      await this.run("COMMIT");
      return result;
    } catch (error) {
      this.#deferred = [];
      // A statement that did not parse, or a failed COMMIT, leaves nothing to roll back.
      if (this.#hasBegun) await this.connection.run("ROLLBACK").catch(() => {});
      throw error;
    }
  }

  async recordKeys(kind: RecordKind): Promise<string[]> {
    return (await this.rows<[string]>(`SELECT key FROM ${RECORDS} WHERE kind = '${kind}'`)).flat();
  }

  async records<T>(kind: RecordKind, key?: string): Promise<T[]> {
    const condition = key === undefined ? "" : `AND key = ${literal(key)}`;
    const rows = await this.rows<[string]>(`SELECT body FROM ${RECORDS} WHERE kind = '${kind}' ${condition}`);
    return rows.map(([body]) => JSON.parse(body) as T);
  }

  addRecord(kind: RecordKind, key: string, body: unknown): void {
    this.defer(`INSERT INTO ${RECORDS} VALUES ('${kind}', ${literal(key)}, ${literal(JSON.stringify(body))})`);
  }

  deleteRecord(kind: RecordKind, key: string): void {
    this.defer(`DELETE FROM ${RECORDS} WHERE kind = '${kind}' AND key = ${literal(key)}`);
  }

  close(): void {
    this.connection.closeSync();
    this.#instance.closeSync();
  }

  #take(): string {
    this.#hasBegun = true;
    return this.#deferred.splice(0).join(";\n");
  }
}
