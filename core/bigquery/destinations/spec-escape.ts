import { preview, WeirflowError } from "../../base/errors.ts";

const MAX_DEPTH = 4;

function* textsIn(value: unknown, depth = 0): Generator<string> {
  if (typeof value === "string") yield value;
  else if (typeof value === "object" && value !== null && depth < MAX_DEPTH && !ArrayBuffer.isView(value))
    for (const member of Object.values(value)) yield* textsIn(member, depth + 1);
}

/**
 * `shop.orders_${country}` is a valid spec for a country of `x.y`, and names the project `shop`. This refuses a spec
 * whose project is there only by a dot or a colon in the element's own text. Text that starts the spec was meant to.
 */
export function refuseEscape(spec: string, element: unknown): void {
  const separator = spec.includes(":") ? ":" : spec.split(".").length > 2 ? "." : undefined;
  if (separator === undefined) return;
  for (const text of textsIn(element)) {
    if (text.length < 2 || !text.includes(separator) || spec.toLowerCase().indexOf(text.toLowerCase()) <= 0) continue;
    throw new WeirflowError(
      "bad-row",
      `The value ${preview(text)} makes ${preview(spec)} a table in another project. Take "${separator}" out of it, or if that is meant, write the spec as "project:dataset.table".`,
    );
  }
}
