import { lazyPort } from "../../lazy.ts";
import {
  type Dataset,
  type Job,
  type JobReference,
  type RowPage,
  type Table,
  type TableReference,
  type Warehouse,
  warehouseError,
} from "../../warehouse.ts";
import { Catalogue, fieldsOf, sqlNameOf, type StoredTable } from "./catalogue.ts";
import { Database } from "./database.ts";
import type { JobContext } from "./job-context.ts";
import { checkJob, tablesOf } from "./job-rules.ts";
import { asWarehouseError, Jobs } from "./jobs.ts";
import { checkLayout, describeLayout, layoutOf, partitioningOf } from "./layout.ts";
import { checkDatasetName, checkTableName, invalid, splitDecorator, tableKey } from "./names.ts";
import type { LocalWarehouseOptions } from "./options.ts";
import { readRows } from "./read-rows.ts";
import { checkedFields, checkPatch } from "./schemas.ts";
import { Scratch } from "./scratch.ts";
import { runScript } from "./script.ts";
import { wherePartition } from "./write-table.ts";

export type { LocalWarehouseOptions } from "./options.ts";
export { type QuotaLimits, Quotas } from "./quotas.ts";

const DEFAULT_LOCATION = "US";
const MAX_PAGE_ROWS = 20_000;

/** BigQuery's jobs and tables, with BigQuery's rules, on DuckDB. Calls take effect one at a time, in order. */
export class LocalWarehouse implements Warehouse {
  readonly #options: LocalWarehouseOptions;
  readonly #scratch: Scratch;
  readonly #catalogue: Catalogue;
  readonly #jobs: Jobs;
  #queue: Promise<unknown> = Promise.resolve();
  #closing: Promise<void> | undefined;
  readonly #streams = lazyPort(async () => {
    const { localStreams } = await import("../streams/index.ts");
    return localStreams((work) => this.#inTransaction(work), this.#options.clock);
  });

  readonly insertAll = this.#streams.insertAll;
  readonly createWriteStream = this.#streams.createWriteStream;
  readonly appendRows = this.#streams.appendRows;
  readonly finalizeWriteStream = this.#streams.finalizeWriteStream;
  readonly commitWriteStream = this.#streams.commitWriteStream;
  readonly createReadSession = this.#streams.createReadSession;
  readonly readRows = this.#streams.readRows;

  private constructor(options: LocalWarehouseOptions, scratch: Scratch, catalogue: Catalogue, jobs: Jobs) {
    this.#options = options;
    this.#scratch = scratch;
    this.#catalogue = catalogue;
    this.#jobs = jobs;
  }

  static async open(options: LocalWarehouseOptions): Promise<LocalWarehouse> {
    const scratch = new Scratch(options.path);
    const catalogue = await Catalogue.open(await Database.open(options.path, scratch.folder));
    scratch.deleteFolder();
    return new LocalWarehouse(options, scratch, catalogue, await Jobs.open(catalogue, scratch, options));
  }

  insertJob(job: Job): Promise<Job> {
    return this.#inTurn(async (now) => {
      checkJob(job);
      const tables = tablesOf(job);
      const location = job.jobReference.location ?? (tables[0] ? this.#locationOf(tables[0]) : DEFAULT_LOCATION);
      for (const table of tables) {
        if (this.#locationOf(table).toLowerCase() !== location.toLowerCase()) {
          throw warehouseError(
            "notFound",
            `Not found: Dataset ${table.projectId}:${table.datasetId} in location ${location}`,
          );
        }
      }
      return asSent(await this.#jobs.insert(asSent({ ...job, jobReference: { ...job.jobReference, location } }), now));
    });
  }

  getJob(reference: JobReference): Promise<Job | undefined> {
    return this.#inTurn(async (now) => structuredClone(await this.#jobs.get(reference, now)));
  }

  async getDataset({ projectId, datasetId }: Dataset["datasetReference"]): Promise<Dataset | undefined> {
    const datasetReference = { projectId, datasetId };
    const location = this.#findLocation(datasetReference);
    return location === undefined ? undefined : { datasetReference, location };
  }

  getTable(reference: TableReference): Promise<Table | undefined> {
    return this.#inTurn(async () => {
      const table = this.#catalogue.find(splitDecorator(reference).reference);
      return table && this.#describe(table);
    });
  }

  insertTable(table: Table): Promise<Table> {
    return this.#changeTable(table, (now) => {
      const { tableReference, etag: _etag, numRows: _numRows, ...rest } = asSent(table);
      const location = this.#locationOf(tableReference);
      if (this.#catalogue.find(tableReference)) {
        throw warehouseError("duplicate", `Already Exists: Table ${tableKey(tableReference)}`);
      }
      const schema = table.schema && { schema: { fields: checkedFields(rest.schema!) } };
      this.#options.quotas?.updateTable(tableKey(tableReference), partitioningOf(table), now);
      return this.#catalogue.create({ ...rest, ...schema, tableReference, location }, now);
    });
  }

  patchTable(patch: Table): Promise<Table> {
    return this.#changeTable(patch, (now) => {
      const {
        tableReference,
        etag,
        schema,
        numRows: _numRows,
        creationTime: _created,
        location: _location,
        ...rest
      } = asSent(patch);
      let table = this.#catalogue.get(tableReference);
      if (etag !== undefined && etag !== table.resource.etag) {
        throw warehouseError("conditionNotMet", `Precondition check failed: ${tableKey(tableReference)} has changed.`);
      }
      this.#options.quotas?.updateTable(tableKey(tableReference), partitioningOf(table.resource), now);
      if (schema) {
        const fields = checkedFields(schema);
        checkPatch(fieldsOf(table), fields);
        table = this.#catalogue.reshape(table, fields, "keep");
      }
      // In a patch, null removes a property.
      const properties = Object.entries({ ...table.resource, ...rest, ...layoutOf(rest) });
      const resource = Object.fromEntries(properties.filter(([, value]) => value !== null)) as unknown as Table;
      if (
        describeLayout({ ...resource, clustering: undefined }) !==
        describeLayout({ ...table.resource, clustering: undefined })
      ) {
        throw invalid("The partitioning of an existing table cannot be changed.");
      }
      checkLayout(resource, fieldsOf(table));
      return this.#catalogue.record({ ...table, resource });
    });
  }

  deleteTable(decorated: TableReference): Promise<void> {
    return this.#inTurn(async () => {
      const { reference, partition } = splitDecorator(decorated);
      const table = this.#catalogue.find(reference);
      if (!table) return;
      await this.#catalogue.transaction(async () => {
        if (partition === undefined) this.#catalogue.drop(table);
        else this.#catalogue.database.defer(`DELETE FROM ${sqlNameOf(table)} ${wherePartition(table, partition)}`);
      });
    });
  }

  listTables(projectId: string, { withOtherProjects = false } = {}): Promise<Table[]> {
    return this.#inTurn(async () => {
      const tables: Table[] = [];
      for (const table of this.#catalogue.all()) {
        if (withOtherProjects || table.resource.tableReference.projectId === projectId)
          tables.push(await this.#describe(table));
      }
      return tables.sort((a, b) => (tableKey(a.tableReference) < tableKey(b.tableReference) ? -1 : 1));
    });
  }

  /** In the order that they were written. A page token is the number of rows before its page. */
  listRows(decorated: TableReference, page: { pageToken?: string; maxResults?: number } = {}): Promise<RowPage> {
    return this.#inTurn(async () => {
      const { pageToken = "0", maxResults = MAX_PAGE_ROWS } = page;
      if (!/^\d{1,15}$/.test(pageToken)) throw invalid(`Invalid page token ${JSON.stringify(pageToken)}.`);
      if (!Number.isInteger(maxResults) || maxResults < 0) throw invalid(`Invalid maxResults ${maxResults}.`);
      const { reference, partition } = splitDecorator(decorated);
      const table = this.#catalogue.get(reference);
      const limit = Math.min(maxResults, MAX_PAGE_ROWS);
      const source = `(FROM ${sqlNameOf(table)} ${wherePartition(table, partition)} LIMIT ${limit + 1} OFFSET ${pageToken})`;
      const rows = await readRows(this.#catalogue.database, fieldsOf(table), source);
      const next = rows.splice(limit).length > 0 && { pageToken: String(Number(pageToken) + limit) };
      return { schema: { fields: structuredClone(fieldsOf(table)) }, rows, ...next };
    });
  }

  query(projectId: string, sql: string): Promise<RowPage> {
    const run = (context: JobContext): Promise<RowPage> =>
      runScript(context, { projectId, sql }, async ({ result }) => {
        if (!result) return { schema: { fields: [] }, rows: [] };
        const { fields, rows } = result;
        return { schema: { fields }, rows: await readRows(this.#catalogue.database, fields, `(${rows})`) };
      });
    return this.#inTransaction(run, "invalidQuery");
  }

  /** Waits for the calls already made. */
  close(): Promise<void> {
    return (this.#closing ??= this.#queue.then(() => {
      this.#catalogue.database.close();
      this.#scratch.deleteFolder();
    }));
  }

  #inTurn<T>(work: (now: number) => Promise<T>, reasonOfFailure = "invalid"): Promise<T> {
    if (this.#closing) return Promise.reject(warehouseError("backendError", "The local warehouse is closed."));
    const result = this.#queue.then(async () => {
      try {
        const now = this.#options.clock.now();
        await this.#jobs.catchUp(now);
        return await work(now);
      } catch (error) {
        throw asWarehouseError(error, reasonOfFailure);
      } finally {
        this.#scratch.deleteFiles();
      }
    });
    this.#queue = result.catch(() => {});
    return result;
  }

  #inTransaction<T>(work: (context: JobContext) => Promise<T>, reasonOfFailure?: string): Promise<T> {
    return this.#inTurn(
      (now) => this.#catalogue.transaction(() => work(this.#jobs.context(now, DEFAULT_LOCATION))),
      reasonOfFailure,
    );
  }

  #changeTable({ tableReference }: Table, change: (now: number) => StoredTable): Promise<Table> {
    return this.#inTurn(async (now) => {
      checkTableName(tableReference);
      return this.#describe(await this.#catalogue.transaction(async () => change(now)));
    });
  }

  async #describe(table: StoredTable): Promise<Table> {
    const numRows = await this.#catalogue.database.count(`SELECT count(*) FROM ${sqlNameOf(table)}`);
    return { ...structuredClone(table.resource), numRows: String(numRows) };
  }

  #findLocation({ projectId, datasetId }: Dataset["datasetReference"]): string | undefined {
    checkDatasetName({ projectId, datasetId });
    const { datasetLocation = () => DEFAULT_LOCATION } = this.#options;
    return datasetLocation({ projectId, datasetId });
  }

  #locationOf(dataset: Dataset["datasetReference"]): string {
    const location = this.#findLocation(dataset);
    if (location === undefined)
      throw warehouseError("notFound", `Not found: Dataset ${dataset.projectId}:${dataset.datasetId}`);
    return location;
  }
}

/** A copy with only what a request would carry, so that neither side can change the other's. */
function asSent<T>(resource: T): T {
  return JSON.parse(JSON.stringify(resource)) as T;
}
