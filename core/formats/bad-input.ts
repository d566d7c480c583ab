import { messageOf, WeirflowError } from "../base/errors.ts";
import { ServiceError } from "../ports/service-error.ts";

export function badFile(message: string, cause?: unknown): WeirflowError {
  return new WeirflowError("bad-file", message, { cause });
}

export function badRow(message: string): WeirflowError {
  return new WeirflowError("bad-row", message);
}

/** Blames the file for what a library throws while decoding it, but not for a failure to fetch it. */
export function damaged(format: string, error: unknown): unknown {
  if ((error instanceof WeirflowError && error.code !== "bad-row") || error instanceof ServiceError) return error;
  return badFile(`It is not valid ${format}: ${messageOf(error)}`, error);
}
