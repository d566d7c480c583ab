import { Command, CommanderError } from "commander";
import { WeirflowError } from "../core/base/errors.ts";
import { addBuildCommand } from "./build/command.ts";
import { addOperatingCommands, addReadingCommands, addStartingCommands } from "./commands/index.ts";
import { addDevCommand } from "./dev/command.ts";
import { describeError } from "./terminal/errors.ts";
import { packageVersion } from "./host/dist.ts";
import { Interrupted } from "./terminal/interrupt.ts";
import { addLoadCommand } from "./load/command.ts";
import { EXIT, withExamples } from "./options.ts";
import { print, say } from "./terminal/output.ts";

const program = new Command("weirflow")
  .description("Beam-style pipelines on Cloud Functions, from files to BigQuery, exactly once.")
  .version(packageVersion())
  .option("--debug", "print errors in full, with stacks")
  .on("option:debug", () => (process.env.WEIRFLOW_DEBUG = "1"))
  .showHelpAfterError("Add --help for the options and an example.")
  .exitOverride();
withExamples(program, "init", "run pipeline.ts", "load orders.csv --table shop.orders", "status");

addStartingCommands(program);
addLoadCommand(program);
addDevCommand(program);
addReadingCommands(program);
addOperatingCommands(program);
addBuildCommand(program);

function report(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.done : EXIT.usage;
  say(error instanceof Interrupted ? error.message : describeError(error));
  if (error instanceof Interrupted) return EXIT.interrupted;
  return error instanceof WeirflowError && error.code === "usage" ? EXIT.usage : EXIT.failed;
}

// The pipeline's own code runs on this thread too, while it is loaded.
process.on("uncaughtException", (error) => process.exit(report(error)));
const abandoned = new Promise<never>((_, reject) =>
  process.once("beforeExit", () => reject(new Error("The pipeline awaits a promise that nothing will ever settle."))),
);

async function runCommand(): Promise<void> {
  try {
    await Promise.race([program.parseAsync(), abandoned]);
  } catch (error) {
    process.exitCode = report(error);
  }
  // A timer or a connection that the pipeline left open must not keep the command from ending.
  await print("");
  process.stderr.write("", () => process.exit());
}

void runCommand();
