import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Pipeline } from "../../core/model/pipeline.ts";
import { reserveStandardOutput } from "../terminal/output.ts";
import { compilePipeline } from "./compile-pipeline.ts";
import { importPipeline } from "./program.ts";

export function withScratchFolder<T>(use: (folder: string) => Promise<T>): Promise<T> {
  const folder = mkdtempSync(join(tmpdir(), "weirflow-"));
  return use(folder).finally(() => rmSync(folder, { recursive: true, force: true }));
}

/** A pipeline file's default export, for a command that runs none of its steps here. */
export function loadPipeline(file: string): Promise<Pipeline> {
  reserveStandardOutput();
  return withScratchFolder(async (folder) =>
    importPipeline({ url: (await compilePipeline(file, folder)).url, params: {} }),
  );
}
