import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { WeirflowError } from "../../core/base/errors.ts";
import { systemClock } from "../../core/ports/index.ts";
import type { Warehouse } from "../../core/ports/warehouse.ts";
import type { Filter, Stored } from "../../core/operations/stored.ts";
import { LOCAL_PROJECT } from "../../functions/host/in-process.ts";
import { LocalFolder } from "../host/local-folder.ts";
import type { PlaceOptions } from "../options.ts";

export interface StateOptions extends PlaceOptions {
  pipeline?: string;
}

/** Local files are known by their absolute paths, so a path like `./a.csv` is made one. */
export function filterOf({ file, since, until }: Filter): Filter {
  return { file: file?.startsWith(".") && existsSync(file) ? resolve(file) : file, since, until };
}

export async function withFolder<T>({ dir }: PlaceOptions, use: (folder: LocalFolder) => Promise<T>): Promise<T> {
  const folder = new LocalFolder(dir);
  try {
    return await use(folder);
  } finally {
    await folder.close();
  }
}

export async function withWarehouse<T>(
  options: PlaceOptions,
  use: (warehouse: Warehouse, projectId: string) => Promise<T>,
): Promise<T> {
  if (options.project !== undefined) {
    const project = (await import("../cloud/index.ts")).openProject({ project: options.project });
    return use(project.warehouse, options.project).finally(() => project.close());
  }
  return withFolder(options, async (folder) => use(await folder.attach(), LOCAL_PROJECT));
}

/** What each pipeline has stored, or just the one that is named. Reading it waits for no other command. */
export async function withStored<T>(options: StateOptions, use: (all: Stored[]) => Promise<T>): Promise<T> {
  const { project, pipeline: name, environment } = options;
  if (project !== undefined) {
    if (name === undefined)
      throw new WeirflowError("usage", "With --project, name the deployed pipeline with --pipeline NAME.");
    const deployment = await (
      await import("../cloud/index.ts")
    ).openDeployment({ project, pipelineName: name, environment });
    return use([{ ...deployment.ports, name }]).finally(() => deployment.close());
  }
  return withFolder(options, (folder) => {
    const names = folder.namespaces().filter((each) => each === (name ?? each));
    if (name !== undefined && names.length === 0)
      throw new WeirflowError(
        "usage",
        `No pipeline named "${name}" has run in ${options.dir}. Leave --pipeline out to see all.`,
      );
    return use(
      names.map((name) => ({ name, documents: folder.documents(name), objects: folder.objects, clock: systemClock })),
    );
  });
}
