import { getOrCreate } from "../../base/values.ts";
import { type DestinationStatus, readDestinations } from "../../bigquery/file-loads/status.ts";
import { type AwaitingFile, readAwaiting } from "../../io/files/awaiting.ts";
import { LIVE } from "../../plan/plan.ts";
import type { Ports } from "../../ports/index.ts";
import { type DeadLetters, deadLetterPrefix } from "../../runtime/bundle/dead-letters.ts";
import { type Mode, readMode } from "../../runtime/progress/mode.ts";
import { listParked } from "../../runtime/protocol/parked.ts";
import { isOpen, readLive, readRun, type RunRecord } from "../../runtime/protocol/run-records.ts";
import { type Counts, readTallies } from "../../runtime/protocol/tallies.ts";
import { listWork } from "../../runtime/protocol/work.ts";
import { type FileStatus, fileStatuses, recentFiles } from "./files.ts";
import { splitCounts } from "./progress.ts";
import type { Filter, Stored } from "../stored.ts";
import { isStuck, type LaneStatus, laneStatus, type Trouble, troubleOf, workByLane } from "./work.ts";

export interface PipelineStatus {
  pipeline: string;
  /** Set if it is event-driven. */
  mode?: Mode;
  /** Its latest bounded run. */
  run?: Pick<RunRecord, "id" | "state" | "error" | "isReplay"> & { startedAt: string };
  /** Since it first ran if it is event-driven, and otherwise those of its latest run. */
  totals: Counts;
  counters: Counts;
  /** The rows that are dead letters now. There are at least this many if `hasMoreDeadLetters` is set. */
  deadLetters: number;
  hasMoreDeadLetters: boolean;
  /** Newest first. */
  files: FileStatus[];
  hasMoreFiles: boolean;
  /** The markers that have not landed, longest awaited first. Their files are counted up to 1,000 in all. */
  markers: AwaitedMarker[];
  lanes: LaneStatus[];
  stuck: Trouble[];
  parked: Trouble[];
  tables: DestinationStatus[];
}

export interface AwaitedMarker {
  marker: string;
  files: number;
  /** When the first of those files landed. */
  since: string;
}

const LETTER_DOCUMENTS_LIMIT = 1000;
const AWAITING_LIMIT = 1000;

/** What became of a pipeline's files, and what it is waiting for. Its cost does not grow with the ledger. */
export async function readStatus(stored: Stored, filter: Filter = {}, limit = 100): Promise<PipelineStatus> {
  const { documents, clock } = stored;
  const ports = stored as Stored & Ports;
  const [{ value: run }, { value: live }, mode, parked, letters, awaiting] = await Promise.all([
    readRun(documents),
    readLive(documents),
    readMode(ports),
    listParked(ports),
    listWork(ports, deadLetterPrefix(), LETTER_DOCUMENTS_LIMIT),
    readAwaiting(documents, AWAITING_LIMIT),
  ]);
  const scopes = isOpen(run) ? [LIVE, run.id] : [LIVE];
  const lanes = (await Promise.all(scopes.map((scope) => workByLane(stored, scope)))).flatMap((each) => [...each]);
  const open = lanes.flatMap(([, work]) => work);
  const pending = { run, open, awaiting };
  const uris = await recentFiles(stored, filter, limit, pending);
  const counts =
    !live && run ? (run.counts ?? (await readTallies(documents, run.id))) : await readTallies(documents, LIVE);
  return {
    pipeline: stored.name,
    mode: live || !run ? mode : undefined,
    run: run && {
      id: run.id,
      state: run.state,
      error: run.error,
      isReplay: run.isReplay,
      startedAt: new Date(run.startedAt).toISOString(),
    },
    ...splitCounts(counts),
    deadLetters: letters.reduce(
      (sum, { envelope }) => sum + ((envelope.data as DeadLetters | undefined)?.count || 1),
      0,
    ),
    hasMoreDeadLetters: letters.length === LETTER_DOCUMENTS_LIMIT,
    files: await fileStatuses(stored, uris.slice(0, limit), pending),
    hasMoreFiles: uris.length > limit,
    markers: markersOf(awaiting),
    lanes: lanes.map(([lane, work]) => laneStatus(lane, work, clock.now())),
    stuck: open.filter(isStuck).map(troubleOf),
    parked: parked.map(troubleOf),
    tables: await readDestinations(stored),
  };
}

function markersOf(awaiting: AwaitingFile[]): AwaitedMarker[] {
  const markers = new Map<string, AwaitedMarker>();
  for (const { marker, landedAt } of awaiting.toSorted((a, b) => a.landedAt - b.landedAt))
    getOrCreate(markers, marker, () => ({ marker, files: 0, since: new Date(landedAt).toISOString() })).files++;
  return [...markers.values()];
}
