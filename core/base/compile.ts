/**
 * Makes a function from source text, with `bindings` in scope. Code specialised for one row shape runs several times
 * faster than a loop over its columns. Names from data may enter `source` only through `literal` or `propertyKey`.
 */
export function compile<F>(source: string, bindings: Record<string, unknown> = {}): F {
  // eslint-disable-next-line @typescript-eslint/no-implied-eval
  const factory = new Function(...Object.keys(bindings), `"use strict"; return ${source};`);
  return (factory as (...values: unknown[]) => F)(...Object.values(bindings));
}

/** V8 inlines only so much into one function, and does not optimise a long one at all. */
const STEPS_PER_FUNCTION = 16;

/** As `compile`, for a function that runs any number of `steps` in turn. They share only its `parameters`. */
export function compileSteps<F>(parameters: string, steps: string[], bindings: Record<string, unknown>): F {
  if (steps.length <= STEPS_PER_FUNCTION) return compile(`(${parameters}) => { ${steps.join("\n")} }`, bindings);
  const parts = Array.from({ length: Math.ceil(steps.length / STEPS_PER_FUNCTION) }, (_, i) =>
    compileSteps(parameters, steps.slice(i * STEPS_PER_FUNCTION, (i + 1) * STEPS_PER_FUNCTION), bindings),
  );
  return compile(`(${parameters}) => { for (const part of parts) part(${parameters}); }`, { parts });
}

export function literal(text: string): string {
  return JSON.stringify(text);
}

/** One character as a pattern that matches it alone, inside a class or out. */
export function characterPattern(character: string): string {
  return `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
}

/** A key for an object literal. A plain `"__proto__"` there would set the prototype instead. */
export function propertyKey(name: string): string {
  return name === "__proto__" ? `[${literal(name)}]` : literal(name);
}
