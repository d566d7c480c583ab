import { inspect } from "node:util";
import { messageOf } from "../../core/base/errors.ts";
import { userCodeAt } from "../../core/base/user-code.ts";

/** An error on one line, after the user's own file and line. `--debug` gives all of it, with stacks and causes. */
export function describeError(error: unknown): string {
  if (process.env.WEIRFLOW_DEBUG) return inspect(error);
  const place = userCodeAt(error);
  return `${place === undefined ? "" : `${place}: `}${messageOf(error)}`;
}
