import { onTestFinished } from "vitest";
import type { Pipeline } from "weirflow";
import type { Settings } from "../../core/runtime/runtime.ts";
import { MemoryProject } from "../../testing/memory-project.ts";

export { all } from "../../testing/memory-project.ts";

/** A project in memory, on a manual clock, running the production handlers. Make it inside a test. */
export function world(settings: Partial<Settings> = {}) {
  const project = new MemoryProject(settings);
  onTestFinished(() => project.close());
  const { clock, objects, documents, warehouse, logs } = project;
  return {
    clock,
    objects,
    documents,
    warehouse,
    logs,
    deploy: (pipeline: Pipeline, params = {}) => project.deploy(pipeline, params),
    run: (pipeline: Pipeline, params = {}) => project.deploy(pipeline, params).run(),
    texts: async (prefix: string) => Object.values(await project.files(prefix)),
    jsonLines: (prefix: string) => project.jsonLines<ReturnType<typeof JSON.parse>>(prefix),
    rows: (table: string) => project.rows(table),
    deadLetters: () => project.deadLetters(),
  };
}
