import type { WeirflowError } from "../base/errors.ts";
import { MAX_COLUMNS } from "../bigquery/schema/schema.ts";
import { badFile } from "./bad-input.ts";

const MIB = 1024 * 1024;

/** A row is held several times over while it is parsed and written, and a function has 512 MiB. */
export const MAX_ROW_BYTES = 32 * MIB;
export { MAX_COLUMNS };
/** Levels of arrays, objects or elements within one row. */
export const MAX_DEPTH = 100;
/** An Avro block, unpacked, or a Parquet row group as stored. Each is held whole while it is read. */
export const MAX_BLOCK_BYTES = 256 * MIB;
/**
 * An invocation that resumes a gzip file must fetch and unpack all that came before, and has 324 seconds to work. At
 * 50 MB/s fetched and 250 MB/s unpacked, these leave it nearly half of that for new rows.
 */
export const MAX_GZIP_BYTES = { stored: 8 * 1024 * MIB, unpacked: 40 * 1024 * MIB };

export function rowTooLong(line: number, hint = ""): WeirflowError {
  return badFile(`The row at line ${line} is longer than the limit of ${MAX_ROW_BYTES / MIB} MiB.${hint}`);
}

export function blockTooLarge(what: string): WeirflowError {
  return badFile(`It has ${what} larger than the limit of ${MAX_BLOCK_BYTES / MIB} MiB. Write it with smaller ones.`);
}

export const TOO_DEEP = `is nested deeper than the limit of ${MAX_DEPTH} levels.`;
export const TOO_WIDE = `has more than the limit of ${MAX_COLUMNS} columns.`;
