import { WeirflowError } from "../base/errors.ts";

const MIB = 1024 * 1024;

/** A row is held several times over while it is parsed and written, and a function has 512 MiB. */
export const MAX_ROW_BYTES = 32 * MIB;
/** BigQuery's own limit for a table. */
export const MAX_COLUMNS = 10_000;
/** Levels of arrays, objects or elements within one row. */
export const MAX_DEPTH = 100;
/** Unpacked. An invocation that resumes a gzip file must unpack all that came before, within its timeout. */
export const MAX_GZIP_BYTES = 40 * 1024 * MIB;

export function badFile(message: string, cause?: unknown): WeirflowError {
  return new WeirflowError("bad-file", message, { cause });
}

export function badRow(message: string): WeirflowError {
  return new WeirflowError("bad-row", message);
}

export function rowTooLong(line: number, hint = ""): WeirflowError {
  return badFile(`The row at line ${line} is longer than the limit of ${MAX_ROW_BYTES / MIB} MiB.${hint}`);
}

export const TOO_DEEP = `is nested deeper than the limit of ${MAX_DEPTH} levels.`;
export const TOO_WIDE = `has more than the limit of ${MAX_COLUMNS} columns.`;
