import { expect, test } from "vitest";
import {
  combiners,
  csv,
  fromBigQuery,
  fromFiles,
  fromPubSub,
  jsonl,
  pipeline,
  type Root,
  toBigQuery,
  toFiles,
  toPubSub,
  watchFiles,
} from "weirflow";
import { LIVE } from "../../core/plan/plan.ts";
import { readRun } from "../../core/runtime/protocol/run-records.ts";
import { readTallies } from "../../core/runtime/protocol/tallies.ts";
import type { Runtime } from "../../core/runtime/runtime.ts";
import { invoke } from "../../functions/dispatch.ts";
import { settle } from "../../functions/host/drive.ts";
import { inProcessHost, LOCAL_PROJECT } from "../../functions/host/in-process.ts";
import { MemoryProject } from "../../testing/memory-project.ts";
import { permissionsForCalls, permissionsOf } from "./iam.ts";
import { configOf, needsTerraform, plannedRoot, type Resources } from "./tools.ts";

const schema = "id:INT64:REQUIRED,name:STRING";
const watched = (p: Root, options = {}) => p.read(watchFiles("gs://landing/in/**/*.csv", csv({ schema }), options));
const bounded = (p: Root) => p.read(fromFiles("gs://landing/in/day/1.csv", csv({ schema })));
const files = () => toFiles("gs://results/out/", jsonl());
const table = (options = {}) => toBigQuery<{ id: number; name: string | null }>("sales.orders", { schema, ...options });
const inParts = { maxFileSize: 1, maxFilesPerPartition: 1 };

/** Each is deployed alone, so that the grants of one cannot make up for those of another. */
const PIPELINES: Record<string, (p: Root) => unknown> = {
  "files to files, through a shuffle and a side input": (p) =>
    bounded(p)
      .map((row, { sides }) => [row.id, sides.all.length], { sides: { all: bounded(p).asArray() } })
      .combinePerKey(combiners.sum)
      .write(files()),
  "a marker and an archive": (p) => watched(p, { waitFor: "_SUCCESS", archiveTo: "gs://archive/done/" }).write(files()),
  "temporary tables and a destination function": (p) =>
    bounded(p).write(
      toBigQuery((row) => `sales.orders_${row.id % 2}`, { schema, ...inParts, tempLocation: "gs://scratch/rows" }),
    ),
  "a table's own schema": (p) => watched(p).write(toBigQuery("source.orders")),
  "an upsert and SQL after it": (p) =>
    watched(p).write(
      table({
        mergeOn: ["id"],
        afterLoad: "CREATE OR REPLACE TABLE reports.totals AS SELECT COUNT(*) AS n FROM source.orders",
      }),
    ),
  "Pub/Sub in and out": (p) =>
    p
      .read(fromPubSub("events"))
      .map(() => "seen")
      .write(toPubSub("projects/other-project/topics/results")),
  "an export, to streaming inserts": (p) =>
    p
      .read(fromBigQuery<never>({ table: "source.orders", method: "EXPORT" }))
      .write(table({ method: "STREAMING_INSERTS" })),
  "the Read API, to the Write API": (p) =>
    p
      .read(fromBigQuery<never>({ table: "source.orders", method: "DIRECT_READ" }))
      .write(table({ method: "STORAGE_WRITE_API" })),
  "the default stream": (p) => watched(p).write(table({ method: "STORAGE_API_AT_LEAST_ONCE" })),
  "a query": (p) => p.read(fromBigQuery({ query: "SELECT id FROM source.orders" })).write(files()),
};

/** Runs a pipeline in memory, each function as its own account. Gives the calls that IAM would have refused. */
async function refusedCalls(build: (p: Root) => unknown, resources: Resources) {
  const functions = new Map<string, ReturnType<Resources>[0]>(
    resources("google_cloudfunctions2_function").map((each) => [each.build_config[0].entry_point, each]),
  );
  const config = configOf(functions.get("tick"));
  const { namespace, stagingLocation, tempDataset, topicPrefix } = config;
  const project = new MemoryProject({ namespace, stagingLocation, tempDataset });
  const calls = permissionsForCalls({ ...config, projectId: LOCAL_PROJECT }, [
    "reports",
    "sales",
    "source",
    tempDataset,
  ]);
  const refused = new Set<string>();

  const runtimeOf = (name: string): Runtime => {
    // The local warehouse runs unqualified SQL only in its own project.
    const granted = [...permissionsOf(resources, functions.get(name).service_config[0].service_account_email)].map(
      (each) => each.replace(config.projectId, LOCAL_PROJECT).replace(`/topics/${topicPrefix}`, "/topics/"),
    );
    const guarded = (port: string) =>
      new Proxy(host.runtime[port], {
        get:
          (target, method: string) =>
          (...args) => {
            const needed = calls[port][method]?.(...args) ?? [`unknown call ${port}.${method}`];
            for (const each of needed) if (!granted.includes(each)) refused.add(`${name}: ${each}`);
            return target[method](...args);
          },
      });
    return { ...host.runtime, ...Object.fromEntries(Object.keys(calls).map((port) => [port, guarded(port)])) };
  };
  const { clock, objects, documents, warehouse, settings } = project;
  const host = inProcessHost({
    plan: pipeline("checked", build).plan(),
    ports: { clock, objects, documents, warehouse },
    settings,
    log: (entry) => project.logs.push(entry),
    deliver: ({ functionName, event }) => invoke(runtimeOf(functionName), functionName, event),
  });
  const tick = async (attributes = {}) => {
    const event = {
      type: "message",
      topic: "tick",
      id: "1",
      data: Buffer.from("tick"),
      attributes,
      publishedAt: clock.now(),
    } as const;
    await invoke(runtimeOf("tick"), "tick", event);
    await settle({ ...host, runtime: runtimeOf("tick") }, 30_000);
  };

  try {
    await project.createTable("source.orders", { schema, rows: [{ id: 1, name: "a" }] });
    await tick();
    const landed = [
      objects.put("gs://landing/in/day/1.csv", "id,name\n1,a\n2,b\n3,c\n"),
      objects.put("gs://landing/in/day/_SUCCESS", ""),
    ];
    if (host.runtime.plan.isLive) {
      for (const object of landed) await invoke(runtimeOf("ingest"), "ingest", { type: "object", object });
      await host.queue.publish("events", [{ data: Buffer.alloc(500_000, "a") }]);
      // No event comes for this one, so the tick has to find it.
      objects.put("gs://landing/in/day/2.csv", "id,name\n4,d\nbad,e\n");
    }
    await tick(host.runtime.plan.isLive ? {} : { "weirflow-run": "0" });
    for (let hours = 0; hours < 2; hours++) {
      clock.advance(3_600_000);
      await tick();
    }
    const { value: run } = await readRun(documents);
    if (run?.error) throw new Error(run.error);
    const counts = host.runtime.plan.isLive ? await readTallies(documents, LIVE) : run?.counts;
    return {
      refused: [...refused].sort(),
      rowsWritten: counts?.rowsWritten ?? 0,
      errors: project.logs.filter(({ severity, event }) => severity === "ERROR" && event !== "dead-letters"),
    };
  } finally {
    await project.close();
  }
}

const deploy = async (build: (p: Root) => unknown) => (await plannedRoot(pipeline("checked", build))).deploy();

test.for(Object.keys(PIPELINES))("every call has its role: %s", async (name, context) => {
  needsTerraform(context);
  const { refused, rowsWritten, errors } = await refusedCalls(PIPELINES[name], await deploy(PIPELINES[name]));
  expect({ refused, errors }).toEqual({ refused: [], errors: [] });
  expect(rowsWritten).toBeGreaterThan(0);
});

test("a call without its role is caught", async (context) => {
  needsTerraform(context);
  const resources = await deploy((p) => watched(p).write(files()));
  const { refused } = await refusedCalls(
    (p) => watched(p, { archiveTo: "gs://archive/done/" }).write(files()),
    resources,
  );
  expect(refused).toContain("stage-read-in: objects.delete landing");
});
