// What BigQuery refuses at once, without making a job.
import type { Job, TableReference } from "../../warehouse.ts";
import { invalid, splitDecorator } from "./names.ts";

const JOB_ID = /^[\w-]{1,1024}$/;
const LABEL_PART = /^[\p{Ll}\p{Lo}\p{N}_-]{0,63}$/u;
const MAX_SOURCE_URIS = 10_000;
const MAX_COPY_SOURCES = 1200;
const MAX_EXTRACT_URIS = 500;
const FORMATS = ["NEWLINE_DELIMITED_JSON", "AVRO"];
const JOB_KINDS = ["load", "copy", "extract", "query"] as const;

export function kindOf({ configuration }: Job): (typeof JOB_KINDS)[number] {
  const kinds = JOB_KINDS.filter((kind) => configuration?.[kind]);
  if (kinds.length !== 1) throw invalid("A job must have exactly one of load, copy, extract and query.");
  return kinds[0];
}

/** The table that a job writes, without its decorator. */
export function destinationOf({ configuration: { load, copy, query } }: Job): TableReference | undefined {
  if (!load && !copy && !query?.destinationTable) return undefined;
  return splitDecorator((load ?? copy ?? query)!.destinationTable).reference;
}

/** Every table that a job's configuration names, its destination first. */
export function tablesOf(job: Job): TableReference[] {
  const { copy, extract } = job.configuration;
  const sources = (extract ? [extract.sourceTable] : (copy?.sourceTables ?? [])).map(splitDecorator);
  return [destinationOf(job) ?? [], sources.map(({ reference }) => reference)].flat();
}

function checkChoice(option: string, value: string | undefined, choices: (string | undefined)[]): void {
  if (!choices.includes(value))
    throw invalid(`${option} must be one of ${choices.filter(Boolean).join(", ")}, not ${value}.`);
}

function checkCount(what: string, items: unknown[] | undefined, most: number): void {
  if (!items?.length || items.length > most)
    throw invalid(`A job takes from 1 to ${most} ${what}, not ${items?.length ?? 0}.`);
}

export function checkJob(job: Job): void {
  if (!JOB_ID.test(job.jobReference?.jobId ?? ""))
    throw invalid(`Invalid job ID ${JSON.stringify(job.jobReference?.jobId)}.`);
  const kind = kindOf(job);
  const { load, copy, extract, query, labels = {} } = job.configuration;
  for (const [key, value] of Object.entries(labels)) {
    if (!/^\p{L}/u.test(key) || !LABEL_PART.test(key) || !LABEL_PART.test(value))
      throw invalid(`Invalid label ${key}:${value}.`);
  }
  const { createDisposition, writeDisposition } = load ?? copy ?? query ?? {};
  const dispositions = [undefined, "WRITE_APPEND", "WRITE_TRUNCATE", "WRITE_EMPTY"];
  checkChoice("createDisposition", createDisposition, [undefined, "CREATE_IF_NEEDED", "CREATE_NEVER"]);
  checkChoice(
    "writeDisposition",
    writeDisposition,
    kind === "copy" ? dispositions : [...dispositions, "WRITE_TRUNCATE_DATA"],
  );
  if (copy) checkCount("source tables", copy.sourceTables, MAX_COPY_SOURCES);
  if (extract) {
    checkCount("destination URIs", extract.destinationUris, MAX_EXTRACT_URIS);
    checkChoice("destinationFormat", extract.destinationFormat, FORMATS);
    const wildcards = extract.destinationUris.map((uri) => uri.split("*").length - 1);
    if (wildcards.some((count) => count > 1 || (count === 0 && wildcards.length > 1))) {
      throw invalid("Give one destination URI, or several that each have one wildcard.");
    }
  }
  if (load) {
    checkCount("source URIs", load.sourceUris, MAX_SOURCE_URIS);
    checkChoice("sourceFormat", load.sourceFormat, FORMATS);
    const { partition } = splitDecorator(load.destinationTable);
    const keepsSchema =
      writeDisposition === "WRITE_TRUNCATE" ? partition !== undefined : writeDisposition !== "WRITE_EMPTY";
    for (const option of load.schemaUpdateOptions ?? []) {
      checkChoice("schemaUpdateOptions", option, ["ALLOW_FIELD_ADDITION", "ALLOW_FIELD_RELAXATION"]);
      if (!keepsSchema) {
        throw invalid(
          "Schema update options go only with WRITE_APPEND, WRITE_TRUNCATE_DATA, or WRITE_TRUNCATE on a partition.",
        );
      }
    }
  }
}
