import { invalidPipeline, preview } from "../base/errors.ts";
import { A_FLAG, ANYTHING, checkOptions, type OptionRules } from "../base/option-rules.ts";
import type { BigQueryOptions } from "./options.ts";

/** Most values are checked where they are read, with more to say about them than a rule has. */
const RULES: OptionRules<BigQueryOptions> = {
  schema: ANYTHING,
  row: ANYTHING,
  sides: ANYTHING,
  method: ANYTHING,
  insertRetryStrategy: ANYTHING,
  createDisposition: ANYTHING,
  writeDisposition: ANYTHING,
  schemaUpdateOptions: ANYTHING,
  unknownFields: ANYTHING,
  timePartitioning: ANYTHING,
  rangePartitioning: ANYTHING,
  clustering: ANYTHING,
  additionalParameters: ANYTHING,
  triggeringFrequency: ANYTHING,
  quotaShare: ANYTHING,
  withAutoSharding: A_FLAG,
  tempLocation: ANYTHING,
  tempFileFormat: ANYTHING,
  maxFileSize: ANYTHING,
  maxFilesPerBundle: ANYTHING,
  maxPartitionSize: ANYTHING,
  maxFilesPerPartition: ANYTHING,
  validate: A_FLAG,
  replace: ANYTHING,
  fileOrder: ANYTHING,
  sourceFileColumn: ANYTHING,
  mergeOn: ANYTHING,
  newestBy: ANYTHING,
  deleteWhen: ANYTHING,
  afterLoad: ANYTHING,
};

const CHOICES = {
  method: ["FILE_LOADS", "STREAMING_INSERTS", "STORAGE_WRITE_API", "STORAGE_API_AT_LEAST_ONCE"],
  createDisposition: ["CREATE_IF_NEEDED", "CREATE_NEVER"],
  writeDisposition: ["WRITE_APPEND", "WRITE_TRUNCATE", "WRITE_TRUNCATE_DATA", "WRITE_EMPTY"],
  tempFileFormat: ["NEWLINE_DELIMITED_JSON", "JSON", "AVRO"],
  replace: ["perFile"],
  fileOrder: ["updated", "name"],
};

export function refuse(problem: string): never {
  throw invalidPipeline(`toBigQuery: ${problem}`);
}

function checkChoice(option: string, value: unknown, choices: string[]): void {
  if (value !== undefined && !choices.includes(value as string))
    refuse(`${option} is ${preview(value)}. Use one of ${choices.join(", ")}.`);
}

/** Checks the options that every write method shares. */
export function checkWriteOptions(options: BigQueryOptions): void {
  checkOptions("toBigQuery", options, RULES);
  for (const [option, choices] of Object.entries(CHOICES)) checkChoice(option, options[option as "method"], choices);
  const { schemaUpdateOptions = [], unknownFields, row } = options;
  if (!Array.isArray(schemaUpdateOptions)) refuse(`schemaUpdateOptions must be a list, like ["ALLOW_FIELD_ADDITION"].`);
  for (const option of schemaUpdateOptions as unknown[])
    checkChoice("schemaUpdateOptions", option, ["ALLOW_FIELD_ADDITION", "ALLOW_FIELD_RELAXATION"]);
  if (typeof (unknownFields as { into?: unknown } | undefined)?.into !== "string")
    checkChoice("unknownFields", unknownFields, ["reject", "add", "{ into: column }"]);
  if (row !== undefined && typeof row !== "function") refuse("row must be a function from an element to its row.");
}
