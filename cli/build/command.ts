import type { Command } from "commander";
import { paramOption, type ParamOptions, withExamples } from "../options.ts";

export function addBuildCommand(program: Command): void {
  withExamples(program.command("build <pipeline>"), "build pipeline.ts --out deploy --param dataset=sales")
    .description("bundle a pipeline, and write a Terraform root that deploys it")
    .requiredOption("--out <folder>", "where to write it; Terraform's state and your own files there are kept")
    .addOption(paramOption())
    .action(async (file: string, options: ParamOptions & { out: string }) => {
      await (await import("./build.ts")).build(file, options.out, options.param);
    });
}
