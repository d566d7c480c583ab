import { onTestFinished } from "vitest";
import type { Pipeline } from "weirflow";
import { parseTableSpec } from "../../core/bigquery/table-spec.ts";
import { lazyPort } from "../../core/ports/lazy.ts";
import { LocalDocuments } from "../../core/ports/local/documents.ts";
import { ManualClock } from "../../core/ports/local/manual-clock.ts";
import { MemoryObjects } from "../../core/ports/local/memory-objects.ts";
import { memoryStore } from "../../core/ports/local/sorted-store.ts";
import { listObjects, readBytes } from "../../core/ports/objects.ts";
import type { Warehouse } from "../../core/ports/warehouse.ts";
import { readDeadLetters } from "../../core/runtime/bundle/dead-letters.ts";
import type { LogEntry, Settings } from "../../core/runtime/runtime.ts";
import { runToEnd, settle } from "../../functions/host/drive.ts";
import { inProcessHost, LOCAL_PROJECT, localSettings } from "../../functions/host/in-process.ts";
import { ingestObjects } from "../../functions/ingest/index.ts";

export async function all<T>(items: AsyncIterable<T>) {
  const found: T[] = [];
  for await (const item of items) found.push(item);
  return found;
}

/** A project in memory, on a manual clock, running the production handlers. Make it inside a test. */
export function world(settings: Partial<Settings> = {}) {
  const clock = new ManualClock();
  const objects = new MemoryObjects(clock);
  const documents = new LocalDocuments(memoryStore(), "test");
  const logs: LogEntry[] = [];
  let close = async () => {};
  const warehouse = lazyPort<Warehouse>(async () => {
    const { LocalWarehouse } = await import("../../core/ports/local/warehouse/index.ts");
    const opened = await LocalWarehouse.open({ path: ":memory:", objects, clock });
    close = () => opened.close();
    return opened as unknown as Warehouse;
  });
  onTestFinished(() => close());
  const ports = { clock, objects, documents, warehouse };

  /** Deploys a pipeline. Another call stands for a redeploy, over the same state. */
  const deploy = (pipeline: Pipeline, params = {}) => {
    const plan = pipeline.plan(params);
    const host = inProcessHost({
      plan,
      ports,
      settings: { ...localSettings("test"), ...settings },
      log: (entry) => logs.push(entry),
    });
    return {
      ...host,
      /** As `weirflow run` does. */
      run: (options = {}) => runToEnd(host, { ...pipeline.options, ...options }),
      /** A file lands, its event is delivered, and all that follows at once is done. */
      async land(uri: string, content: string | Uint8Array) {
        await ingestObjects(host.runtime, [objects.put(uri, content)]);
        await settle(host, 30_000);
      },
      /** Time passes, and then the tick does what has become due. */
      async pass(durationMs: number) {
        clock.advance(durationMs);
        await settle(host, 30_000);
      },
    };
  };

  const texts = async (prefix: string) =>
    Promise.all(
      (await all(listObjects(objects, prefix))).map(async ({ uri }) => String(await readBytes(objects, uri))),
    );

  return {
    ...ports,
    logs,
    deploy,
    run: (pipeline: Pipeline, params = {}) => deploy(pipeline, params).run(),
    texts,
    /** Every JSON line in the files under `prefix`. */
    jsonLines: async (prefix: string) =>
      (await texts(prefix)).flatMap((text) =>
        text
          .split("\n")
          .filter(Boolean)
          .map((line) => JSON.parse(line)),
      ),
    async rows(table: string) {
      const rows = [];
      let pageToken: string | undefined;
      do {
        const page = await warehouse.listRows(parseTableSpec(table, LOCAL_PROJECT), { pageToken });
        rows.push(...page.rows);
        pageToken = page.pageToken;
      } while (pageToken);
      return rows;
    },
    deadLetters: () => all(readDeadLetters({ ...ports, messages: { publish: async () => {} } })),
  };
}
