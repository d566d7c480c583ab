import { invalidPipeline, preview } from "../../base/errors.ts";
import type { QueryParameter } from "../../ports/warehouse.ts";

type Scalar = string | number | bigint | boolean | Date | Uint8Array;

/** A whole number is an INT64, and a Date a TIMESTAMP. Give `{ type, value }` for any other type, a null or an empty array. */
export type ParameterValue = Scalar | readonly Scalar[] | { type: string; value: Scalar | readonly Scalar[] | null };

function typeOf(value: unknown): string | undefined {
  if (typeof value === "number") return Number.isSafeInteger(value) ? "INT64" : "FLOAT64";
  if (value instanceof Date) return "TIMESTAMP";
  if (value instanceof Uint8Array) return "BYTES";
  return ({ string: "STRING", bigint: "INT64", boolean: "BOOL" } as Record<string, string>)[typeof value];
}

function textOf(value: Scalar | null): string | null {
  if (value instanceof Date) return value.toISOString();
  if (value instanceof Uint8Array) return Buffer.from(value).toString("base64");
  return value === null ? null : String(value);
}

export function queryParameters(given: Record<string, ParameterValue> = {}): QueryParameter[] {
  return Object.entries(given).map(([name, parameter]) => {
    const isTyped = typeof parameter === "object" && parameter !== null && "type" in parameter;
    const value = isTyped ? parameter.value : parameter;
    const items = (Array.isArray(value) ? value : [value]) as (Scalar | null)[];
    const types = new Set(isTyped ? [parameter.type.toUpperCase()] : items.map(typeOf));
    if (types.has("FLOAT64")) types.delete("INT64");
    const [type] = types;
    if (type === undefined || types.size > 1) {
      throw invalidPipeline(
        `The query parameter ${name}, ${preview(value)}, has no clear type. Write it like { type: "STRING", value: null }.`,
      );
    }
    const values = items.map((item) => ({ value: textOf(item) }));
    return Array.isArray(value)
      ? { name, parameterType: { type: "ARRAY", arrayType: { type } }, parameterValue: { arrayValues: values } }
      : { name, parameterType: { type }, parameterValue: values[0] };
  });
}
