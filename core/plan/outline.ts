import { type GraphNode, MAIN_OUTPUT, viewsOf } from "./graph.ts";
import { LOAD_JOB_FUNCTION, type Plan } from "./plan.ts";

export interface OutlineStep {
  name: string;
  label: string;
  /** The steps that it reads, each with the output's tag if that is not the main one. */
  inputs: { name: string; tag?: string }[];
  sides: string[];
  displayData: NonNullable<GraphNode["displayData"]>;
}

/** One Cloud Function, and the steps that are fused into it. A step behind a Flatten is in several. */
export interface OutlineFunction {
  name: string;
  laneKeys: string[];
  steps: OutlineStep[];
  /** The functions that its output goes to. */
  next: string[];
}

function stepOf(node: GraphNode): OutlineStep {
  return {
    name: node.name,
    label: node.label,
    displayData: node.displayData ?? {},
    inputs: node.inputs.map(({ node: { name }, tag }) => (tag === MAIN_OUTPUT ? { name } : { name, tag })),
    sides: viewsOf(node).map(({ name }) => name),
  };
}

/** The graph as people read it: the stages in order, and then the load-job function. */
export function outline(plan: Plan): OutlineFunction[] {
  const names = [...new Set(plan.lanes.map((lane) => lane.functionName))];
  names.sort((a, b) => Number(a === LOAD_JOB_FUNCTION) - Number(b === LOAD_JOB_FUNCTION));
  return names.map((name) => {
    const lanes = plan.lanes.filter((lane) => lane.functionName === name);
    const nodes = new Set<GraphNode>(lanes.flatMap((lane) => [lane.node, ...lane.steps]));
    const readers = plan.lanes.filter((lane) => [...lane.upstream, ...lane.views].some((read) => lanes.includes(read)));
    return {
      name,
      laneKeys: lanes.map((lane) => lane.key),
      steps: plan.nodes.filter((node) => nodes.has(node)).map(stepOf),
      next: [...new Set(readers.map((lane) => lane.functionName))].filter((other) => other !== name),
    };
  });
}
