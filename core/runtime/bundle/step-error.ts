import { messageOf, WeirflowError } from "../../base/errors.ts";
import type { GraphNode } from "../../plan/graph.ts";
import { ServiceError } from "../../ports/service-error.ts";

/** An error that already says which step it came from. */
class StepError extends WeirflowError {}

/** Makes an error that fails a whole task name its step. A service's error stays as it is, to be tried again. */
export async function naming<T>(node: GraphNode, call: Promise<T>): Promise<T> {
  try {
    return await call;
  } catch (error) {
    if (error instanceof ServiceError || error instanceof StepError) throw error;
    throw new StepError("failed", `Step "${node.name}": ${messageOf(error)}`, { cause: error });
  }
}
