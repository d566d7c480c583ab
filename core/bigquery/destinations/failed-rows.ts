import { BadValueError, messageOf } from "../../base/errors.ts";
import { copyOf } from "../../base/values.ts";
import type { Context } from "../../model/context.ts";
import type { SinkNode } from "../../plan/graph.ts";
import type { Bundle } from "../../runtime/bundle/bundle.ts";
import type { FailedRow } from "../options.ts";

/** The tag of the fused output. */
export const FAILED_ROWS = "failedRows";

export type FailRow = (destination: string | null, error: unknown, element: unknown, at: Context<unknown>) => void;

/** Sends an element that cannot be written to `failedRows`, or makes it a dead letter if nothing reads those. */
export function failedRowsOf(bundle: Bundle, node: SinkNode): FailRow {
  if (!bundle.hasConsumers(node, FAILED_ROWS))
    return (_, error, element, at) => bundle.reject(node.name, error, element, at);
  const emit = bundle.output(node, FAILED_ROWS);
  return (destination, error, element, at) => {
    const failed: FailedRow = {
      destination,
      row: copyOf(element),
      reason: messageOf(error),
      column: error instanceof BadValueError ? error.column : null,
      file: at.file?.uri ?? null,
      line: at.file ? at.line : null,
    };
    bundle.count("failedRows");
    emit(failed, at);
  };
}
