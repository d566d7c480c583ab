import { preview, WeirflowError } from "../../base/errors.ts";
import type { TableReference } from "../../ports/warehouse.ts";
import { parseTableSpec } from "./table-spec.ts";

const MAX_DEPTH = 20;
/** Each costs a call of the table function. */
const MAX_SUSPECTS = 100;
const SEPARATORS = /[.:]/g;

/** A copy in which the texts and fractions that `picks` chooses have underscores for their dots and colons. */
function defused(value: unknown, picks: (text: string) => boolean, depth = 0): unknown {
  if (typeof value === "string" || typeof value === "number") {
    const [text, harmless] = [String(value), String(value).replace(SEPARATORS, "_")];
    return harmless !== text && picks(text) ? harmless : value;
  }
  if (typeof value !== "object" || value === null || depth > MAX_DEPTH || ArrayBuffer.isView(value)) return value;
  const inner = (member: unknown): unknown => defused(member, picks, depth + 1);
  if (Array.isArray(value)) return value.map(inner);
  if (value instanceof Map) return new Map(inner([...value]) as [unknown, unknown][]);
  if (value instanceof Set) return new Set(inner([...value]) as unknown[]);
  const members = Object.entries(value).map(([name, member]) => [name, inner(member)] as const);
  if (members.length === 0) return value;
  return Object.setPrototypeOf(Object.fromEntries(members), Object.getPrototypeOf(value) as object | null);
}

const lettersOf = (spec: string): string => spec.replace(/[^\p{L}\p{N}]/gu, "");

/**
 * `shop.orders_${country}` is a valid spec for a country of `x.y`, and names the project `shop`. To tell the function's
 * own dots and colons from the element's, it is asked again without the element's. If it then spells the same words as a
 * table elsewhere, the element had moved it. An element that gives the whole spec spells no table without them.
 */
export function refuseEscape(spec: string, element: unknown, specOf: (element: unknown) => string): void {
  const table = parseTableSpec(spec, "");
  if (table.projectId === "") return;
  const isMovedBy = (picks: (text: string) => boolean): boolean => {
    let meant: TableReference;
    try {
      const other = specOf(defused(element, picks));
      if (lettersOf(other) !== lettersOf(spec)) return false;
      meant = parseTableSpec(other, "");
    } catch {
      // The function needs those dots or colons, as to read a time or a whole spec.
      return false;
    }
    return (
      meant.projectId !== table.projectId && (meant.datasetId !== table.datasetId || meant.tableId !== table.tableId)
    );
  };
  const texts = new Set<string>();
  defused(element, (text) => !texts.add(text));
  const culprit = [...texts].slice(0, MAX_SUSPECTS).find((suspect) => isMovedBy((text) => text === suspect));
  if (culprit === undefined && (texts.size < 2 || !isMovedBy(() => true))) return;
  throw new WeirflowError(
    "bad-row",
    `The value ${preview(culprit ?? element)} makes ${preview(spec)} a table in another project. Take the dots and colons out of it, or if that is meant, write the spec as "project:dataset.table".`,
  );
}
