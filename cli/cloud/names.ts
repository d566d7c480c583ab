import { digest } from "../../core/base/hash.ts";

export const DEFAULT_ENVIRONMENT = "default";

/** Names a deployment's database and namespace, as terraform/main.tf does. Every other name is read from its record. */
export function deploymentName(project: string, pipelineName: string, environment: string): string {
  const words = pipelineName
    .slice(0, 12)
    .toLowerCase()
    .match(/[a-z0-9]+/g);
  return ["wf", ...(words ?? []), digest(`${project}/${pipelineName}/${environment}`, 10)].join("-");
}
