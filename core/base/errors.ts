import { inspect } from "node:util";

/**
 * - `usage`: a command or option is wrong.
 * - `invalid-pipeline`: the pipeline cannot work, and was refused when it was built.
 * - `bad-file`: nothing in a file can be trusted, so all of it is set aside.
 * - `bad-row`: one row cannot be read or written.
 * - `failed`: anything else that trying again will not mend.
 */
export type ErrorCode = "usage" | "invalid-pipeline" | "bad-file" | "bad-row" | "failed";

/** An error whose message is written for the user: what was wrong, and what to do. */
export class WeirflowError extends Error {
  override readonly name: string = "WeirflowError";
  /** What kind of fault it is. Unlike the message, it is stable. */
  readonly code: ErrorCode;

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}

/** One value that does not fit its column. */
export class BadValueError extends WeirflowError {
  readonly column: string;
  readonly value: string;

  constructor(column: string, value: unknown, problem: string) {
    super("bad-row", `column ${JSON.stringify(column)}: ${preview(value)} ${problem}`);
    this.column = column;
    this.value = typeof value === "string" ? value : preview(value);
  }
}

export function invalidPipeline(message: string): WeirflowError {
  return new WeirflowError("invalid-pipeline", message);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

const PREVIEW_LENGTH = 120;

/** A value on one short line, for a message. */
export function preview(value: unknown): string {
  const text =
    typeof value === "string"
      ? JSON.stringify(value.slice(0, PREVIEW_LENGTH))
      : inspect(value, { breakLength: Infinity, depth: 3, maxArrayLength: 10, compact: true });
  return text.length > PREVIEW_LENGTH ? `${text.slice(0, PREVIEW_LENGTH)}…` : text;
}
