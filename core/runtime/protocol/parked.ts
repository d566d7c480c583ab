import type { Ports } from "../../ports/index.ts";
import type { Runtime } from "../runtime.ts";
import { wake } from "./delivery.ts";
import { tryCommit } from "./records.ts";
import { findWork, PARKED, setWork, type Work } from "./work.ts";

const LIST_LIMIT = 100_000;

/** Work that failed for good, each piece with its error in `envelope.error`. */
export function listParked(ports: Ports): Promise<Work[]> {
  return findWork(ports, [PARKED], LIST_LIMIT);
}

/** Lets parked work run again from its last commit: that with these IDs, or all. Gives how much there was. */
export async function unpark(runtime: Runtime, ids?: string[]): Promise<number> {
  const parked = (await listParked(runtime)).filter(({ id }) => ids?.includes(id) ?? true);
  for (const work of parked) await takeUp(runtime, work, PARKED);
  return parked.length;
}

/** Makes work due at once and with a clean record, after it was put aside under `name`. */
export async function takeUp(runtime: Runtime, work: Work, name: string): Promise<void> {
  const { parked, error, failures, expiries, republished, notBefore, ...envelope } = work.envelope;
  const names = work.fields.names?.filter((each) => each !== name);
  const fields = { ...work.fields, names, dueAt: runtime.clock.now() };
  await tryCommit(runtime.documents, [setWork({ ...work, fields, envelope })]);
  await wake(runtime, [work.id]);
}
