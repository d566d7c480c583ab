import { spawnSync } from "node:child_process";
import { fileURLToPath } from "node:url";
import { compilePipeline } from "../host/compile-pipeline.ts";
import { EXIT } from "../options.ts";
import { withScratchFolder } from "../host/load-pipeline.ts";

/** Compiles `node:test` files as a pipeline is, and runs them. Node 20 cannot load TypeScript by itself. */
export function test(files: string[]): Promise<number> {
  return withScratchFolder(async (folder) => {
    const compiled = await Promise.all(
      files.map(async (file) => fileURLToPath((await compilePipeline(file, folder)).url)),
    );
    const args = ["--enable-source-maps", "--test", "--test-reporter=spec", ...compiled];
    return spawnSync(process.execPath, args, { stdio: "inherit" }).status === 0 ? EXIT.done : EXIT.failed;
  });
}
