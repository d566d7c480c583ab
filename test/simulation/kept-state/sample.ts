import { combiners, fixedWindows, fromFiles, jsonl, pipeline, toBigQuery, toFiles, watchFiles } from "weirflow";
import { MINUTE_MS } from "../../../core/base/time.ts";
import { type CollectionName, documentPages, type StoredDocument, type Write } from "../../../core/ports/documents.ts";
import { listObjects, readBytes, type StoredObject } from "../../../core/ports/objects.ts";
import { ServiceError } from "../../../core/ports/service-error.ts";
import { FORMAT_VERSION, listWork } from "../../../core/runtime/protocol/work.ts";
import { all, type MemoryProject } from "../../../testing/memory-project.ts";
import { Simulation } from "../../../testing/simulation/simulation.ts";

export interface KeptState {
  format: number;
  now: number;
  documents: (StoredDocument & { collection: CollectionName })[];
  objects: (StoredObject & { base64: string })[];
}

const COLLECTIONS: CollectionName[] = ["work", "runs", "ledger", "receipts"];
const HOUR = Date.UTC(2027, 0, 1);

/** Kept samples were made by this graph, so it may never change. */
export const sampled = pipeline("kept", (p) => {
  const names = p.read(fromFiles("gs://ref/names.jsonl", jsonl<string>())).asArray();
  const rows = p.read(watchFiles("gs://in/*.jsonl", jsonl<{ n: number }>(), { archiveTo: "gs://archive/" }));
  rows.write(toBigQuery("kept.numbers", { schema: "n:INT64" }));
  const keyed = rows
    .withTimestamps(() => HOUR)
    .windowInto(fixedWindows("1h"))
    .map(({ n }, { sides }) => [sides.names[n % 2], { n, wide: "x".repeat(200) }], { sides: { names } });
  keyed
    .groupByKey({ partitions: 2 })
    .map(([name, values]) => [name, [...values].reduce((sum, { n }) => sum + n, 0)])
    .write(toFiles("gs://out/sums", jsonl()));
  keyed.combinePerKey(combiners.count, { partitions: 1 }).write(toFiles("gs://out/counts", jsonl()));
});

const numbers = (from: number, to: number) =>
  Array.from({ length: to - from + 1 }, (_, i) => `{"n":${from + i}}\n`).join("");

/**
 * Stops a run of the numbers 1 to 60 in the middle: with open windows, a sealed load that BigQuery has not heard of, a
 * dead letter, a lookup, and a file of which some splits have committed and some are leased.
 */
export async function recordState(): Promise<KeptState> {
  const sim = new Simulation({ seed: 1, calm: true, settings: { splitBytes: 150 } });
  const { objects, documents, clock } = sim.project;
  sim.services.warehouse = new Proxy(sim.services.warehouse, {
    get: (warehouse, method: "insertJob") =>
      method === "insertJob" ? () => Promise.reject(new ServiceError("transient", "Not now.")) : warehouse[method],
  });
  objects.put("gs://ref/names.jsonl", '"even"\n"odd"\n');
  await sim.deploy(sampled);
  await sim.land("gs://in/a.jsonl", `${numbers(1, 15)}{\n`);
  await sim.pass(2 * MINUTE_MS);
  await sim.land("gs://in/b.jsonl", numbers(16, 20));
  await sim.pass(10_000);
  await sim.land("gs://in/c.jsonl", numbers(21, 60));
  while ((await listWork(sim.ports, "live~", 100)).filter(({ id }) => id.includes("~part~")).length < 2)
    await sim.pass(1);

  const state: KeptState = { format: FORMAT_VERSION, now: clock.now(), documents: [], objects: [] };
  for (const collection of COLLECTIONS) {
    for (const document of (await all(documentPages(documents, collection, ""))).flat())
      state.documents.push({ collection, ...document });
  }
  for await (const object of listObjects(objects, ""))
    state.objects.push({ ...object, base64: (await readBytes(objects, object.uri)).toString("base64") });
  await sim.project.close();
  return state;
}

/** Firestore adds to these by itself, so they hold nothing but numbers. */
export const isCounter = (id: string) => /^(tally|project-jobs)~/.test(id);

export async function restoreState({ clock, documents, objects }: MemoryProject, state: KeptState) {
  clock.advance(state.now - clock.now());
  for (const { base64, ...object } of state.objects) objects.put(object.uri, Buffer.from(base64, "base64"), object);
  await documents.commit(
    state.documents.map(({ collection, id, fields, body }): Write =>
      isCounter(id)
        ? { op: "add", collection, id, amounts: JSON.parse(body) }
        : { op: "set", collection, id, fields, body },
    ),
  );
}
