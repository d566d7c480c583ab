import { type Command, Option } from "commander";
import { WorkerPool } from "../host/worker-pool.ts";
import { dirOption, jsonOption, projectOption, wholeNumber, withExamples, workersOption } from "../options.ts";
import type { LoadOptions } from "./load.ts";
import { FORMAT_NAMES } from "./spec.ts";

const repeated = (text: string, earlier: string[] = []): string[] => [...earlier, text];

export function addLoadCommand(program: Command): void {
  const command = program
    .command("load")
    .description("load files into a table, with no pipeline to write")
    .argument("<file...>", "files, folders or globs, as plain paths or gs:// URIs")
    .requiredOption("--table <spec>", "dataset.table or project:dataset.table")
    .option("--schema <schema>", "name:TYPE,… or BigQuery's JSON, or a .json file (default: the table's, or inferred)")
    .addOption(
      new Option("--on-change <what>", "for a file that has changed since it was loaded")
        .choices(["hold", "append", "replace"])
        .default("hold"),
    )
    .option("--reload", "add the files' rows even if they have been loaded before")
    .addOption(
      new Option("--unknown-fields <what>", "for a column that the schema lacks")
        .choices(["reject", "add", "ignore"])
        .default("reject"),
    )
    .addOption(
      new Option("--unknown-into <column>", "keep such columns in this JSON column").conflicts("unknownFields"),
    )
    .option("--max-bad-rows <n>", "how many rows may be set aside before the load fails (default: 0)", wholeNumber(0))
    .option("--dry-run", "print the schema as JSON, and load nothing")
    .addOption(jsonOption())
    .addOption(workersOption())
    .addOption(dirOption())
    .addOption(projectOption())
    .option("--temp-location <prefix>", "with --project: a gs:// prefix to stage files under")
    .optionsGroup("Reading files:")
    .addOption(new Option("--format <name>", "(default: by extension)").choices(FORMAT_NAMES))
    .option("--encoding <name>", "such as windows-1252 (default: UTF-8, or what a byte order mark says)")
    .option("--date-order <order>", "DMY, MDY or YMD, for dates like 03/04/2026", (text) => text.toUpperCase())
    .option("--century-start <year>", "the earliest year that two digits can stand for", wholeNumber(1000, 9900))
    .option("--time-zone <zone>", "the zone of timestamps that name none, such as Europe/Paris (default: UTC)")
    .option("--decimal-mark <mark>", '"." or ",", for numbers like 1,234')
    .option("--null-value <text>", "text that means null; repeat it for more", repeated)
    .option("--delimiter <character>", 'CSV: such as ";" or tab (default: what the file uses)', (text) =>
      text === "tab" || text === "\\t" ? "\t" : text,
    )
    .option("--header", "CSV: the first row is a header, even if it looks like data")
    .option("--no-header", "CSV: there is no header")
    .option("--skip-lines <n>", "CSV: how many lines come before the header", wholeNumber(0))
    .option("--no-skip-repeated-headers", "CSV: a row that repeats the header is data")
    .option("--no-quotes", 'CSV: " is a character like any other')
    .option("--no-trim", "CSV: keep spaces around cells")
    .option("--allow-jagged-rows", "CSV: rows may leave out their last cells")
    .option("--path <keys>", "JSON: the keys that lead to the array of rows, such as data.items")
    .option("--record <element>", "XML: the element that is a row (default: the root's children)")
    .action(async (files: string[], options: LoadOptions) => {
      // The threads boot while this one imports the rest and looks at the files.
      const pool = options.project === undefined && !options.dryRun ? new WorkerPool(options.workers) : undefined;
      process.exitCode = await (await import("./run-load.ts")).runLoad(files, options, pool);
    });
  withExamples(
    command,
    "load orders.csv --table shop.orders",
    'load "exports/*.csv.gz" --table shop.orders --date-order DMY --time-zone Europe/Paris',
    "load orders.csv --table shop.orders --schema id:INT64,amount:NUMERIC,paid:BOOL",
  );
}
