import type { Params } from "../../core/model/pipeline.ts";

/** Text with the places where a param's value goes. */
export type Template = (string | { param: string })[];

interface Outcome {
  /** Equal for any two sets of params that give the same graph. */
  shape: string;
  texts: string[];
}

export function fillTemplate(template: Template, params: Params): string {
  return template.map((part) => (typeof part === "string" ? part : params[part.param])).join("");
}

/**
 * Finds where each param goes in the texts that `evaluate` gives, by trying another value for it. A param is fixed if
 * that changes the shape, or changes a text in any other way than by standing in it.
 */
export function traceParams(
  params: Params,
  evaluate: (params: Params) => Outcome,
): { templates: Template[]; fixedParams: string[] } {
  const original = evaluate(params);
  let templates: Template[] = original.texts.map((text) => [text]);
  let traced: Params = {};
  const fixedParams: string[] = [];
  for (const [i, [name, value]] of Object.entries(params).entries()) {
    const probes = { ...traced, [name]: otherValue(value, i) };
    let outcome: Outcome;
    try {
      outcome = evaluate({ ...params, ...probes });
    } catch {
      // It takes only certain values. Unless a resource may depend on it, the functions judge another when they start.
      if (original.texts.some((text) => text.includes(value))) fixedParams.push(name);
      continue;
    }
    const isSameShape = outcome.shape === original.shape;
    const expected = templates.map((template) => fillTemplate(template, { ...params, ...traced }));
    if (isSameShape && outcome.texts.every((text, at) => text === expected[at])) continue;
    const found = outcome.texts.map((text) => toTemplate(text, probes));
    if (isSameShape && found.every((template, at) => fillTemplate(template, params) === original.texts[at])) {
      [templates, traced] = [found, probes];
    } else fixedParams.push(name);
  }
  return { templates, fixedParams };
}

/** Changes the first word, and keeps it the same sort of thing: a number, a bucket, a table spec, a topic. */
function otherValue(value: string, index: number): string {
  if (/^\d/.test(value))
    return value.replace(/\d+/, (digits) => String(Number(digits) + 1).padStart(digits.length, "0"));
  return value.replace(/^(?:gs:\/\/|projects\/)?[A-Za-z0-9]*/, `$&zq${index}q`);
}

function toTemplate(text: string, values: Params): Template {
  let template: Template = [text];
  for (const [param, value] of Object.entries(values)) {
    template = template.flatMap((part): Template => {
      if (typeof part !== "string") return [part];
      return part.split(value).flatMap((piece, i) => (i === 0 ? [piece] : [{ param }, piece]));
    });
  }
  return template.filter((part) => part !== "");
}
