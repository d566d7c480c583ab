import { WeirflowError } from "../../core/base/errors.ts";
import type { Params, Pipeline } from "../../core/model/pipeline.ts";
import type { Ports } from "../../core/ports/index.ts";
import { isServiceError } from "../../core/ports/service-error.ts";
import { readRecord } from "../../core/runtime/protocol/records.ts";
import { DEFAULT_SETTINGS, type Runtime, type Settings } from "../../core/runtime/runtime.ts";
import { DEFAULT_ENVIRONMENT, deploymentName } from "./names.ts";
import { cloudPorts } from "./project.ts";

/** What Terraform writes into a deployment's database. */
interface DeploymentRecord {
  config: Pick<Settings, "projectId" | "namespace" | "stagingLocation" | "topicPrefix"> & { params: Params };
  /** The graph as it was built, before Terraform's `params` were applied. */
  build: { params: Params; signature: string };
}

export interface Deployment {
  ports: Ports;
  settings: Settings;
  /** The values that the functions run with. */
  params: Params;
  /** The runtime that the functions have. It refuses a pipeline or a param that is not the deployed one. */
  runtimeFor(pipeline: Pipeline, givenParams?: Params, log?: Runtime["log"]): Runtime;
  close(): Promise<void>;
}

export async function openDeployment(place: {
  project: string;
  pipelineName: string;
  environment?: string;
}): Promise<Deployment> {
  const { project, pipelineName, environment = DEFAULT_ENVIRONMENT } = place;
  const ports = cloudPorts(project, deploymentName(project, pipelineName, environment));
  try {
    const stored = await readRecord<DeploymentRecord>(ports.documents, "runs", "deployment").catch((error: unknown) => {
      const hasNoDatabase = isServiceError(error, "rejected") && error.reason === "NOT_FOUND";
      if (!hasNoDatabase) throw error;
    });
    if (!stored?.value) {
      throw new WeirflowError(
        "failed",
        `"${pipelineName}" is not deployed in ${project} as the environment "${environment}". Check --project and --environment, or deploy it with weirflow build and terraform apply.`,
      );
    }
    const { config, build } = stored.value;
    const { params, ...given } = config;
    const settings = { ...DEFAULT_SETTINGS, ...given };
    const runtimeFor: Deployment["runtimeFor"] = (pipeline, givenParams = {}, log = () => {}) => {
      const changed = Object.keys(givenParams).find((name) => givenParams[name] !== params[name]);
      if (changed !== undefined) {
        throw new WeirflowError(
          "usage",
          `The deployed functions have ${changed}=${params[changed] ?? "(no value)"}. Leave --param out, or change it with Terraform's params variable.`,
        );
      }
      if (pipeline.plan(build.params).signature !== build.signature) {
        throw new WeirflowError(
          "failed",
          `The steps of "${pipelineName}" are not those that are deployed. Run weirflow build and terraform apply first.`,
        );
      }
      return { ...ports, plan: pipeline.plan(params), settings, log };
    };
    return { ports, settings, params, runtimeFor, close: () => ports.close() };
  } catch (error) {
    await ports.close();
    throw error;
  }
}
