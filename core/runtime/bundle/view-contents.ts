import { START_OF_TIME } from "../../base/time.ts";
import { getOrCreate } from "../../base/values.ts";
import { isGlobal, type Window } from "../../model/windows.ts";
import type { ViewNode } from "../../plan/graph.ts";
import { type Lane, LIVE } from "../../plan/plan.ts";
import { documentPages, type Write } from "../../ports/documents.ts";
import { Watermarks } from "../progress/watermarks.ts";
import { type Block, readFrames } from "../protocol/blocks.ts";
import { deleteReleased } from "../protocol/garbage.ts";
import { readRecord, tryCommit, type Versioned } from "../protocol/records.ts";
import { stagedIn } from "../protocol/staging.ts";
import { laneField, type LoadedWork, loadWork, parseWork, type Work } from "../protocol/work.ts";
import type { Runtime } from "../runtime.ts";
import type { Origin } from "../source.ts";
import type { StoredElement } from "../task.ts";

/** What one commit added to a side input. */
interface Piece {
  entry: LoadedWork<Block[]>;
  elements: StoredElement[];
}

/** A side input's elements by window, and what has been made of them so far. */
export interface ViewContents {
  pieces: Map<string, Piece>;
  values: Map<string, unknown[]>;
  materialized: Map<string, unknown>;
  /** Windows that end by this time have been deleted. */
  expiredThrough: number;
}

const MAX_DELETIONS = 200;

/** An instance keeps each side input between invocations, and reads only the pieces that are new. */
const cache = new WeakMap<ViewNode, ViewContents>();

export function windowKey({ start, end }: Window): string {
  return `${start}/${end}`;
}

/** Undefined if it changed while it was read. It may also fail as `not-found` for that reason. */
export async function loadView(
  runtime: Runtime,
  scope: string,
  view: Lane<ViewNode>,
): Promise<ViewContents | undefined> {
  const { bounded, windowing } = view.node.traits;
  const home = await new Watermarks(runtime, scope).scopeOfView(view);
  const entries: Work[] = [];
  for await (const page of documentPages(runtime.documents, "work", `${laneField(home ?? scope, view.key)}~`)) {
    entries.push(...page.map(parseWork));
  }
  // A refresh may have begun to delete this copy during the listing.
  if (home !== (await new Watermarks(runtime, scope).scopeOfView(view))) return undefined;
  const cached = cache.get(view.node);
  if (cached?.pieces.size === entries.length && entries.every(({ id }) => cached.pieces.has(id))) return cached;

  const pieces: Piece[] = [];
  for (const entry of entries) pieces.push(cached?.pieces.get(entry.id) ?? (await readPiece(runtime, entry)));
  // Read after the listing, so that it covers every window that was missing from it.
  const expiry =
    bounded || isGlobal(windowing)
      ? undefined
      : await readRecord<Expiry>(runtime.documents, "runs", `view~${view.key}`);
  const unchanged = bounded ? pieces : withoutOldVersions(pieces);
  const current = bounded ? pieces : withoutReplaced(view.node, unchanged);
  const contents: ViewContents = {
    pieces: new Map(pieces.map((piece) => [piece.entry.id, piece])),
    values: new Map(),
    materialized: new Map(),
    expiredThrough: expiry?.value?.through ?? START_OF_TIME,
  };
  for (const { elements } of current) {
    for (const { value, window } of elements) getOrCreate(contents.values, windowKey(window), () => []).push(value);
  }
  cache.set(view.node, contents);
  if (bounded || scope !== LIVE || pieces.length < 2) return contents;
  // A value that a later file has replaced counts again if that file changes and drops it.
  const needed = current.map((piece, i) => (mayChange(runtime, piece) ? unchanged[i] : piece));
  await deleteSpent(runtime, view, needed, expiry);
  return contents;
}

async function readPiece(runtime: Runtime, work: Work): Promise<Piece> {
  const piece: Piece = { entry: await loadWork<Block[]>(runtime, work), elements: [] };
  for (const block of piece.entry.data) {
    for await (const frame of readFrames<StoredElement>(runtime.objects, block)) {
      for (const element of frame) piece.elements.push(element);
    }
  }
  return piece;
}

function originOf({ entry }: Piece): Origin | undefined {
  return entry.envelope.origin;
}

function mayChange({ plan }: Runtime, piece: Piece): boolean {
  const node = plan.laneByKey(originOf(piece)?.source ?? "")?.node;
  return node?.role === "source" && "onChange" in node.source && node.source.onChange !== "hold";
}

/** The pieces of an event-driven view, oldest first. Those from any but the newest version of a file are emptied. */
function withoutOldVersions(pieces: Piece[]): Piece[] {
  const versionOf = (piece: Piece): string => `${originOf(piece)?.file?.generation} ${originOf(piece)?.revision ?? 0}`;
  const byAge = pieces.toSorted(
    (a, b) =>
      (originOf(a)?.landedAt ?? 0) - (originOf(b)?.landedAt ?? 0) ||
      versionOf(a).localeCompare(versionOf(b), "en", { numeric: true }),
  );
  const newest = new Map(byAge.map((piece) => [originOf(piece)?.file?.uri, versionOf(piece)]));
  return byAge.map((piece) =>
    newest.get(originOf(piece)?.file?.uri) === versionOf(piece) ? piece : { ...piece, elements: [] },
  );
}

/** Within a slot, a later file or a later pane takes the place of an earlier one. */
function withoutReplaced({ slotOf }: ViewNode, pieces: Piece[]): Piece[] {
  if (!slotOf) return pieces;
  const holders = new Map<string, StoredElement>();
  for (const element of pieces.flatMap((piece) => piece.elements)) {
    const slot = `${windowKey(element.window)} ${slotOf(element.value)}`;
    if (element.pane.index >= (holders.get(slot)?.pane.index ?? 0)) holders.set(slot, element);
  }
  const held = new Set(holders.values());
  return pieces.map((piece) => ({ ...piece, elements: piece.elements.filter((element) => held.has(element)) }));
}

/** A stored format. */
interface Expiry {
  through: number;
}

/** Deletes pieces that no reader needs. The newest stays, since a view with none at all is not ready. */
async function deleteSpent(
  runtime: Runtime,
  view: Lane,
  current: Piece[],
  expiry: Versioned<Expiry> | undefined,
): Promise<void> {
  const horizon = expiry ? await horizonOf(runtime, view) : START_OF_TIME;
  const isSpent = ({ elements }: Piece): boolean => elements.every(({ window }) => window.end <= horizon);
  const spent = current.slice(0, -1).filter(isSpent).slice(0, MAX_DELETIONS);
  if (spent.length === 0) return;
  const writes = spent.map(({ entry }): Write => ({ op: "delete", collection: "work", id: entry.id, if: "present" }));
  if (expiry) {
    const ends = spent.flatMap(({ elements }) => elements.map(({ window }) => window.end));
    const through = ends.reduce((a, b) => Math.max(a, b), expiry.value?.through ?? START_OF_TIME);
    writes.push(expiry.replace({ through }));
  }
  if (!(await tryCommit(runtime.documents, writes))) return;
  await deleteReleased(runtime, stagedIn(spent.map(({ entry }) => [entry.data, entry.envelope.spilled])));
}

/** Only a row that is past its allowed lateness reads a window that ends by this time. */
async function horizonOf(runtime: Runtime, view: Lane): Promise<number> {
  const watermarks = new Watermarks(runtime, LIVE);
  const readers = runtime.plan.lanes.filter((lane) => lane.views.includes(view));
  const horizons = readers.map(
    async (lane) => (await watermarks.output(lane)) - lane.node.traits.windowing.allowedLatenessMs,
  );
  return Math.min(...(await Promise.all(horizons)));
}
