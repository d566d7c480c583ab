// What each command takes. Its code is imported only when it runs, which keeps start-up short.
import { type Command, Option } from "commander";
import { WorkerPool } from "../host/worker-pool.ts";
import {
  dirOption,
  jsonOption,
  paramOption,
  type ParamOptions,
  wholeNumber,
  withExamples,
  workersOption,
} from "../options.ts";
import type { RunOptions } from "./run.ts";

/** An action that imports its function, and takes what that gives as the exit status. */
function lazily<Args extends unknown[]>(load: () => Promise<(...args: Args) => Promise<number | void>>) {
  return async (...args: unknown[]): Promise<void> => {
    // Commander's last argument is the command itself.
    process.exitCode = (await (await load())(...(args.slice(0, -1) as Args))) ?? 0;
  };
}

function add(program: Command, usage: string, description: string, options: Option[], examples: string[]): Command {
  const command = program.command(usage).description(description);
  for (const option of options) command.addOption(option);
  return withExamples(command, ...examples);
}

const limitOption = (what: string): Option =>
  new Option("--limit <n>", `the most ${what} to print`).argParser(wholeNumber(1));

export function addRunCommand(program: Command): void {
  const maxBadRows = new Option("--max-bad-rows <n>", "how many rows a bounded run may set aside (default: 0)");
  add(
    program,
    "run <pipeline>",
    "run a pipeline to its end, or take in the files that have landed",
    [paramOption(), workersOption(), maxBadRows.argParser(wholeNumber(0)), jsonOption(), dirOption()],
    ["run pipeline.ts --param dataset=shop"],
  ).action(async (file: string, options: RunOptions & ParamOptions) => {
    const pool = new WorkerPool(options.workers);
    process.exitCode = await (await import("./run.ts")).run(file, options, pool);
  });
}

export function addReadingCommands(program: Command): void {
  add(
    program,
    "rows <table>",
    "print a table's rows as lines of JSON",
    [limitOption("rows"), dirOption()],
    ["rows shop.orders --limit 10"],
  ).action(lazily(async () => (await import("./tables.ts")).rows));
  add(program, "tables", "list the tables", [jsonOption(), dirOption()], ["tables --json"]).action(
    lazily(async () => (await import("./tables.ts")).tables),
  );
  add(
    program,
    "query <sql>",
    "run a query in the warehouse's own SQL (locally, DuckDB's)",
    [jsonOption(), dirOption()],
    ['query "select country, count(*) from shop.orders group by 1"'],
  ).action(lazily(async () => (await import("./tables.ts")).query));
  add(
    program,
    "graph <pipeline>",
    "show the steps and how they fuse into functions",
    [
      paramOption(),
      new Option("--format <format>", "how to print it").choices(["text", "mermaid"]).default("text"),
      new Option("--mermaid", "short for --format mermaid"),
      dirOption().hideHelp(),
    ],
    ["graph pipeline.ts --mermaid"],
  ).action(lazily(async () => (await import("./graph.ts")).graph));
  add(
    program,
    "dead-letters",
    "list the rows and files that were set aside",
    [limitOption("letters"), jsonOption(), dirOption()],
    ["dead-letters --json"],
  ).action(lazily(async () => (await import("./dead-letters.ts")).deadLetters));
}
