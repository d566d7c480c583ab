// Spawn to first event done, for each function of a built bundle, beside the same function unbundled with all four
// of Google's clients imported. It needs Google's emulators, and uses WEIRFLOW_NODE24 if that is set.
//   npm run build && node test/bench/cold-start.mjs [rounds]
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { pathToFileURL } from "node:url";
import { build } from "esbuild";
import { unzipSync } from "fflate";
import { runCloudBuildScript } from "../support/cloud-build.mjs";
import { emptyFolder, MAIN, ROOT, timed } from "./measure.mjs";

const ROUNDS = Number(process.argv[2] ?? 9);
const TARGET = 0.6;
const NODE = process.env.WEIRFLOW_NODE24 ?? process.execPath;
const LAUNCHER = join(ROOT, "node_modules/@google-cloud/functions-framework/build/src/main.js");
const PIPELINE = join(ROOT, "test/terraform/fixtures/feed.ts");
const params = { bucket: "landing", feed: "orders", dataset: "sales" };
process.env.METADATA_SERVER_DETECTION = "none";

const scratch = emptyFolder("cold-start");
const folders = { bundled: join(scratch, "bundled"), unbundled: join(scratch, "unbundled") };
const compile = (options) => build({ bundle: true, packages: "external", format: "esm", platform: "node", ...options });

async function prepare() {
  const given = Object.entries(params).flatMap(([name, value]) => ["--param", `${name}=${value}`]);
  timed([process.execPath, MAIN, "build", PIPELINE, "--out", join(scratch, "root"), ...given]);
  mkdirSync(folders.bundled);
  for (const [name, bytes] of Object.entries(unzipSync(readFileSync(join(scratch, "root/bundle.zip"))))) {
    writeFileSync(join(folders.bundled, name), bytes);
  }
  runCloudBuildScript(folders.bundled, NODE);

  // The modules that the bundle is made of, and their dependencies, just as they lie in node_modules.
  const weirflow = pathToFileURL(join(ROOT, "dist/esm/core/index.js")).href;
  const outfile = join(folders.unbundled, "pipeline.js");
  await compile({ entryPoints: [PIPELINE], outfile, alias: { weirflow }, external: [weirflow] });
  const clients = ["bigquery", "firestore", "pubsub", "storage"].map((name) => `import "@google-cloud/${name}";`);
  const entry = pathToFileURL(join(ROOT, "dist/esm/functions/entry.js"));
  const index = `import { registerFunctions } from "${entry}"; import pipeline from "./pipeline.js"; registerFunctions(pipeline);`;
  writeFileSync(join(folders.unbundled, "index.mjs"), [...clients, index].join("\n"));
  writeFileSync(join(folders.unbundled, "package.json"), '{ "type": "module", "main": "index.mjs" }');

  const parts = [
    "cli/dev/emulators.ts",
    "core/ports/index.ts",
    "core/ports/google/storage/resource.ts",
    "core/ports/local/fronts/index.ts",
    "core/ports/local/memory-objects.ts",
    "core/ports/local/warehouse/index.ts",
  ];
  const contents = parts.map((path) => `export * from "./${path}";`).join("\n");
  await compile({ stdin: { contents, resolveDir: ROOT }, outfile: join(scratch, "stand-ins.mjs") });
  return import(pathToFileURL(join(scratch, "stand-ins.mjs")));
}

const local = await prepare();
const emulators = await local.startEmulators();
const objects = new local.MemoryObjects(local.systemClock);
const warehouse = await local.LocalWarehouse.open({ path: ":memory:", objects, clock: local.systemClock });
const [storage, bigquery] = await Promise.all([local.serveStorage(objects), local.serveBigQuery(warehouse)]);
const endpoints = {
  pubsub: emulators.pubsub,
  firestore: emulators.firestore,
  storage: storage.url,
  bigquery: bigquery.url,
};

async function send(url, body, method = "POST") {
  const reply = await fetch(url, {
    method,
    headers: { "content-type": "application/json" },
    body: JSON.stringify(body),
  });
  if (!reply.ok) throw new Error(`${url}: ${reply.status} ${await reply.text()}`);
  return reply.status === 204 ? undefined : reply.json();
}

/** Milliseconds from spawning a function until it has answered `message`. */
async function coldStart(folder, name, config, message) {
  const port = await local.freePort();
  const env = {
    NODE_NO_WARNINGS: "1",
    METADATA_SERVER_DETECTION: "none",
    FUNCTION_TARGET: name,
    PORT: port,
    WEIRFLOW_CONFIG: JSON.stringify(config),
  };
  const start = performance.now();
  const child = spawn(NODE, [LAUNCHER], { cwd: folder, env, stdio: ["ignore", "pipe", "inherit"] });
  const closed = once(child, "close");
  try {
    for await (const line of createInterface({ input: child.stdout })) if (line.startsWith("URL:")) break;
    const topic = `projects/bench/topics/${config.topicPrefix}${name}`;
    await send(`http://127.0.0.1:${port}/${topic}`, { subscription: "s", message: { messageId: "1", ...message } });
    return performance.now() - start;
  } finally {
    child.kill("SIGKILL");
    child.stdout.resume();
    await closed;
  }
}

/** Takes one new file through every function, each started cold on the message that the one before it published. */
async function oneFile(kind, id) {
  const config = {
    projectId: "bench",
    namespace: id,
    topicPrefix: `${id}-`,
    stagingLocation: "gs://staging",
    params: { ...params, dataset: id },
    endpoints,
  };
  const api = `http://${emulators.pubsub}/v1/projects/bench`;
  for (const name of ["stage-read-orders", "load-job"]) {
    await send(`${api}/topics/${id}-${name}`, {}, "PUT");
    await send(`${api}/subscriptions/${id}-${name}`, { topic: `projects/bench/topics/${id}-${name}` }, "PUT");
  }
  const pull = async (name) =>
    (await send(`${api}/subscriptions/${id}-${name}:pull`, { maxMessages: 1 })).receivedMessages[0].message;
  const landed = local.objectResource(objects.put(`gs://landing/orders/${id}.csv`, "id,country\n1,FR\n"));
  const notification = { data: btoa(JSON.stringify(landed)), attributes: { eventType: "OBJECT_FINALIZE" } };

  const times = { ingest: await coldStart(folders[kind], "ingest", config, notification) };
  for (const name of ["stage-read-orders", "load-job"])
    times[name] = await coldStart(folders[kind], name, config, await pull(name));
  const { rows } = await warehouse.listRows({ projectId: "bench", datasetId: id, tableId: "orders_fr" });
  if (rows.length !== 1) throw new Error(`The ${kind} functions loaded ${rows.length} rows of 1.`);
  await objects.delete(`gs://landing/orders/${id}.csv`);
  return { ...times, tick: await coldStart(folders[kind], "tick", config, { data: btoa("tick") }) };
}

try {
  const runs = { bundled: [], unbundled: [] };
  // The first round warms the emulators and the disk cache.
  for (let round = 0; round <= ROUNDS; round++) {
    for (const kind of Object.keys(runs)) runs[kind].push(await oneFile(kind, `${kind}${process.pid}x${round}`));
  }
  const median = (kind, name) =>
    runs[kind]
      .slice(1)
      .map((times) => times[name])
      .sort((a, b) => a - b)[ROUNDS >> 1];
  console.log(
    `Median of ${ROUNDS} cold starts on Node ${timed([NODE, "--version"]).stdout.trim()}; the target is ${TARGET}.\n`,
  );
  console.log("| Function | Bundled, ms | Unbundled, ms | Ratio |\n| --- | --- | --- | --- |");
  for (const name of Object.keys(runs.bundled[0])) {
    const [bundled, unbundled] = [median("bundled", name), median("unbundled", name)];
    console.log(`| ${name} | ${bundled.toFixed(0)} | ${unbundled.toFixed(0)} | ${(bundled / unbundled).toFixed(2)} |`);
  }
} finally {
  await Promise.all([emulators.close(), storage.close(), bigquery.close()]);
  await warehouse.close();
}
