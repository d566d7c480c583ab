import { WeirflowError } from "../../base/errors.ts";
import { digest } from "../../base/hash.ts";
import { MINUTE_MS } from "../../base/time.ts";
import type { IndexedFields, StoredDocument, Write } from "../../ports/documents.ts";
import type { Clock, Ports } from "../../ports/index.ts";
import { readBytes } from "../../ports/objects.ts";
import type { Origin } from "../source.ts";
import { PIN_EVERYTHING, type Staged, stagedIn, stagedName, type Staging } from "./staging.ts";

/** The version of everything stored. Work in a later format is held, untouched. */
export const FORMAT_VERSION = 1;

/** How long a published message is given before the tick sends it again. */
export const REPUBLISH_AFTER_MS = 3 * MINUTE_MS;

/** Among the `names` of all parked work. */
export const PARKED = "parked";

/** Among the `names` of tasks that wait for other work to be over. */
export const AFTERCARE = "aftercare";

/** Firestore allows 1 MiB, but a lease rewrites the whole document. */
const MAX_INLINE_DATA_LENGTH = 128 * 1024;
/** Firestore allows 40,000 index entries in a document. */
const MAX_NAMES = 15_000;

/**
 * - `task`: stateless work that is still to do.
 * - `part`: the outputs of one split, held until its whole family has committed.
 * - `entry`: an input waiting in an actor's inbox, or a piece of a side input.
 * - `head`: an actor's state.
 */
export type WorkKind = "task" | "part" | "entry" | "head";

export interface WorkAddress {
  scope: string;
  laneKey: string;
  kind: WorkKind;
  /** A task's or actor's name, or the family of a part, or the actor of an entry. */
  name: string;
}

/** What the protocol keeps about a piece of work, beside its data. */
export interface Envelope {
  format: number;
  origin?: Origin;
  lease?: { attempt: string; until: number };
  /** Messages are ignored until then. */
  notBefore?: number;
  /** Since the last commit: attempts that reported a passing error, and attempts that vanished. */
  failures?: number;
  expiries?: number;
  republished?: number;
  error?: string;
  /** Nothing runs it until it is replayed. */
  parked?: boolean;
  data?: unknown;
  /** Where the data is, if it is too large for a document. */
  spilled?: Staged;
}

/** A document of the `work` collection, which holds everything that names a staged object. */
export interface Work {
  id: string;
  version: string;
  fields: IndexedFields;
  envelope: Envelope;
}

export interface LoadedWork<Data> extends Work {
  data: Data;
}

export interface NewWork {
  id: string;
  fields: IndexedFields;
  data: unknown;
  origin?: Origin;
  notBefore?: number;
}

export function laneField(scope: string, laneKey: string): string {
  return `${scope}~${laneKey}`;
}

/** With `unique` empty, this is the prefix of all the entries of an actor or the parts of a family. */
export function workId({ scope, laneKey, kind, name }: WorkAddress, unique?: string): string {
  return `${scope}~${laneKey}~${kind}~${name}${unique === undefined ? "" : `~${unique}`}`;
}

export function addressOf(id: string): WorkAddress {
  const [scope, laneKey, kind, name] = id.split("~");
  return { scope, laneKey, kind: kind as WorkKind, name };
}

/** Sorts roughly by age. Nothing but fairness depends on that. */
export function uniqueName(clock: Clock): string {
  return Math.floor(clock.now()).toString(36).padStart(9, "0") + clock.nonce();
}

/** Among the `names` of all work that still carries rows of this file. */
export function fileName(uri: string): string {
  return `file-${digest(uri)}`;
}

/** The `fileName` of each file whose rows this work carries. */
export function filesCarriedBy(works: Work[]): string[] {
  return [...new Set(works.flatMap(({ fields }) => fields.names?.filter((name) => name.startsWith("file-")) ?? []))];
}

export function parseWork({ id, version, fields, body }: StoredDocument): Work {
  return { id, version, fields, envelope: JSON.parse(body) as Envelope };
}

export async function getWork(ports: Ports, id: string): Promise<Work | undefined> {
  const [document] = await ports.documents.get("work", [id]);
  return document && parseWork(document);
}

export async function listWork(ports: Ports, prefix: string, limit: number, after?: string): Promise<Work[]> {
  return (await ports.documents.list({ collection: "work", by: "id", prefix, after, limit })).map(parseWork);
}

/** Work with any of these among its `names`. */
export async function findWork(ports: Ports, anyOf: string[], limit: number): Promise<Work[]> {
  return (await ports.documents.list({ collection: "work", by: "names", anyOf, limit })).map(parseWork);
}

/** The most overdue first. */
export async function dueWork(ports: Ports, atMost: number, limit: number): Promise<Work[]> {
  return (await ports.documents.list({ collection: "work", by: "dueAt", atMost, limit })).map(parseWork);
}

export async function loadWork<Data>(ports: Ports, work: Work): Promise<LoadedWork<Data>> {
  const { format, data, spilled } = work.envelope;
  if (format > FORMAT_VERSION) throw new WeirflowError("failed", `${work.id} was stored by a later weirflow. Upgrade.`);
  const loaded: unknown = spilled ? JSON.parse((await readBytes(ports.objects, spilled.staged)).toString()) : data;
  return { ...work, data: loaded as Data };
}

/** The document for new work, with everything that its data names recorded so that nothing deletes it. */
export async function packWork(
  work: NewWork,
  staging?: Staging,
  maxInlineLength = MAX_INLINE_DATA_LENGTH,
): Promise<LoadedWork<unknown>> {
  const { id, data, origin, notBefore } = work;
  const envelope: Envelope = { format: FORMAT_VERSION, origin, notBefore, data };
  const text = JSON.stringify(data ?? null);
  if (staging && text.length > Math.min(maxInlineLength, MAX_INLINE_DATA_LENGTH)) {
    envelope.data = undefined;
    envelope.spilled = await staging.put("json", Buffer.from(text));
  }
  const objects = [...stagedIn([data, envelope.spilled])].map(stagedName);
  const names = [
    ...(work.fields.names ?? []),
    ...(origin?.file ? [fileName(origin.file.uri)] : []),
    ...(objects.length > MAX_NAMES ? [PIN_EVERYTHING] : objects),
  ];
  return { id, version: "", fields: { ...work.fields, names: [...new Set(names)] }, envelope, data };
}

/** Writes `work` only if nothing else has since it was read. A version of "" stands for a new document. */
export function setWork({ id, version, fields, envelope }: Work): Write {
  const body = JSON.stringify(envelope);
  return { op: "set", collection: "work", id, fields, body, if: version ? { version } : "absent" };
}
