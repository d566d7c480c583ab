#!/usr/bin/env node
import { Command, CommanderError } from "commander";
import { messageOf, WeirflowError } from "../core/base/errors.ts";
import { addBuildCommand } from "./build/command.ts";
import { addDevCommand } from "./dev/command.ts";
import { addLoadCommand } from "./load/command.ts";
import type { RunOptions } from "./commands/run.ts";
import { WorkerPool } from "./host/worker-pool.ts";
import { dirOption, EXIT, jsonOption, paramOption, wholeNumber, workersOption } from "./options.ts";

const program = new Command("weirflow").description("Beam-style pipelines on Cloud Functions.").exitOverride();

// Each command's code is imported only when it runs, which keeps start-up short.
program
  .command("run <pipeline>")
  .description("run a pipeline to its end")
  .addOption(paramOption())
  .addOption(workersOption())
  .option("--max-bad-rows <n>", "how many rows a bounded run may set aside", wholeNumber(0))
  .addOption(jsonOption())
  .addOption(dirOption())
  .action(async (file: string, options: RunOptions & { workers: number }) => {
    const pool = new WorkerPool(options.workers);
    try {
      process.exitCode = await (await import("./commands/run.ts")).run(file, options, pool);
    } finally {
      await pool.close();
    }
  });

addLoadCommand(program);
addDevCommand(program);
addBuildCommand(program);

try {
  await program.parseAsync();
} catch (error) {
  if (!(error instanceof CommanderError)) console.error(messageOf(error));
  const isUsage =
    error instanceof CommanderError ? error.exitCode !== 0 : error instanceof WeirflowError && error.code === "usage";
  process.exitCode = isUsage ? EXIT.usage : error instanceof CommanderError ? EXIT.done : EXIT.failed;
}
