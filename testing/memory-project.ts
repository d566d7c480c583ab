import { parseSchema, schemaForBigQuery, type SchemaInput } from "../core/bigquery/schema/schema.ts";
import { parseTableSpec } from "../core/bigquery/destinations/table-spec.ts";
import type { Params, Pipeline } from "../core/model/pipeline.ts";
import { lazyPort } from "../core/ports/lazy.ts";
import { LocalDocuments } from "../core/ports/local/documents.ts";
import { ManualClock } from "../core/ports/local/manual-clock.ts";
import { MemoryObjects } from "../core/ports/local/memory-objects.ts";
import { memoryStore } from "../core/ports/local/sorted-store.ts";
import type { LocalWarehouse, LocalWarehouseOptions } from "../core/ports/local/warehouse/index.ts";
import { listObjects, readBytes } from "../core/ports/objects.ts";
import type { LoadConfiguration, Table, Warehouse } from "../core/ports/warehouse.ts";
import { type DeadLetter, readDeadLetters } from "../core/runtime/bundle/dead-letters.ts";
import type { LogEntry, Settings } from "../core/runtime/runtime.ts";
import { type Host, type RunResult, runToEnd, settle } from "../functions/host/drive.ts";
import { inProcessHost, localSettings } from "../functions/host/in-process.ts";
import type { LocalQueue } from "../functions/host/queue.ts";
import { ingestObjects } from "../functions/ingest/index.ts";

/** A row of a table, by column name. */
export type Row = Record<string, unknown>;

/** A table that exists before the pipeline runs. Its rows are written as in a JSON Lines load file. */
export interface TableContents {
  /** As `toBigQuery` takes it. */
  schema: SchemaInput;
  /** Default: none. */
  rows?: Row[];
}

export interface Deployment extends Host {
  queue: LocalQueue;
  /** As `weirflow run` does. */
  run: (options?: { maxBadRows?: number }) => Promise<RunResult>;
  /** A file lands, its event is delivered, and all that follows at once is done. */
  land: (uri: string, content: string | Uint8Array) => Promise<void>;
  /** Time passes, and then the tick does what has become due. */
  pass: (durationMs: number) => Promise<void>;
}

/** Retries and jobs are waited for, and timers further off than this are not. */
const HORIZON_MS = 30_000;

export async function all<T>(items: AsyncIterable<T>): Promise<T[]> {
  const found: T[] = [];
  for await (const item of items) found.push(item);
  return found;
}

/** Buckets, Firestore and BigQuery in memory, on a manual clock. DuckDB is opened only if a table is used. */
export class MemoryProject {
  readonly clock = new ManualClock();
  readonly objects = new MemoryObjects(this.clock);
  readonly documents = new LocalDocuments(memoryStore(), "test");
  readonly warehouse: Warehouse;
  readonly settings: Settings;
  readonly logs: LogEntry[] = [];
  #opened: LocalWarehouse | undefined;

  constructor(settings: Partial<Settings> = {}, warehouseOptions: Partial<LocalWarehouseOptions> = {}) {
    this.settings = { ...localSettings("test"), ...settings };
    this.warehouse = lazyPort<Warehouse>(async () => {
      const { LocalWarehouse } = await import("../core/ports/local/warehouse/index.ts");
      const { objects, clock } = this;
      return (this.#opened = await LocalWarehouse.open({ path: ":memory:", objects, clock, ...warehouseOptions }));
    });
  }

  /** Runs a pipeline's functions on this thread. Another call stands for a redeploy, over the same state. */
  deploy(pipeline: Pipeline, params: Params = {}): Deployment {
    const { clock, objects, documents, warehouse, settings } = this;
    const host = inProcessHost({
      plan: pipeline.plan(params),
      ports: { clock, objects, documents, warehouse },
      settings,
      log: (entry) => this.logs.push(entry),
    });
    return {
      ...host,
      run: (options = {}) => runToEnd(host, { ...pipeline.options, ...options }),
      async land(uri, content) {
        await ingestObjects(host.runtime, [objects.put(uri, content)]);
        await settle(host, HORIZON_MS);
      },
      async pass(durationMs) {
        clock.advance(durationMs);
        await settle(host, HORIZON_MS);
      },
    };
  }

  /** The text of each object under `prefix`, by URI. */
  async files(prefix: string): Promise<Record<string, string>> {
    const files: Record<string, string> = {};
    for await (const { uri } of listObjects(this.objects, prefix))
      files[uri] = String(await readBytes(this.objects, uri));
    return files;
  }

  /** Every JSON line in the files under `prefix`. */
  async jsonLines<T = unknown>(prefix: string): Promise<T[]> {
    const lines = Object.values(await this.files(prefix)).flatMap((text) => text.split("\n"));
    return lines.filter(Boolean).map((line) => JSON.parse(line) as T);
  }

  async createTable(spec: string, contents: TableContents): Promise<void> {
    const { projectId, stagingLocation } = this.settings;
    const destinationTable = parseTableSpec(spec, projectId);
    const schema = schemaForBigQuery(parseSchema(contents.schema));
    const uri = `${stagingLocation}/table-${this.clock.nonce()}.json`;
    const text = (_: string, value: unknown): unknown => (typeof value === "bigint" ? String(value) : value);
    this.objects.put(uri, (contents.rows ?? []).map((row) => `${JSON.stringify(row, text)}\n`).join(""));
    const load: LoadConfiguration = {
      sourceUris: [uri],
      sourceFormat: "NEWLINE_DELIMITED_JSON",
      destinationTable,
      schema,
    };
    const jobReference = { projectId, jobId: `given_${this.clock.nonce()}` };
    const { status } = await this.warehouse.insertJob({ jobReference, configuration: { load } });
    await this.objects.delete(uri);
    if (status?.errorResult) throw new Error(`The rows given for ${spec}: ${status.errorResult.message}`);
  }

  async tables(): Promise<Table[]> {
    return this.#opened ? this.warehouse.listTables(this.settings.projectId, { withOtherProjects: true }) : [];
  }

  /** In the form that `weirflow rows` prints. */
  async rows(spec: string): Promise<Row[]> {
    const rows: Row[] = [];
    let pageToken: string | undefined;
    do {
      const page = await this.warehouse.listRows(parseTableSpec(spec, this.settings.projectId), { pageToken });
      for (const row of page.rows) rows.push(row);
      pageToken = page.pageToken;
    } while (pageToken);
    return rows;
  }

  deadLetters(): Promise<DeadLetter[]> {
    return all(readDeadLetters(this));
  }

  async close(): Promise<void> {
    await this.#opened?.close();
  }
}
