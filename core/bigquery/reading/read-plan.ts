import { WeirflowError } from "../../base/errors.ts";
import { digest } from "../../base/hash.ts";
import { backoffMs, DAY_MS, MINUTE_MS, SECOND_MS } from "../../base/time.ts";
import { baseTable, parseTableSpec, tableName } from "../destinations/table-spec.ts";
import { LIVE } from "../../plan/plan.ts";
import { listObjects } from "../../ports/objects.ts";
import { DUCKDB_SQL_LABEL } from "../../ports/duckdb-names.ts";
import type { Job, QueryParameter, TableReference } from "../../ports/warehouse.ts";
import { readLive } from "../../runtime/protocol/run-records.ts";
import { stagingPrefix } from "../../runtime/protocol/staging.ts";
import type { Source, SourcePlace } from "../../runtime/source.ts";
import { findOrStart, mayTryAgain } from "../jobs.ts";
import type { Piece } from "./read-pieces.ts";
import { selectFields } from "../rows/row-mapping.ts";

interface QueryReading {
  query: string;
  parameters: QueryParameter[];
  priority: "BATCH" | "INTERACTIVE";
  location?: string;
  useLegacySql: boolean;
  localQuery?: string;
}

/** `fromBigQuery`'s options, checked and filled in. */
export type Reading = { method: "EXPORT" | "DIRECT_READ"; maxStreams: number; billingProject?: string } & (
  { table: string; selectedFields?: string[]; rowRestriction?: string } | QueryReading
);

/** How far the jobs and the listing have got. A job's ID follows from the run's and from `failures`. */
interface Progress {
  failures: { query: number; extract: number };
  listedThrough?: string;
}

type Page = Awaited<ReturnType<Source<unknown, Piece>["enumerate"]>>;

/** Locally, and wherever no other is set. */
const DEFAULT_TEMP_DATASET = "weirflow_temp";
const POLLS = 5;
const FILES_PER_PAGE = 100;

/** Where one run of one source keeps what it makes. The run's ID is random, and was stored before any of it. */
async function scratchOf({
  runtime,
  scope,
  lane,
}: SourcePlace): Promise<{ name: string; table: TableReference; prefix: string }> {
  const { projectId, namespace, tempDataset = DEFAULT_TEMP_DATASET } = runtime.settings;
  const run = scope === LIVE ? (await readLive(runtime.documents)).value?.startedAt : scope;
  const name = `weirflow_read_${digest(JSON.stringify([namespace, run, lane.key]))}`;
  return {
    name,
    table: parseTableSpec(`${tempDataset}.${name}`, projectId),
    prefix: `${stagingPrefix(runtime)}${name}/`,
  };
}

/** Runs the query and the export, as far as they are needed, and then gives the files or streams to read. */
export async function findPieces(place: SourcePlace, reading: Reading, cursor: string | undefined): Promise<Page> {
  const { warehouse, objects, settings, clock } = place.runtime;
  const progress = cursor === undefined ? { failures: { query: 0, extract: 0 } } : (JSON.parse(cursor) as Progress);
  const scratch = await scratchOf(place);
  const projectId = reading.billingProject ?? settings.projectId;
  const run = (
    kind: "query" | "extract",
    location: string | undefined,
    configuration: Job["configuration"],
  ): Promise<Page | undefined> => {
    const jobId = `${scratch.name}_${kind}_${progress.failures[kind]}`;
    return awaitJob(place, { jobReference: { projectId, jobId, location }, configuration }, progress, kind);
  };

  if ("query" in reading) {
    const location = reading.location ?? (await warehouse.getDataset(scratch.table))?.location;
    const waiting = await run("query", location, queryJob(reading, scratch.table, settings.sqlDialect === "duckdb"));
    if (waiting) return waiting;
  }
  const source = "query" in reading ? scratch.table : parseTableSpec(reading.table, settings.projectId);
  const table = await warehouse.getTable(baseTable(source));
  if (!table?.schema)
    throw new WeirflowError(
      "failed",
      `The table ${tableName(source)} does not exist. Check its name, or create it first.`,
    );
  // It expires by itself in case this run is never cleaned up.
  if ("query" in reading && !table.expirationTime) {
    await warehouse.patchTable({ tableReference: source, expirationTime: String(clock.now() + 7 * DAY_MS) });
  }
  const { selectedFields, rowRestriction } = "table" in reading ? reading : ({} as Record<string, undefined>);
  const fields = selectFields(table.schema.fields, selectedFields);
  const seedsOf = (pieces: Piece[]): Page["seeds"] => pieces.map((element) => ({ element, landedAt: clock.now() }));

  if (reading.method === "DIRECT_READ") {
    const request = {
      table: source,
      billingProjectId: projectId,
      selectedFields,
      rowRestriction,
      maxStreams: reading.maxStreams,
    };
    const { avroSchema, streams } = await warehouse.createReadSession(request);
    return { seeds: seedsOf(streams.map((stream) => ({ fields, stream, avroSchema }))) };
  }
  const prefix = `${scratch.prefix}${progress.failures.extract}/`;
  const waiting = await run("extract", table.location, {
    extract: {
      sourceTable: source,
      destinationUris: [`${prefix}*.avro`],
      destinationFormat: "AVRO",
      useAvroLogicalTypes: true,
    },
  });
  if (waiting) return waiting;
  const files = await objects.list(prefix, { after: progress.listedThrough, limit: FILES_PER_PAGE });
  const listedThrough = files[FILES_PER_PAGE - 1]?.uri;
  return {
    seeds: seedsOf(files.map((file) => ({ fields, file }))),
    cursor: listedThrough && JSON.stringify({ ...progress, listedThrough }),
  };
}

function queryJob(reading: QueryReading, destinationTable: TableReference, isLocal: boolean): Job["configuration"] {
  const localQuery = isLocal ? reading.localQuery : undefined;
  const { parameters, priority } = reading;
  return {
    labels: localQuery === undefined ? undefined : DUCKDB_SQL_LABEL,
    query: {
      query: localQuery ?? reading.query,
      useLegacySql: localQuery === undefined && reading.useLegacySql,
      ...(parameters.length > 0 && { parameterMode: "NAMED", queryParameters: parameters }),
      // Legacy SQL would otherwise flatten records and arrays.
      ...(localQuery === undefined && reading.useLegacySql && { allowLargeResults: true, flattenResults: false }),
      priority,
      destinationTable,
      writeDisposition: "WRITE_TRUNCATE",
    },
  };
}

/** Undefined once the job has succeeded. Until then, the page that says when to look again. */
async function awaitJob(
  { runtime: { warehouse, clock } }: SourcePlace,
  job: Job,
  progress: Progress,
  kind: "query" | "extract",
): Promise<Page | undefined> {
  let outcome = await findOrStart(warehouse, job);
  for (let polls = 1; outcome.state === "running" && polls <= POLLS; polls++) {
    await clock.sleep(backoffMs(polls, 250, 4 * SECOND_MS));
    outcome = await findOrStart(warehouse, job);
  }
  if (outcome.state === "succeeded") return undefined;
  if (!("error" in outcome)) return { seeds: [], cursor: JSON.stringify(progress), resumeAfterMs: 10 * SECOND_MS };

  const { state, error } = outcome;
  const tries = progress.failures[kind] + 1;
  if (!mayTryAgain(error, tries)) {
    throw new WeirflowError(
      "failed",
      `fromBigQuery's ${kind} job ${job.jobReference.jobId} failed (${error.reason}): ${error.message}`,
    );
  }
  const failures = state === "failed" ? tries : progress.failures[kind];
  const cursor = JSON.stringify({ failures: { ...progress.failures, [kind]: failures } } satisfies Progress);
  return { seeds: [], cursor, resumeAfterMs: backoffMs(tries, 2 * SECOND_MS, 30 * MINUTE_MS) };
}

export async function cleanUp(place: SourcePlace, reading: Reading): Promise<void> {
  const { warehouse, objects } = place.runtime;
  const { table, prefix } = await scratchOf(place);
  if ("query" in reading) await warehouse.deleteTable(table);
  if (reading.method === "EXPORT") for await (const { uri } of listObjects(objects, prefix)) await objects.delete(uri);
}
