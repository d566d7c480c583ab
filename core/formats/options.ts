import { invalidPipeline, preview } from "../base/errors.ts";

/** For each option: the values that it takes, in words, and a test of one. */
export type OptionRules<Options> = Record<keyof Options, [takes: string, test: (value: unknown) => boolean]>;

export const ANYTHING: [string, () => boolean] = ["anything", () => true];
export const A_FLAG: [string, (value: unknown) => boolean] = ["true or false", (value) => typeof value === "boolean"];

export function oneOf(...choices: string[]): [string, (value: unknown) => boolean] {
  return [choices.map(preview).join(" or "), (value) => choices.includes(value as string)];
}

export function isTextList(value: unknown): boolean {
  return Array.isArray(value) && value.every((item) => typeof item === "string");
}

/** Whether `make` takes a value, for options that only a library can judge. */
export function acceptedBy(make: (value: string) => unknown): (value: unknown) => boolean {
  return (value) => {
    try {
      return typeof value === "string" && Boolean(make(value));
    } catch {
      return false;
    }
  };
}

/** Pipelines are compiled without type checks, so a misspelt option would otherwise be ignored. */
export function checkOptions<Options>(owner: string, options: object, rules: OptionRules<Options>): void {
  if (typeof options !== "object" || options === null)
    throw invalidPipeline(`${owner} takes an object of options, not ${preview(options)}.`);
  for (const [name, value] of Object.entries(options)) {
    if (!Object.hasOwn(rules, name))
      throw invalidPipeline(`${owner} has no option "${name}". It has ${Object.keys(rules).join(", ")}.`);
    const [takes, test] = rules[name as keyof Options];
    if (value !== undefined && !test(value))
      throw invalidPipeline(`${owner}: ${name} must be ${takes}, not ${preview(value)}.`);
  }
}
