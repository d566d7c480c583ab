/**
 * Makes a function from source text, with `bindings` in scope. Code specialised for one row shape runs several times
 * faster than a loop over its columns. Names from data may enter `source` only through `literal` or `propertyKey`.
 */
export function compile<F>(source: string, bindings: Record<string, unknown> = {}): F {
  // eslint-disable-next-line @typescript-eslint/no-implied-eval
  const factory = new Function(...Object.keys(bindings), `"use strict"; return ${source};`);
  return (factory as (...values: unknown[]) => F)(...Object.values(bindings));
}

export function literal(text: string): string {
  return JSON.stringify(text);
}

/** A key for an object literal. A plain `"__proto__"` there would set the prototype instead. */
export function propertyKey(name: string): string {
  return name === "__proto__" ? `[${literal(name)}]` : literal(name);
}
