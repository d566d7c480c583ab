import { spawn } from "node:child_process";
import { mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { unzipSync } from "fflate";
import { onTestFailed, onTestFinished } from "vitest";
import { type Emulators, freePort } from "../../cli/dev/emulators.ts";
import { objectResource } from "../../core/ports/google/storage/resource.ts";
import { systemClock } from "../../core/ports/index.ts";
import { serveBigQueryStorage } from "../../core/ports/local/fronts/bigquery-storage.ts";
import { serveBigQuery, serveStorage } from "../../core/ports/local/fronts/index.ts";
import { MemoryObjects } from "../../core/ports/local/memory-objects.ts";
import { LocalWarehouse } from "../../core/ports/local/warehouse/index.ts";
import { parseObjectUri } from "../../core/ports/objects.ts";
import { runCloudBuildScript } from "../support/cloud-build.mjs";
import { project, ROOT } from "../support/command.ts";
import { configOf, type Resources } from "./tools.ts";

export const NODE24 = process.env.WEIRFLOW_NODE24 ?? "";

const LAUNCHER = "node_modules/@google-cloud/functions-framework/build/src/main.js";

/** An empty folder with the bundle in it, as Cloud Build would leave it. */
export function unpack(root: string) {
  const { folder } = project(unzipSync(readFileSync(join(root, "bundle.zip"))));
  mkdirSync(join(folder, "node_modules/@google-cloud"), { recursive: true });
  for (const name of Object.keys(JSON.parse(readFileSync(join(folder, "package.json"), "utf8")).dependencies)) {
    symlinkSync(join(ROOT, "node_modules", name), join(folder, "node_modules", name));
  }
  runCloudBuildScript(folder, NODE24);
  return folder;
}

/** Starts one function as Cloud Run would, and gives its URL. Each line that it prints is added to `output`. */
export async function launch(folder: string, target: string, config: object, output: string[] = []) {
  const port = await freePort();
  const env = {
    METADATA_SERVER_DETECTION: "none",
    FUNCTION_TARGET: target,
    PORT: String(port),
    WEIRFLOW_CONFIG: JSON.stringify(config),
  };
  const child = spawn(NODE24, [LAUNCHER], { cwd: folder, env });
  onTestFinished(() => void child.kill("SIGKILL"));
  return new Promise<string>((resolve, reject) => {
    for (const input of [child.stdout, child.stderr]) {
      createInterface({ input }).on("line", (line) =>
        line.startsWith("URL:") ? resolve(`http://127.0.0.1:${port}`) : output.push(line),
      );
    }
    child.on("close", () => reject(new Error(output.join("\n"))));
  });
}

/** Brings up on the emulators just what Terraform deployed on its mock provider, and knows no name of its own. */
export async function emulatedCloud(root: string, resources: Resources, { pubsub, firestore }: Emulators) {
  const objects = new MemoryObjects(systemClock);
  const warehouse = await LocalWarehouse.open({ path: ":memory:", objects, clock: systemClock });
  const fronts = await Promise.all([serveStorage(objects), serveBigQuery(warehouse), serveBigQueryStorage(warehouse)]);
  onTestFinished(async () => {
    await Promise.all(fronts.map((front) => front.close()));
    await warehouse.close();
  });
  const [storage, bigquery, bigqueryStorage] = fronts.map(({ url }) => url);
  const endpoints = { pubsub, firestore, storage, bigquery, bigqueryStorage };

  const call = async (method: string, host: string, path: string, body: object) => {
    const headers = { "content-type": "application/json", authorization: "Bearer owner" };
    const reply = await fetch(`http://${host}/v1/${path}`, { method, headers, body: JSON.stringify(body) });
    if (!reply.ok) throw new Error(`${path}: ${await reply.text()}`);
  };
  const publish = (topic: string, data: string, attributes) =>
    call("POST", pubsub, `${topic}:publish`, { messages: [{ data, attributes }] });

  const folder = unpack(root);
  const output: string[] = [];
  onTestFailed(() => console.error(output.slice(0, 40).join("\n")));
  const urls = new Map<string, string>();
  const starting = resources("google_cloudfunctions2_function").map(async (each) => {
    const url = await launch(folder, each.build_config[0].entry_point, { ...configOf(each), endpoints }, output);
    urls.set(each.service_config[0].uri, url);
  });
  await Promise.all(starting);

  for (const topic of resources("google_pubsub_topic"))
    await call("PUT", pubsub, `projects/${topic.project}/topics/${topic.name}`, {});
  for (const { project, name, topic, ack_deadline_seconds, push_config } of resources("google_pubsub_subscription")) {
    const [{ push_endpoint, oidc_token }] = push_config;
    const pushEndpoint = push_endpoint.replace(oidc_token[0].audience, urls.get(oidc_token[0].audience));
    const subscription = { topic, ackDeadlineSeconds: ack_deadline_seconds, pushConfig: { pushEndpoint } };
    await call("PUT", pubsub, `projects/${project}/subscriptions/${name}`, subscription);
  }
  for (const { project, database, collection, document_id, fields } of resources("google_firestore_document")) {
    const path = `projects/${project}/databases/${database}/documents/${collection}/${document_id}`;
    await call("PATCH", firestore, path, { fields: JSON.parse(fields) });
  }

  return {
    objects,
    warehouse,
    output,
    /** Runs the command against this cloud. */
    weirflow: (...args: string[]) =>
      project().exec(process.execPath, [join(ROOT, "dist/cli/main.js"), ...args], {
        WEIRFLOW_ENDPOINTS: JSON.stringify(endpoints),
      }),
    /** A file lands, and each notification that covers it is sent. */
    async land(uri: string, content: string) {
      const { bucket, name } = parseObjectUri(uri)!;
      const data = Buffer.from(JSON.stringify(objectResource(objects.put(uri, content)))).toString("base64");
      for (const each of resources("google_storage_notification")) {
        if (each.bucket !== bucket || !name.startsWith(each.object_name_prefix ?? "")) continue;
        await publish(each.topic, data, { eventType: each.event_types[0], payloadFormat: each.payload_format });
      }
    },
    /** Cloud Scheduler fires the job that has this schedule. */
    async fire(schedule: string) {
      const [target] = resources("google_cloud_scheduler_job").find((job) => job.schedule === schedule).pubsub_target;
      await publish(target.topic_name, target.data, target.attributes ?? {});
    },
    async rows(projectId: string, datasetId: string, tableId: string) {
      return (await warehouse.listRows({ projectId, datasetId, tableId })).rows;
    },
  };
}
