import { relative } from "node:path";
import { inspect } from "node:util";
import { messageOf } from "../../core/base/errors.ts";
import { userCodeAt } from "../../core/base/user-code.ts";
import { distUrl } from "../host/dist.ts";

/** An error on one line, after the user's own file and line. `--debug` gives all of it, with stacks and causes. */
export function describeError(error: unknown): string {
  if (process.env.WEIRFLOW_DEBUG) return inspect(error);
  const place = userCodeAt(error);
  return describeMissingExport(error) ?? `${place === undefined ? "" : `${place}: `}${messageOf(error)}`;
}

/** Node puts the place of a wrong import above the message, and names the package by one of its files. */
function describeMissingExport(error: unknown): string | undefined {
  const missing = /^(.+):(\d+)\n[^]*The requested module '(.+)' does not provide an export named '(.+)'/;
  const [, file, line, url, name] = missing.exec((error instanceof SyntaxError && error.stack) || "") ?? [];
  if (name === undefined) return undefined;
  const own = { [distUrl("core/index.js").href]: "weirflow", [distUrl("testing/index.js").href]: "weirflow/testing" };
  return `${relative("", file)}:${line}: ${own[url] ?? url} has no export "${name}". Check its spelling.`;
}
