import { expect, onTestFinished } from "vitest";
import { type BigQueryOptions, jsonl, pipeline, toBigQuery, watchFiles } from "weirflow";
import { parseTableSpec } from "../../../core/bigquery/destinations/table-spec.ts";
import type { LocalWarehouseOptions } from "../../../core/ports/local/warehouse/index.ts";
import type { Job } from "../../../core/ports/warehouse.ts";
import { replay } from "../../../core/operations/replay/index.ts";
import type { Settings } from "../../../core/runtime/runtime.ts";
import { type Deployment, MemoryProject, type TableContents } from "../../../testing/memory-project.ts";

export const schema = "id:INT64:REQUIRED,name:STRING";
/** Every row becomes a file, and every two files a load job. */
export const manyParts = { maxFileSize: 1, maxFilesPerPartition: 2 };
export const paths = [
  ["directly", {}],
  ["through temporary tables", manyParts],
] as const;

export const ids = (...numbers: number[]) => numbers.map((id) => ({ id }));
export const lines = (rows: object[]) => rows.map((row) => `${JSON.stringify(row)}\n`).join("");
export const reference = (spec: string) => parseTableSpec(spec, "local");

type Table = string | ((row: Record<string, string>) => string);

export const writing = (rows: object[], table: Table, options: BigQueryOptions) =>
  pipeline("test", (p) => void p.create(rows as Record<string, string>[]).write(toBigQuery(table, options as object)));

export const watching = (table: Table, options: BigQueryOptions, watch = {}) =>
  pipeline("test", (p) => {
    p.read(watchFiles("gs://in/*", jsonl<Record<string, string>>(), watch)).write(toBigQuery(table, options as object));
  });

/** A project whose calls to BigQuery can be watched and interfered with. */
export function project(settings: Partial<Settings> = {}, options: Partial<LocalWarehouseOptions> = {}) {
  const memory = new MemoryProject(settings, options);
  onTestFinished(() => memory.close());
  const real = memory.warehouse;
  const jobs: (Job & { at: number })[] = [];
  const hooks: { before?: (job: Job) => unknown; after?: (job: Job) => unknown } = {};
  const insertJob = async (job: Job) => {
    await hooks.before?.(job);
    const inserted = await real.insertJob(job);
    jobs.push({ ...job, at: memory.clock.now() });
    return ((await hooks.after?.(inserted)) as Job | undefined) ?? inserted;
  };
  const warehouse = new Proxy(real, {
    get: (_, name) => (name === "insertJob" ? insertJob : Reflect.get(real, name)),
  });
  Object.assign(memory, { warehouse });
  const tables = async () => (await memory.tables()).map(({ tableReference }) => tableReference.tableId);
  return Object.assign(memory, {
    jobs,
    hooks,
    real,
    tableIds: tables,
    async given(spec: string, contents: TableContents) {
      await memory.createTable(spec, contents);
      jobs.pop();
    },
    run: (...args: Parameters<typeof writing>) => memory.deploy(writing(...args)).run(),
    table: async (spec: string) => (await real.getTable(reference(spec)))!,
    ids: async (spec: string) => (await memory.rows(spec)).map(({ id }) => Number(id)).sort((a, b) => a - b),
    async replay(deployment: Deployment) {
      await replay(deployment.runtime);
      await deployment.pass(0);
    },
    /** Only these tables are there, and no staged file or work. */
    async expectOnly(...names: string[]) {
      expect(await tables()).toEqual(names);
      expect(await memory.files(memory.settings.stagingLocation)).toEqual({});
      const work = await memory.documents.list({ collection: "work", by: "id", prefix: "", limit: 100 });
      expect(work.map(({ id }) => id)).toEqual([]);
    },
  });
}
