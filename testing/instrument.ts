import { decodeValue, encodeValue } from "../core/base/codec.ts";
import { WeirflowError } from "../core/base/errors.ts";
import { digest } from "../core/base/hash.ts";
import { lines } from "../core/formats/index.ts";
import { toFiles } from "../core/io/files/index.ts";
import { PCollection } from "../core/model/collection.ts";
import type { Context } from "../core/model/context.ts";
import type { Pipeline } from "../core/model/pipeline.ts";
import { Graph, type GraphNode, MAIN_OUTPUT } from "../core/plan/graph.ts";
import { Plan } from "../core/plan/plan.ts";
import type { Source } from "../core/runtime/source.ts";

/** An element of a collection, with its event time, window and pane. */
export interface CollectedElement<T = unknown> extends Pick<Context, "timestamp" | "window" | "pane"> {
  /** The element itself. */
  value: T;
}

/** Where the elements of collected steps are written. */
export const COLLECTED = "gs://weirflow-collected/";

export function collectedPrefix(step: string): string {
  return `${COLLECTED}${digest(step)}/`;
}

export function decodeCollected(text: string): CollectedElement[] {
  return text
    .split("\n")
    .filter(Boolean)
    .map(decodeValue<CollectedElement>);
}

export function collectInto(collection: PCollection<unknown>, step: string): void {
  collection
    .map((value, { timestamp, window, pane }) => encodeValue({ value, timestamp, window, pane }), {
      name: `collect ${step}`,
    })
    .write(toFiles(collectedPrefix(step), lines()), { name: `collected ${step}` });
}

/** The pipeline with some of its sources swapped for test streams, and a sink on each step that is collected. */
export function instrument(pipeline: Pipeline, collect: string[], streams: Record<string, Source>): Pipeline {
  if (collect.length === 0 && Object.keys(streams).length === 0) return pipeline;
  return {
    ...pipeline,
    plan(params = {}) {
      const graph = new Graph();
      graph.nodes.push(...pipeline.plan(params).nodes);
      for (const [name, source] of Object.entries(streams)) {
        const sources = graph.nodes.filter((node) => node.role === "source" && !node.traits.bounded);
        Object.assign(nodeNamed(name, sources, "event-driven source"), { source });
      }
      const steps = graph.nodes.filter((node) => node.role !== "sink" && node.role !== "view");
      for (const name of new Set(collect)) {
        const node = nodeNamed(name, steps, "step");
        collectInto(new PCollection(graph, [{ node, tag: MAIN_OUTPUT }], node.traits), name);
      }
      return new Plan(pipeline.name, graph, params);
    },
  };
}

function nodeNamed(name: string, nodes: GraphNode[], kind: string): GraphNode {
  const found = nodes.find((node) => node.name === name);
  if (found) return found;
  const names = nodes.map((node) => `"${node.name}"`).join(", ") || "none";
  throw new WeirflowError("usage", `The pipeline has no ${kind} named "${name}". It has ${names}.`);
}
