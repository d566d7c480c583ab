import { onTestFinished } from "vitest";
import { type Pipeline, pipeline, toBigQuery } from "weirflow";
import { serveBigQuery } from "../../../core/ports/local/fronts/bigquery.ts";
import { serveBigQueryStorage } from "../../../core/ports/local/fronts/bigquery-storage.ts";
import type { Warehouse } from "../../../core/ports/warehouse.ts";
import { MemoryProject } from "../../../testing/memory-project.ts";
import { portsAt } from "../../contract/scratch.ts";

export const ADAPTERS = ["the local warehouse", "Google's clients over the wire"] as const;

/** A project whose pipelines reach its warehouse through `adapter`. `overrides` can stand in for some of its calls. */
export async function projectOn(adapter: (typeof ADAPTERS)[number]) {
  const project = new MemoryProject();
  onTestFinished(() => project.close());
  const local = project.warehouse;
  let real = local;
  if (adapter !== ADAPTERS[0]) {
    const fronts = [await serveBigQuery(local), await serveBigQueryStorage(local)];
    onTestFinished(async () => void (await Promise.all(fronts.map((front) => front.close()))));
    real = portsAt({ bigquery: fronts[0].url, bigqueryStorage: fronts[1].url }, "test", "local").warehouse;
  }
  const overrides: Partial<Warehouse> = {};
  const warehouse = new Proxy(overrides, {
    get: (_, name: keyof Warehouse) => Reflect.get(overrides, name) ?? Reflect.get(real, name),
  }) as Warehouse;
  const deploy = (build: Parameters<typeof pipeline>[1] | Pipeline) => {
    const deployment = project.deploy(typeof build === "function" ? pipeline("test", build) : build);
    deployment.runtime.warehouse = warehouse;
    // On a manual clock, an error that never passes would be retried for ever.
    let retries = 0;
    deployment.runtime.log = ({ event, message }) => {
      if (event === "retry" && ++retries > 10) throw new Error(message);
    };
    return deployment;
  };
  const run = async (build: Parameters<typeof deploy>[0]) => {
    const { counts, error } = await deploy(build).run();
    if (error) throw new Error(error);
    return counts;
  };
  const write = (table: string, rows: object[], options: object) =>
    run((p) => p.create(rows).write(toBigQuery(table, options)));
  const ids = async (table: string) => (await project.rows(table)).map(({ id }) => Number(id)).sort((a, b) => a - b);
  return { project, real, overrides, deploy, run, write, ids };
}

export const numbered = (count: number) => Array.from({ length: count }, (_, id) => ({ id }));
