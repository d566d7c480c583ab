import { serialize } from "node:v8";
import type { Column } from "./columns/column.ts";
import { valuesIn } from "./columns/read-column.ts";
import { toColumn } from "./columns/to-column.ts";
import { deserialize } from "./deserialize.ts";

export function encodeValues(values: readonly unknown[]): Buffer {
  return serialize(toColumn(values));
}

export function decodeValues<T>(bytes: Uint8Array): T[] {
  return valuesIn(deserialize(bytes) as Column) as T[];
}

/** One value as text, for a JSON document. */
export function encodeValue(value: unknown): string {
  return encodeValues([value]).toString("base64");
}

export function decodeValue<T>(text: string): T {
  return decodeValues<T>(Buffer.from(text, "base64"))[0];
}
