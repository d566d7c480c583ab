import { invalidPipeline, preview } from "./errors.ts";

/** The values that an option takes, in words, and a test of one. */
export interface Rule {
  takes: string;
  test: (value: unknown) => boolean;
}

export type OptionRules<Options> = Record<keyof Options, Rule>;

const rule = (takes: string, test: Rule["test"]): Rule => ({ takes, test });

export const ANYTHING = rule("anything", () => true);
export const A_FLAG = rule("true or false", (value) => typeof value === "boolean");
export const A_TEXT_LIST = rule(
  "a list of strings",
  (value) => Array.isArray(value) && value.every((item) => typeof item === "string"),
);

export function oneOf(...choices: string[]): Rule {
  return rule(choices.map(preview).join(" or "), (value) => choices.includes(value as string));
}

export function matching(takes: string, pattern: RegExp): Rule {
  return rule(takes, (value) => typeof value === "string" && pattern.test(value));
}

export function wholeNumber(takes: string, least: number, most = Infinity): Rule {
  return rule(takes, (value) => Number.isInteger(value) && (value as number) >= least && (value as number) <= most);
}

/** Whether `make` takes a value, for options that only a library can judge. */
export function acceptedBy(takes: string, make: (value: string) => unknown): Rule {
  return rule(takes, (value) => {
    try {
      return typeof value === "string" && Boolean(make(value));
    } catch {
      return false;
    }
  });
}

/** Pipelines are compiled without type checks, so a misspelt option would otherwise be ignored. */
export function checkOptions<Options>(owner: string, options: object, rules: OptionRules<Options>): void {
  if (typeof options !== "object" || options === null)
    throw invalidPipeline(`${owner} takes an object of options, not ${preview(options)}.`);
  for (const [name, value] of Object.entries(options)) {
    if (!Object.hasOwn(rules, name))
      throw invalidPipeline(`${owner} has no option "${name}". It has ${Object.keys(rules).join(", ")}.`);
    const { takes, test } = rules[name as keyof Options];
    if (value !== undefined && !test(value))
      throw invalidPipeline(`${owner}: ${name} must be ${takes}, not ${preview(value)}.`);
  }
}
