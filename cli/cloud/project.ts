import { type Endpoints, type GooglePorts, googlePorts } from "../../core/ports/google/index.ts";
import { FolderObjects } from "../../core/ports/local/folder-objects.ts";
import { type Objects, parseObjectUri, routedObjects } from "../../core/ports/objects.ts";
import type { Warehouse } from "../../core/ports/warehouse.ts";

export interface Project {
  warehouse: Warehouse;
  /** Cloud Storage for a `gs://` URI, and this machine's disk for a plain path. */
  objects: Objects;
  close(): Promise<void>;
}

/** Google's services, or the stand-ins that `WEIRFLOW_ENDPOINTS` lists. */
export function cloudPorts(projectId: string, deployment = ""): GooglePorts {
  const { WEIRFLOW_ENDPOINTS } = process.env;
  const endpoints = WEIRFLOW_ENDPOINTS ? (JSON.parse(WEIRFLOW_ENDPOINTS) as Endpoints) : undefined;
  return googlePorts({ projectId, namespace: deployment, firestoreDatabase: deployment, endpoints });
}

/** The services of a project that need no deployed pipeline. */
export function openProject({ project }: { project: string }): Project {
  const ports = cloudPorts(project);
  const disk = new FolderObjects("");
  const objects = routedObjects((uri) => (parseObjectUri(uri) ? ports.objects : disk));
  return { warehouse: ports.warehouse, objects, close: () => ports.close() };
}
