import type { Command } from "commander";
import { dirOption, paramOption, wholeNumber, withExamples, workersOption } from "../options.ts";
import type { DevOptions } from "./dev.ts";

export function addDevCommand(program: Command): void {
  const command = program
    .command("dev <pipeline>")
    .description("serve the pipeline's functions on this machine, and take in files as they land")
    .addOption(paramOption())
    .option("--port <n>", "the port of the dev page; 0 takes any that is free", wholeNumber(0, 65_535), 0)
    .option("--emulators", "use Google's Pub/Sub and Firestore emulators, with each function in its own process")
    .addOption(Object.assign(workersOption(), { description: "how many processes to use, without --emulators" }))
    .addOption(dirOption())
    .action(async (file: string, options: DevOptions) => (await import("./dev.ts")).dev(file, options));
  withExamples(command, "dev pipeline.ts --port 8080", "dev pipeline.ts --emulators");
}
