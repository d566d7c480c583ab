import { tableName } from "../../core/bigquery/destinations/table-spec.ts";
import { LIVE } from "../../core/plan/plan.ts";
import { documentPages } from "../../core/ports/documents.ts";
import { listObjects } from "../../core/ports/objects.ts";
import { deadLetterPrefix } from "../../core/runtime/bundle/dead-letters.ts";
import { stagingPrefixes } from "../../core/runtime/protocol/garbage.ts";
import { readLive } from "../../core/runtime/protocol/run-records.ts";
import { attemptOf, stagedIn, stagedName } from "../../core/runtime/protocol/staging.ts";
import { tallyPrefix } from "../../core/runtime/protocol/tallies.ts";
import {
  addressOf,
  AFTERCARE,
  fileName,
  filesCarriedBy,
  findWork,
  loadWork,
  parseWork,
  type Work,
} from "../../core/runtime/protocol/work.ts";
import { all } from "../memory-project.ts";
import type { Simulation } from "./simulation.ts";

/** Nothing is deleted that is still needed. */
export async function checkDeletion(simulation: Simulation, uri: string): Promise<void> {
  if (attemptOf(uri) === undefined) return;
  const [needing] = await findWork(simulation.ports, [stagedName(uri)], 1);
  if (needing) simulation.violate(`${uri} was deleted while ${needing.id} still needed it.`);
}

/** Whether it is a file's move to the archive, which must wait until someone replays a rejected batch. */
export async function awaitsReplay({ ports }: Simulation, { fields, envelope }: Work): Promise<boolean> {
  if (!fields.names?.includes(AFTERCARE)) return false;
  const carriers = await findWork(ports, [fileName((envelope.data as { subject: { uri: string } }).subject.uri)], 100);
  return carriers.some(({ id }) => id.startsWith(deadLetterPrefix()));
}

/** Nothing is left but the ledger, dead letters, actors' heads and side inputs, and all that they name is there. */
export async function checkNothingLeft(simulation: Simulation): Promise<void> {
  const { ports, project, functions, poison } = simulation;
  const lookupScope = (await readLive(ports.documents)).value?.lookup?.runId;
  const mayStay = (work: Work): boolean => {
    const { id, envelope } = work;
    const { scope, laneKey, kind } = addressOf(id);
    if (id.startsWith(deadLetterPrefix())) return true;
    if (scope !== LIVE && scope !== lookupScope) return false;
    if (envelope.parked) return poison.has(envelope.origin?.file?.uri ?? "");
    const node = functions.plan.laneByKey(laneKey)?.node;
    const carriesRows = node?.role === "sink" && filesCarriedBy([work]).length > 0;
    return kind === "head" ? !envelope.lease && !carriesRows : node?.role === "view";
  };

  const named = new Set<string>();
  for (const work of (await all(documentPages(ports.documents, "work", ""))).flat().map(parseWork)) {
    const { error } = work.envelope;
    if (!mayStay(work) && !(await awaitsReplay(simulation, work)))
      simulation.violate(`${work.id} was left behind${error ? `, with the error: ${error}` : "."}`);
    stagedIn([work.envelope.spilled, (await loadWork(ports, work)).data], named);
  }
  for (const uri of named) if (!(await ports.objects.stat(uri))) simulation.violate(`${uri} is needed, and is gone.`);
  for (const prefix of stagingPrefixes({ plan: functions.plan, settings: project.settings })) {
    for await (const { uri } of listObjects(ports.objects, prefix))
      if (!named.has(uri)) simulation.violate(`The staged object ${uri} was left behind.`);
  }
  for (const { id } of (await all(documentPages(ports.documents, "runs", "tally~"))).flat())
    if (!id.startsWith(tallyPrefix(LIVE))) simulation.violate(`The counts ${id} were left behind.`);
  for (const { tableReference } of await project.tables())
    if (tableReference.tableId.startsWith("weirflow_"))
      simulation.violate(`The temporary table ${tableName(tableReference)} was left behind.`);
}
