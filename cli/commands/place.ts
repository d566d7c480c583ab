import { systemClock } from "../../core/ports/index.ts";
import type { Warehouse } from "../../core/ports/warehouse.ts";
import type { Stored } from "../../core/runtime/operations/stored.ts";
import { LOCAL_PROJECT } from "../../functions/host/in-process.ts";
import { LocalFolder } from "../host/local-folder.ts";
import type { PlaceOptions } from "../options.ts";

export interface StateOptions extends PlaceOptions {
  pipeline?: string;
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
  return withFolder(options, async (folder) => use(await folder.attach(), LOCAL_PROJECT));
}

/** What each pipeline has stored, or just the one that is named. Reading it waits for no other command. */
export async function withStored<T>(options: StateOptions, use: (all: Stored[]) => Promise<T>): Promise<T> {
  return withFolder(options, (folder) => {
    const names = folder.namespaces().filter((name) => name === (options.pipeline ?? name));
    return use(
      names.map((name) => ({ name, documents: folder.documents(name), objects: folder.objects, clock: systemClock })),
    );
  });
}
