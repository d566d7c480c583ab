import type { Plan } from "../../core/plan/plan.ts";
import { outline, type OutlineStep } from "../../core/plan/outline.ts";
import { loadPipeline } from "../host/load-pipeline.ts";
import type { ParamOptions } from "../options.ts";
import { aligned, printAll } from "../terminal/output.ts";

export async function graph(
  file: string,
  options: ParamOptions & { format: string; mermaid?: boolean },
): Promise<void> {
  const plan = (await loadPipeline(file)).plan(options.param);
  await printAll(options.mermaid || options.format === "mermaid" ? asMermaid(plan) : asText(plan));
}

function readsOf({ inputs, sides }: OutlineStep): string {
  const reads = [
    ...inputs.map(({ name, tag }) => (tag ? `${name}.${tag}` : name)),
    ...sides.map((side) => `${side} (side)`),
  ];
  return reads.length > 0 ? `← ${reads.join(", ")}` : "";
}

function displayOf({ displayData }: OutlineStep): string {
  return Object.entries(displayData)
    .map(([name, value]) => `${name}=${value}`)
    .join(" ");
}

function* asText(plan: Plan): Generator<string> {
  const functions = outline(plan);
  yield `${plan.name} (${plan.isLive ? "event-driven" : "bounded"})\n`;
  for (const { name, steps, next } of functions) {
    yield `\n${name}${next.length > 0 ? ` → ${next.join(", ")}` : ""}\n`;
    yield* aligned(
      steps.map((step) => [step.name, step.label, readsOf(step), displayOf(step)]),
      "  ",
    );
  }
  const others = plan.functionNames.filter((other) => !functions.some(({ name }) => name === other));
  yield `\nAlso deployed: ${others.join(", ")}\n`;
}

function* asMermaid(plan: Plan): Generator<string> {
  const quoted = (text: string): string => `"${text.replace(/["#&<>`\p{Cc}]/gu, (each) => `#${each.charCodeAt(0)};`)}"`;
  const id = (name: string): string => `s${plan.nodes.findIndex((node) => node.name === name)}`;
  const drawn = new Map<string, OutlineStep>();
  yield "flowchart TD\n";
  for (const [i, { name, steps }] of outline(plan).entries()) {
    yield `  subgraph f${i}[${quoted(name)}]\n`;
    for (const step of steps.filter((each) => !drawn.has(each.name))) {
      drawn.set(step.name, step);
      yield `    ${id(step.name)}[${quoted(step.label === step.name ? step.name : `${step.name}: ${step.label}`)}]\n`;
    }
    yield "  end\n";
  }
  for (const { name, inputs, sides } of drawn.values()) {
    for (const input of inputs)
      yield `  ${id(input.name)} -->${input.tag ? `|${quoted(input.tag)}|` : ""} ${id(name)}\n`;
    for (const side of sides) yield `  ${id(side)} -.-> ${id(name)}\n`;
  }
}
