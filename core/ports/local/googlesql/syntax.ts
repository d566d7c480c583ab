import { ServiceError } from "../../service-error.ts";

/** A node of the parser's tree: an object with one property, named for its kind. */
export type Syntax = Record<string, unknown>;

export interface Identifier {
  name: string;
}

/** What the parser records about spelling alone. */
const COSMETIC = /^(span|name|original_name|quoted|inferred_type|alias_(explicit_as|first|keyword)|.*comments)$/;

export function invalidQuery(message: string): ServiceError {
  return new ServiceError("rejected", message, { reason: "invalidQuery" });
}

/** Valid or not on BigQuery, this is not known to mean the same on DuckDB. */
export function unsupported(construct: string): ServiceError {
  return invalidQuery(
    `The local warehouse does not run GoogleSQL's ${construct}. Give DuckDB's SQL for this query as localQuery.`,
  );
}

/** A parser's name, such as `window_function`, as it would be said. */
export function spoken(kind: string): string {
  return kind
    .replace(/_(func|clause)$/, "")
    .replaceAll("_", " ")
    .toUpperCase();
}

export function kindOf(node: Syntax): string {
  return Object.keys(node)[0];
}

/** A node's parts. Any part that is set and not `understood` is refused, so that nothing is ever ignored. */
export function partsOf<Parts>(parts: unknown, construct: string, ...understood: (keyof Parts & string)[]): Parts {
  for (const [name, value] of Object.entries(parts ?? {})) {
    const isSet = Array.isArray(value) ? value.length > 0 : Boolean(value);
    if (isSet && !COSMETIC.test(name) && !(understood as string[]).includes(name)) {
      throw unsupported(`${spoken(name)} in ${spoken(construct)}`);
    }
  }
  return parts as Parts;
}

export function sameName(a: string, b: string): boolean {
  return a.toLowerCase() === b.toLowerCase();
}
