import { describe, expect, onTestFinished } from "vitest";
import { serveBigQuery } from "../../core/ports/local/fronts/bigquery.ts";
import { ManualClock } from "../../core/ports/local/manual-clock.ts";
import { MemoryObjects } from "../../core/ports/local/memory-objects.ts";
import { LocalWarehouse, type LocalWarehouseOptions } from "../../core/ports/local/warehouse/index.ts";
import { writeBytes } from "../../core/ports/objects.ts";
import { DUCKDB_SQL_LABEL } from "../../core/ports/duckdb-names.ts";
import type { Job, TableField, Warehouse } from "../../core/ports/warehouse.ts";
import { portsAt, PROJECT } from "./scratch.ts";

export const ref = (tableId: string, datasetId = "shop", projectId = PROJECT) => ({ projectId, datasetId, tableId });

export const field = (name: string, type: string | TableField[], mode: TableField["mode"] = "NULLABLE"): TableField =>
  typeof type === "string" ? { name, type, mode } : { name, type: "RECORD", mode, fields: type };

/** From `name:TYPE[:MODE]`, or whole fields. */
export const schemaOf = (...fields: (string | TableField)[]) => ({
  fields: fields.map((each) => (typeof each === "string" ? field(...(each.split(":") as [string, string])) : each)),
});

export async function succeeds(running: Promise<Job>) {
  const job = await running;
  expect(job.status).toEqual({ state: "DONE" });
  return job;
}

export async function fails(running: Promise<Job>, reason: string, message: string | RegExp = "") {
  expect((await running).status?.errorResult).toEqual({ reason, message: expect.stringMatching(message) });
}

export const refused = (call: Promise<unknown>, kind: string, reason: string) =>
  expect(call).rejects.toMatchObject({ name: "ServiceError", kind, reason });

/** A warehouse, and short ways to use it. `adapt` puts another adapter in front of the local one. */
export async function openWarehouse(
  options: Partial<LocalWarehouseOptions> = {},
  adapt = async (local: Warehouse) => local,
) {
  const clock = new ManualClock();
  const objects = options.objects ?? new MemoryObjects(clock);
  const local = await LocalWarehouse.open({ path: ":memory:", clock, objects, ...options });
  onTestFinished(() => local.close());
  const warehouse = await adapt(local);
  let count = 0;
  const run = (configuration: Job["configuration"], jobReference = {}) =>
    warehouse.insertJob({
      jobReference: { projectId: PROJECT, jobId: `job_${++count}`, ...jobReference },
      configuration,
    });
  const stage = async (content: string | Uint8Array | object[]) => {
    const uri = `gs://staging/${++count}`;
    const bytes = Array.isArray(content) ? content.map((row) => `${JSON.stringify(row)}\n`).join("") : content;
    await writeBytes(objects, uri, Buffer.from(bytes));
    return uri;
  };
  const rows = async (table: string | ReturnType<typeof ref>) => {
    const all = [];
    let pageToken: string | undefined;
    do {
      const page = await warehouse.listRows(typeof table === "string" ? ref(table) : table, { pageToken });
      all.push(...page.rows);
      pageToken = page.pageToken;
    } while (pageToken);
    return all;
  };
  return {
    warehouse,
    local,
    clock,
    objects,
    run,
    stage,
    rows,
    ids: async (table: Parameters<typeof rows>[0]) => (await rows(table)).map((row) => Number(row.id)),
    fields: async (table: string) => (await warehouse.getTable(ref(table)))?.schema?.fields,
    /** The schema is `id:INT64` unless `load` says otherwise. */
    load: async (table: string, content: Parameters<typeof stage>[0], load = {}, jobReference = {}) => {
      const defaults = { sourceFormat: "NEWLINE_DELIMITED_JSON", schema: schemaOf("id:INT64") } as const;
      const sourceUris = [await stage(content)];
      return run({ load: { ...defaults, sourceUris, destinationTable: ref(table), ...load } }, jobReference);
    },
    copy: (sources: string[], table: string, copy = {}) =>
      run({ copy: { sourceTables: sources.map((source) => ref(source)), destinationTable: ref(table), ...copy } }),
    script: (query: string, options = {}) =>
      run({ query: { query, useLegacySql: false, ...options }, labels: DUCKDB_SQL_LABEL }),
  };
}

export async function overTheWire(local: Warehouse, extraRoutes = {}) {
  const front = await serveBigQuery(local, extraRoutes);
  onTestFinished(() => front.close());
  return portsAt({ bigquery: front.url }).warehouse;
}

/** Runs a suite on the local adapter, and on Google's client over the wire. */
export function onEachAdapter(
  suite: (open: (options?: Partial<LocalWarehouseOptions>) => ReturnType<typeof openWarehouse>) => void,
) {
  describe("the local warehouse", () => suite((options) => openWarehouse(options)));
  describe("Google's client over the wire", () => suite((options) => openWarehouse(options, overTheWire)));
}
