import type { Params, Pipeline } from "../../core/model/pipeline.ts";
import type { Plan } from "../../core/plan/plan.ts";
import { type Access, accessReader, type OpenStep } from "./access.ts";
import { type Template, traceParams } from "./param-templates.ts";

/** A plan, as Terraform reads it. */
export interface Manifest {
  format: 1;
  pipeline: string;
  isLive: boolean;
  maxBadRows: number;
  signature: string;
  params: Params;
  /** The params that Terraform may not override. */
  fixedParams: string[];
  /** `kind` is "stage", or else the function's own name. Each kind has a service account. */
  functions: { name: string; kind: string; steps: string[] }[];
  needs: { to: Access["to"]; at: Template }[];
  openSteps: OpenStep[];
}

/** What no deployment of one build may change. */
export function shapeOf(plan: Plan): string {
  return JSON.stringify([plan.functionNames, plan.nodes.map((node) => node.name)]);
}

export async function describePipeline(pipeline: Pipeline, params: Params): Promise<Manifest> {
  const plan = pipeline.plan(params);
  const accessOf = await accessReader(plan);
  const { access, openSteps } = accessOf(plan);
  const { templates, fixedParams } = traceParams(params, (tried) => {
    const other = pipeline.plan(tried);
    const found = accessOf(other).access;
    return { shape: shapeOf(other) + found.map(({ to }) => to).join(), texts: found.map(({ at }) => at) };
  });
  const needs = access.map(({ to }, i) => ({ to, at: templates[i] }));
  return {
    format: 1,
    pipeline: pipeline.name,
    isLive: plan.isLive,
    maxBadRows: pipeline.options.maxBadRows ?? 0,
    signature: plan.signature,
    params,
    fixedParams,
    functions: plan.functionNames.map((name) => ({
      name,
      kind: plan.stages.some((lane) => lane.functionName === name) ? "stage" : name,
      steps: plan.lanes
        .filter((lane) => lane.functionName === name)
        .flatMap((lane) => [lane.node, ...lane.steps].map((node) => node.name)),
    })),
    needs: [...new Map(needs.map((need) => [JSON.stringify(need), need])).values()],
    openSteps,
  };
}
