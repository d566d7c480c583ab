// What each command takes. Its code is imported only when it runs, which keeps start-up short.
import { type Command, Option } from "commander";
import { WorkerPool } from "../host/worker-pool.ts";
import {
  dirOption,
  environmentOption,
  jsonOption,
  moment,
  paramOption,
  type ParamOptions,
  projectOption,
  wholeNumber,
  withExamples,
  workersOption,
} from "../options.ts";
import type { RunOptions } from "./run.ts";

interface Definition<Args extends unknown[]> {
  usage: string;
  description: string;
  options: Option[];
  examples: string[];
  /** Imports the command's function. What that gives is the exit status. */
  load: () => Promise<(...args: Args) => Promise<number | void>>;
}

function add<Args extends unknown[]>(program: Command, definition: Definition<Args>): void {
  const { usage, description, options, examples, load } = definition;
  const command = withExamples(program.command(usage).description(description), ...examples);
  for (const option of options) command.addOption(option);
  command.action(async (...args: unknown[]) => {
    // Commander's last argument is the command itself.
    process.exitCode = (await (await load())(...(args.slice(0, -1) as Args))) ?? 0;
  });
}

const limitOption = (what: string): Option =>
  new Option("--limit <n>", `the most ${what} to print`).argParser(wholeNumber(1));
const placeOptions = (): Option[] => [dirOption(), projectOption()];
const pipelineOptions = (): Option[] => [
  paramOption(),
  workersOption(),
  jsonOption(),
  ...placeOptions(),
  environmentOption(),
];
const filterOptions = (): Option[] => [
  new Option("--file <text>", "only files whose URI holds this text"),
  new Option("--since <time>", "only from this time on: 2026-01-02, 2026-01-02T03:04Z, or 12h ago as 12h").argParser(
    moment,
  ),
  new Option("--until <time>", "only up to this time").argParser(moment),
  new Option("--pipeline <name>", "only this pipeline; needed with --project"),
  jsonOption(),
  ...placeOptions(),
  environmentOption(),
];

export function addStartingCommands(program: Command): void {
  add(program, {
    usage: "init",
    description: "start a project in this folder",
    options: [dirOption()],
    examples: ["init"],
    load: async () => (await import("./init.ts")).init,
  });
  add(program, {
    usage: "test <files...>",
    description: "compile node:test files as pipelines are, and run them",
    options: [],
    examples: ["test pipeline.test.ts"],
    load: async () => (await import("./test.ts")).test,
  });
  add(program, {
    usage: "run <pipeline>",
    description: "run a pipeline to its end, or take in the files that have landed",
    options: [
      new Option("--max-bad-rows <n>", "how many rows a bounded run may set aside (default: 0)").argParser(
        wholeNumber(0),
      ),
      ...pipelineOptions(),
    ],
    examples: ["run pipeline.ts --param dataset=shop", "run pipeline.ts --project my-project"],
    load: async () => async (file: string, options: RunOptions & ParamOptions) => {
      // The threads boot while the rest is imported.
      const pool = options.project === undefined ? new WorkerPool(options.workers) : undefined;
      return (await import("./run.ts")).run(file, options, pool);
    },
  });
}

export function addReadingCommands(program: Command): void {
  add(program, {
    usage: "rows <table>",
    description: "print a table's rows as lines of JSON",
    options: [limitOption("rows"), jsonOption().hideHelp(), ...placeOptions()],
    examples: ["rows shop.orders --limit 10"],
    load: async () => (await import("./tables.ts")).rows,
  });
  add(program, {
    usage: "tables",
    description: "list the tables",
    options: [jsonOption(), ...placeOptions()],
    examples: ["tables --json"],
    load: async () => (await import("./tables.ts")).tables,
  });
  add(program, {
    usage: "query <sql>",
    description: "run a query in the warehouse's own SQL (locally, DuckDB's)",
    options: [jsonOption(), ...placeOptions()],
    examples: ['query "select country, count(*) from shop.orders group by 1"'],
    load: async () => (await import("./tables.ts")).query,
  });
  add(program, {
    usage: "graph <pipeline>",
    description: "show the steps and how they fuse into functions",
    options: [
      paramOption(),
      new Option("--format <format>", "how to print it").choices(["text", "mermaid"]).default("text"),
      new Option("--mermaid", "short for --format mermaid"),
      dirOption().hideHelp(),
    ],
    examples: ["graph pipeline.ts --mermaid"],
    load: async () => (await import("./graph.ts")).graph,
  });
  add(program, {
    usage: "status",
    description: "show what became of each file, and what is waiting or stuck",
    options: [limitOption("files of each pipeline").default(100), ...filterOptions()],
    examples: ["status --since 12h", "status --file 2026-01-02.csv --pipeline orders --project my-project"],
    load: async () => (await import("./status.ts")).status,
  });
  add(program, {
    usage: "dead-letters",
    description: "list the rows and files that were set aside",
    options: [limitOption("dead letters"), ...filterOptions()],
    examples: ["dead-letters --file orders/ --json"],
    load: async () => (await import("./dead-letters.ts")).deadLetters,
  });
}

export function addOperatingCommands(program: Command): void {
  add(program, {
    usage: "replay [pipeline]",
    description: "send dead letters and parked work through the mended pipeline, once",
    options: pipelineOptions(),
    examples: ["replay pipeline.ts"],
    load: async () => (await import("./replay.ts")).replay,
  });
  add(program, {
    usage: "reload <pipeline> <file>",
    description: "load a file again",
    options: [
      new Option("--append", "add its rows even though the earlier ones are not replaced"),
      ...pipelineOptions(),
    ],
    examples: ["reload pipeline.ts gs://landing/orders/monday.csv"],
    load: async () => (await import("./steering.ts")).reload,
  });
  add(program, {
    usage: "release <pipeline> <file>",
    description: "take in a file that is held because it changed",
    options: pipelineOptions(),
    examples: ["release pipeline.ts gs://landing/orders/monday.csv"],
    load: async () => (await import("./steering.ts")).release,
  });
  const switches = {
    pause: "stop reading and writing, and keep recording the files that land",
    drain: "finish what has landed, and let later files wait",
    resume: "go on after a pause or a drain",
  };
  for (const [name, description] of Object.entries(switches)) {
    add(program, {
      usage: `${name} <pipeline>`,
      description,
      options: pipelineOptions(),
      examples: [`${name} pipeline.ts --project my-project`],
      load: async () => (await import("./steering.ts"))[name as keyof typeof switches],
    });
  }
}
