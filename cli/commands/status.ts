import type { DestinationStatus } from "../../core/bigquery/file-loads/status.ts";
import type { Filter } from "../../core/operations/stored.ts";
import { type PipelineStatus, readStatus } from "../../core/operations/status/index.ts";
import type { Trouble } from "../../core/operations/status/work.ts";
import { stepOfLane } from "../../core/plan/plan.ts";
import { aligned, counted, grouped, print, printable, printAll, say } from "../terminal/output.ts";
import { filterOf, type StateOptions, withStored } from "./place.ts";

const TROUBLES_SHOWN = 10;

export async function status(options: StateOptions & Filter & { json?: boolean; limit: number }): Promise<void> {
  const filter = filterOf(options);
  const pipelines = await withStored(options, (all) =>
    Promise.all(all.map((each) => readStatus(each, filter, options.limit))),
  );
  if (options.json) await print(`${JSON.stringify({ pipelines })}\n`);
  else if (pipelines.length === 0) say(`Nothing has run in ${options.dir} yet.`);
  else await printAll(report(pipelines, filter));
}

/** A question about some files is answered by the pipelines that know them, or else by all, which may show why none does. */
function* report(all: PipelineStatus[], { file, since, until }: Filter): Generator<string> {
  const knowing = all.filter(
    ({ files, run }) => files.length > 0 || (file !== undefined && run?.error?.includes(file)),
  );
  if (knowing.length === 0 && (file ?? since ?? until) !== undefined) {
    const named = file === undefined ? "" : ` with ${JSON.stringify(printable(file))} in its URI`;
    yield `No file${named} has been taken in${(since ?? until) === undefined ? "" : " in that time"}.\n\n`;
  }
  for (const [i, each] of (file !== undefined && knowing.length > 0 ? knowing : all).entries())
    yield* [i > 0 ? "\n" : "", ...asText(each)];
}

const toSeconds = (time: string): string => `${time.slice(0, 19)}Z`;

function* section(title: string, rows: string[][]): Generator<string> {
  if (rows.length > 0) yield* [`\n${title}\n`, ...aligned(rows, "  ")];
}

function troubles(all: Trouble[]): string[][] {
  const shown = all
    .slice(0, TROUBLES_SHOWN)
    .map(({ lane, file, reason, retryAt }) => [
      file ?? stepOfLane(lane),
      retryAt === undefined ? reason : `${reason} (next try ${toSeconds(retryAt)})`,
    ]);
  return all.length > shown.length ? [...shown, ["…", `and ${grouped(all.length - shown.length)} more`]] : shown;
}

function describeTable({
  table,
  jobsToday,
  jobsLeftToday,
  rowsWaiting,
  waitingUntil,
  jobId,
}: DestinationStatus): string[] {
  const until = waitingUntil === undefined ? "" : ` until ${toSeconds(new Date(waitingUntil).toISOString())}`;
  const activity = [
    rowsWaiting > 0 && `${counted(rowsWaiting, "row")} waiting${until}`,
    jobId && `job ${jobId} is running`,
  ];
  return [
    table,
    `${counted(jobsToday, "job")} today, ${grouped(jobsLeftToday)} left`,
    activity.filter(Boolean).join(", "),
  ];
}

function* asText(status: PipelineStatus): Generator<string> {
  const { pipeline, mode, run, totals, counters, files, markers, lanes } = status;
  const state = [
    mode && (mode === "running" ? "event-driven" : mode),
    run && `${run.isReplay ? "replay" : "run"} of ${toSeconds(run.startedAt)} ${run.state}`,
  ];
  yield `${printable(pipeline)}: ${state.filter(Boolean).join(", ")}\n`;
  if (run?.error) yield `  ${printable(run.error)}\n`;
  const letters = `${status.hasMoreDeadLetters ? "over " : ""}${counted(status.deadLetters, "dead letter")}`;
  yield `  ${counted(totals.rowsRead, "row")} read, ${grouped(totals.rowsWritten)} written, ${counted(totals.loadJobs, "load job")}, ${letters}\n`;

  const header = ["file", "state", "at", "read", "written", "set aside", "destination", "jobs"];
  const rows = files.map(({ file, state, at, rowsRead, rowsWritten, setAside, destinations, jobIds }) => [
    file,
    state,
    toSeconds(at),
    ...[rowsRead, rowsWritten, setAside].map(grouped),
    destinations.join(" "),
    jobIds.join(" "),
  ]);
  yield* section(
    status.hasMoreFiles
      ? `The newest ${counted(files.length, "file")} (--limit, --file and --since find others)`
      : "Files",
    rows.length > 0 ? [header, ...rows] : [],
  );
  yield* section(
    "Why",
    files.flatMap(({ file, reason, state }) =>
      reason && state !== "failed" && !status.parked.some((each) => each.file === file) ? [[file, reason]] : [],
    ),
  );
  yield* section(
    "Waiting",
    lanes
      .filter(({ waiting, running }) => waiting + running > 0)
      .map(({ lane, waiting, running, why = "" }) => [
        stepOfLane(lane),
        `${grouped(running)} running`,
        `${grouped(waiting)} waiting ${why}`,
      ]),
  );
  yield* section(
    "Waiting for a marker",
    markers.map(({ marker, files, since }) => [marker, `${counted(files, "file")} since ${toSeconds(since)}`]),
  );
  yield* section(
    "Open windows",
    lanes.flatMap(({ lane, hasOpenWindows }) =>
      hasOpenWindows ? [[stepOfLane(lane), "keeps its rows until the watermark passes"]] : [],
    ),
  );
  yield* section("Stuck", troubles(status.stuck));
  yield* section('Parked, until "weirflow replay"', troubles(status.parked));
  yield* section(
    "Watermarks",
    lanes.flatMap(({ lane, watermark }) => (watermark ? [[stepOfLane(lane), watermark]] : [])),
  );
  yield* section("Tables", status.tables.map(describeTable));
  yield* section(
    "Counters",
    Object.entries(counters).map(([name, amount]) => [name, String(amount)]),
  );
}
