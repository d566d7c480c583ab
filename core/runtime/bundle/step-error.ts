import { messageOf, preview, WeirflowError } from "../../base/errors.ts";
import { userCodeAt } from "../../base/user-code.ts";
import { copyOf } from "../../base/values.ts";
import type { GraphNode } from "../../plan/graph.ts";
import { ServiceError } from "../../ports/service-error.ts";

/** An error that already says which step it came from. */
export class StepError extends WeirflowError {}

/** Makes an error that fails a whole task name its step. A service's error stays as it is, to be tried again. */
export async function naming<T>(node: GraphNode, call: Promise<T>): Promise<T> {
  try {
    return await call;
  } catch (error) {
    if (error instanceof ServiceError || error instanceof StepError) throw error;
    throw stepError(node, messageOf(error), error);
  }
}

/** A copy of what `node` put out, for one of several branches or windows, or to part it from the step's state. */
export function copyOutput<T>(node: GraphNode, value: T): T {
  try {
    return copyOf(value);
  } catch (error) {
    const problem = `${preview(value)} contains itself, so it cannot be copied for the next step. Take the cycle out.`;
    throw stepError(node, error instanceof RangeError ? problem : messageOf(error), error);
  }
}

function stepError(node: GraphNode, problem: string, cause: unknown): StepError {
  const place = userCodeAt(cause) ?? node.definedAt?.();
  return new StepError("failed", `Step "${node.name}": ${problem}${place ? ` (thrown at ${place})` : ""}`, { cause });
}
