import { WeirflowError } from "../../core/base/errors.ts";
import type { Params, Pipeline } from "../../core/model/pipeline.ts";

/** All that a thread or process needs to build the same graph as every other. */
export interface Program {
  /** A compiled module whose default export is a pipeline. */
  url: string;
  params: Params;
  /** The user's file that it was compiled from, if there is one. */
  file?: string;
}

export async function importPipeline({ url }: Program): Promise<Pipeline> {
  process.setSourceMapsEnabled(true);
  const { default: exported } = (await import(url)) as { default?: Partial<Pipeline> };
  if (typeof exported?.plan === "function") return exported as Pipeline;
  throw new WeirflowError(
    "invalid-pipeline",
    'The file exports no pipeline. End it with: export default pipeline("name", (p) => { … });',
  );
}
