import { invalidPipeline, preview } from "../../base/errors.ts";
import { digest } from "../../base/hash.ts";
import { decoratorOf, parseTableSpec } from "../destinations/table-spec.ts";
import type { Need } from "../../runtime/needs.ts";
import type { Source } from "../../runtime/source.ts";
import { type ParameterValue, queryParameters } from "./query-parameters.ts";
import { cleanUp, findPieces, type Reading } from "./read-plan.ts";
import { pieceReader } from "./read-pieces.ts";

interface CommonOptions {
  /** An export job is free. The Storage Read API is billed, and starts sooner. Default `"EXPORT"`, unless an option needs the other. */
  method?: "EXPORT" | "DIRECT_READ";
  /** The project that runs the jobs or the read session. Default the pipeline's. */
  billingProject?: string;
  /** The most streams that `DIRECT_READ` reads in parallel. Default 16. */
  maxStreams?: number;
}

/** `fromBigQuery`'s options for a table. */
export interface TableReadOptions extends CommonOptions {
  /** `project:dataset.table`, `project.dataset.table` or `dataset.table`. */
  table: string;
  /** Columns to read, with dots for nested ones. By default all. */
  selectedFields?: string[];
  /** A GoogleSQL condition that rows must meet. By default every row is read. */
  rowRestriction?: string;
}

/** `fromBigQuery`'s options for a query. */
export interface QueryReadOptions extends CommonOptions {
  /** A SELECT in GoogleSQL. */
  query: string;
  /** Written `@name` in `query`, and `$name` in `localQuery`. By default none. */
  parameters?: Record<string, ParameterValue>;
  /** Default `"BATCH"`. */
  priority?: "BATCH" | "INTERACTIVE";
  /** Where the query runs. Default that of the dataset for temporary tables. */
  location?: string;
  /** Whether `query` is legacy SQL instead. Default false. */
  useLegacySql?: boolean;
  /** DuckDB's SQL, which the local warehouse runs in place of `query`. By default `query` is translated. */
  localQuery?: string;
}

const COMMON = ["method", "billingProject", "maxStreams"];
const OF_TABLE = ["table", "selectedFields", "rowRestriction", ...COMMON];
const OF_QUERY = ["query", "parameters", "priority", "location", "useLegacySql", "localQuery", ...COMMON];
const MAX_STREAMS = 1000;

/** The rows of a table, or of a query's result, as they are when the run starts. Every value arrives exact. */
export function fromBigQuery<T = Record<string, unknown>>(options: TableReadOptions | QueryReadOptions): Source<T> {
  const reading = checked(options);
  const payer = reading.billingProject ?? "";
  const needs: Need[] = [
    "query" in reading ? { to: "query", at: reading.query } : { to: "read-table", at: reading.table },
  ];
  if ("query" in reading || reading.method === "EXPORT") needs.push({ to: "run-jobs", at: payer });
  if (reading.method === "DIRECT_READ") needs.push({ to: "open-read-sessions", at: payer });
  return {
    name: "fromBigQuery",
    label: `fromBigQuery ${"query" in reading ? `query ${digest(JSON.stringify(reading), 8)}` : reading.table}`,
    bounded: true,
    fingerprint: `fromBigQuery ${reading.method}`,
    needs,
    enumerate: (place, cursor) => findPieces(place, reading, cursor),
    reader: pieceReader as Source<T>["reader"],
    cleanUp: (place) => cleanUp(place, reading),
  };
}

function checked(options: TableReadOptions | QueryReadOptions): Reading {
  const given = Object.entries(options ?? {}).flatMap(([name, value]) => (value === undefined ? [] : name));
  const isQuery = given.includes("query");
  if (isQuery === given.includes("table")) throw invalidPipeline("fromBigQuery needs either { table } or { query }.");
  const stray = given.find((name) => !(isQuery ? OF_QUERY : OF_TABLE).includes(name));
  if (stray) {
    throw invalidPipeline(
      `fromBigQuery with a ${isQuery ? "query" : "table"} has no option ${stray}. It takes ${(isQuery ? OF_QUERY : OF_TABLE).join(", ")}.`,
    );
  }
  const direct = ["selectedFields", "rowRestriction", "maxStreams"].find((name) => given.includes(name));
  const { method = direct ? "DIRECT_READ" : "EXPORT", maxStreams = 16, billingProject } = options;
  if (method !== "DIRECT_READ" && method !== "EXPORT")
    throw invalidPipeline(`method: ${preview(method)} is not "EXPORT" or "DIRECT_READ".`);
  if (direct && method === "EXPORT")
    throw invalidPipeline(`An export cannot use ${direct}. Set method to "DIRECT_READ".`);
  if (!Number.isInteger(maxStreams) || maxStreams < 1 || maxStreams > MAX_STREAMS) {
    throw invalidPipeline(`maxStreams: ${preview(maxStreams)} is not a whole number from 1 to ${MAX_STREAMS}.`);
  }
  if (!isQuery) {
    const read = options as TableReadOptions;
    if (decoratorOf(parseTableSpec(read.table, "")) !== undefined && method === "DIRECT_READ") {
      throw invalidPipeline(
        `The Storage Read API cannot read ${read.table}. Leave out the $partition, and use rowRestriction.`,
      );
    }
    return {
      table: read.table,
      selectedFields: read.selectedFields,
      rowRestriction: read.rowRestriction,
      method,
      maxStreams,
      billingProject,
    };
  }
  const {
    query,
    parameters,
    priority = "BATCH",
    location,
    useLegacySql = false,
    localQuery,
  } = options as QueryReadOptions;
  if (useLegacySql && parameters)
    throw invalidPipeline("Legacy SQL takes no parameters. Write the query in GoogleSQL.");
  if (priority !== "BATCH" && priority !== "INTERACTIVE")
    throw invalidPipeline(`priority: ${preview(priority)} is not "BATCH" or "INTERACTIVE".`);
  return {
    query,
    parameters: queryParameters(parameters),
    priority,
    location,
    useLegacySql,
    localQuery,
    method,
    maxStreams,
    billingProject,
  };
}
