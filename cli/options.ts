import { availableParallelism } from "node:os";
import { type Command, InvalidArgumentError, Option } from "commander";

export const EXIT = { done: 0, failed: 1, usage: 2, setAside: 3, interrupted: 130 } as const;

export interface PlaceOptions {
  dir: string;
  project?: string;
  environment?: string;
}

export interface ParamOptions {
  param: Record<string, string>;
}

export const dirOption = (): Option => new Option("--dir <folder>", "where local state is kept").default(".weirflow");

export const jsonOption = (): Option => new Option("--json", "print JSON");

export const paramOption = (): Option =>
  new Option("--param <name=value>", "a value for the pipeline's params; repeat it for more")
    .default({}, "none")
    .argParser((text: string, params: Record<string, string>) => {
      const at = text.indexOf("=");
      if (at < 1) throw new InvalidArgumentError("Write it like name=value.");
      return { ...params, [text.slice(0, at)]: text.slice(at + 1) };
    });

export function wholeNumber(least: number, most = Number.MAX_SAFE_INTEGER): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
    throw new InvalidArgumentError(
      `Give a whole number from ${least}${most < Number.MAX_SAFE_INTEGER ? ` to ${most}` : ""}.`,
    );
  };
}

/** A moment, or a length of time before now. */
export function moment(text: string): number {
  const [, date, time = "00:00", zone = "Z"] =
    /^(\d{4}-\d\d-\d\d)(?:[T ]([\d:.]+)(Z|[+-]\d\d:\d\d)?)?$/.exec(text) ?? [];
  const [, amount, unit] = /^(\d+)([smhd])$/.exec(text) ?? [];
  const unitMs: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
  const at = date ? Date.parse(`${date}T${time}${zone}`) : Date.now() - Number(amount) * unitMs[unit];
  // Date.parse takes 30 February for a day in March.
  if (Number.isNaN(at) || (date && !new Date(date).toISOString().startsWith(date)))
    throw new InvalidArgumentError("Write it like 2026-01-02, 2026-01-02T03:04Z or 12h.");
  return at;
}

export const workersOption = (): Option =>
  new Option("--workers <n>", "how many threads to use")
    .default(availableParallelism(), "all cores")
    .argParser(wholeNumber(1, 256));

export const projectOption = (): Option => new Option("--project <id>", "act on this Google Cloud project");

export const environmentOption = (): Option =>
  new Option("--environment <name>", "with --project: the environment that the pipeline was deployed as");

/** Ends a command's `--help` with command lines to copy. Each is given without the leading `weirflow`. */
export function withExamples(command: Command, ...examples: string[]): Command {
  const lines = examples.map((example) => `  weirflow ${example}`);
  return command.addHelpText("after", `\nExample${lines.length > 1 ? "s" : ""}:\n${lines.join("\n")}`);
}
