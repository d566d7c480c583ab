import { isPlainObject } from "../../base/values.ts";

/** BigQuery's limit on nesting in a JSON value. */
const MAX_JSON_DEPTH = 500;

/** A number that a reader kept as text, because a double would round it. */
export function exactNumberText(value: unknown): string | undefined {
  const number = value as { isLosslessNumber?: unknown; value?: unknown } | null | undefined;
  const isExact = number?.isLosslessNumber === true && typeof number.value === "string";
  return isExact && /^-?(?:0|[1-9]\d*)(?:\.\d+)?(?:e[+-]?\d+)?$/i.test(number.value as string)
    ? (number.value as string)
    : undefined;
}

/** Whether UTF-8 can hold the text, which it cannot if half of a surrogate pair is missing. */
export function isWellFormed(text: string): boolean {
  return (text as string & { isWellFormed(): boolean }).isWellFormed();
}

/** A value as JSON, with bigints exact. Undefined if JSON would lose any part of it, as it does NaN or a Map. */
export function jsonText(value: unknown, depth = 0): string | undefined {
  if (value === null || typeof value === "boolean" || typeof value === "bigint") return String(value);
  if (typeof value === "number") return Number.isFinite(value) ? String(value) : undefined;
  if (typeof value === "string") return isWellFormed(value) ? JSON.stringify(value) : undefined;
  if (value instanceof Date) return Number.isNaN(value.getTime()) ? undefined : JSON.stringify(value);
  if (typeof value !== "object" || depth >= MAX_JSON_DEPTH) return undefined;
  const parts: string[] = [];
  if (Array.isArray(value)) {
    for (const item of value) {
      const text = jsonText(item, depth + 1);
      if (text === undefined) return undefined;
      parts.push(text);
    }
    return `[${parts.join()}]`;
  }
  const exact = exactNumberText(value);
  if (exact !== undefined || !isPlainObject(value)) return exact;
  for (const [name, item] of Object.entries(value)) {
    if (item === undefined) continue;
    const text = jsonText(item, depth + 1);
    if (text === undefined || !isWellFormed(name)) return undefined;
    parts.push(`${JSON.stringify(name)}:${text}`);
  }
  return `{${parts.join()}}`;
}
