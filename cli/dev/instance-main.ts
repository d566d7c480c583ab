// A process that serves a pipeline's functions through the Functions Framework, as an instance in the cloud does.
import { getTestServer } from "@google-cloud/functions-framework/testing";
import { createBirpc } from "birpc";
import { watchedSources } from "../../core/io/files/watch-files.ts";
import type { Plan } from "../../core/plan/plan.ts";
import type { Documents } from "../../core/ports/documents.ts";
import { googlePorts } from "../../core/ports/google/index.ts";
import { type Ports, systemClock } from "../../core/ports/index.ts";
import { FolderObjects } from "../../core/ports/local/folder-objects.ts";
import { serveLoopback } from "../../core/ports/local/fronts/loopback.ts";
import { type Objects, parseObjectUri, routedObjects } from "../../core/ports/objects.ts";
import { registerHandlers } from "../../functions/register.ts";
import { outcomeOf, remotePort } from "../host/port-calls.ts";
import { importPipeline } from "../host/program.ts";
import type { HostCalls, InstanceCalls, InstanceSetup } from "./instance.ts";
import { listLanded } from "./landing.ts";
import { committingThrough } from "./mirror.ts";

process.setSourceMapsEnabled(true);
// Ctrl-C reaches every process of the terminal. Ending here first would look like a crash of the pipeline's code.
process.on("SIGINT", () => {});
process.on("disconnect", () => process.exit());

let plan: Plan;
let commitCount = 0;
const waitingCommits = new Map<number, () => Promise<void>>();

/** Sends each call to the store that `choose` picks for its URIs, and hides files that have not yet landed. */
function objectsOver(choose: (...uris: string[]) => Objects): Objects {
  return {
    ...routedObjects(choose),
    list: (prefix, page) => listLanded(choose(prefix), watchedSources(plan))(prefix, page),
  };
}

/** The commit is this process's own, but it waits for the turn that the host's mirror gives it. */
function mirrored(documents: Documents): Documents {
  return committingThrough(documents, async (keys, commit) => {
    const turn = ++commitCount;
    waitingCommits.set(turn, commit);
    await host.awaitTurn(turn, keys).finally(() => waitingCommits.delete(turn));
  });
}

function portsFor({ bucketsFolder, google }: InstanceSetup): Ports {
  const folder = new FolderObjects(bucketsFolder);
  if (google) {
    const ports = googlePorts(google);
    const objects = objectsOver((...uris) => (uris.every((uri) => parseObjectUri(uri)) ? ports.objects : folder));
    return { ...ports, objects, documents: mirrored(ports.documents) };
  }
  return {
    clock: systemClock,
    objects: objectsOver(() => folder),
    documents: remotePort(host.callPort, "documents"),
    messages: remotePort(host.callPort, "messages"),
    warehouse: remotePort(host.callPort, "warehouse"),
  };
}

/** The framework's own launcher listens on every interface, so its servers are put behind one on loopback. */
async function serve(setup: InstanceSetup): Promise<string> {
  const { settings, subscriptionTopics } = setup;
  registerHandlers(
    { ...portsFor(setup), plan, settings, log: (entry) => void host.log.asEvent(entry) },
    subscriptionTopics,
  );
  const servers = new Map(plan.functionNames.map((name) => [name, getTestServer(name)]));
  const { url } = await serveLoopback((request, reply) => {
    const server = servers.get(request.url!.split("/")[1]);
    if (server) server.emit("request", request, reply);
    else reply.writeHead(404).end();
  });
  return url;
}

const host = createBirpc<HostCalls, InstanceCalls>(
  {
    load: (program) => outcomeOf(async () => (plan = (await importPipeline(program)).plan(program.params)).signature),
    serve,
    takeTurn: (turn) => waitingCommits.get(turn)!(),
  },
  {
    post: (message) => process.send!(message, () => {}),
    on: (listener) => process.on("message", listener),
    timeout: -1,
  },
);
