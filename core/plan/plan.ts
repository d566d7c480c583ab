import { digest } from "../base/hash.ts";
import { getOrCreate } from "../base/values.ts";
import { describeWindowing } from "../model/windows.ts";
import { topicPath } from "../ports/messages.ts";
import type { Need } from "../runtime/needs.ts";
import {
  type Graph,
  type GraphNode,
  type Output,
  runsFused,
  type SourceNode,
  type StepNode,
  viewsOf,
} from "./graph.ts";

export const INGEST_FUNCTION = "ingest";
export const LOAD_JOB_FUNCTION = "load-job";
export const TICK_FUNCTION = "tick";

/** The scope of event-driven work. Every bounded run is a scope of its own, named by its ID. */
export const LIVE = "live";

export type LaneNode = Exclude<GraphNode, StepNode>;

/**
 * A place where work waits between invocations. The lane of a source, group or reshuffle is a stage: it has a function
 * of its own, which runs the steps fused behind it.
 */
export interface Lane<N extends LaneNode = LaneNode> {
  /** The node's name, and a fingerprint of all that its stored work depends on. */
  key: string;
  node: N;
  functionName: string;
  steps: StepNode[];
  upstream: Lane[];
  downstream: Lane[];
  /** The side inputs that its steps and sinks read. */
  views: Lane[];
}

/** A graph, fused into stages. Every function builds the same one. */
export class Plan {
  readonly name: string;
  readonly nodes: readonly GraphNode[];
  /** Each after all that it reads. */
  readonly lanes: Lane[] = [];
  /** Whether any source is event-driven. */
  readonly isLive: boolean;
  /** Changes when the graph does. */
  readonly signature: string;
  readonly #byNode = new Map<GraphNode, Lane>();
  readonly #consumers = new Map<GraphNode, { node: GraphNode; tag: string }[]>();
  /** In a live pipeline, what feeds a bounded side input runs as a bounded run, so that it can be run again. */
  readonly #lookupNodes: Set<GraphNode>;
  readonly #liveNodes: Set<GraphNode>;

  constructor(name: string, graph: Graph, params: Record<string, string>) {
    this.name = name;
    this.nodes = graph.nodes;
    this.isLive = graph.nodes.some((node) => !node.traits.bounded);
    for (const node of graph.nodes) {
      for (const { node: producer, tag } of node.inputs) {
        getOrCreate(this.#consumers, producer, () => []).push({ node, tag });
      }
    }
    this.#fuse();
    const isLookup = (node: GraphNode): boolean => this.isLive && node.role === "view" && node.traits.bounded;
    this.#lookupNodes = ancestry(graph.nodes.filter(isLookup), true);
    this.#liveNodes = ancestry(
      graph.nodes.filter((node) => !this.#lookupNodes.has(node)),
      false,
    );
    const lookups = graph.nodes.filter((node) => this.#lookupNodes.has(node));
    this.signature = [
      graph.nodes.map((node) => [node.name, node.label]),
      lookups.map((node) => [node.label, this.#byNode.get(node)?.key]),
    ]
      .map((described) => digest(JSON.stringify([params, described]), 16))
      .join("-");
  }

  /** Whether the plan with that signature made its lookups as this one does, so that what it read can be used. */
  sharesLookupsWith(signature: string): boolean {
    return signature.split("-")[1] === this.signature.split("-")[1];
  }

  /** Whether event-driven steps read bounded side inputs, which a bounded run of their own must make first. */
  get hasLookups(): boolean {
    return this.#lookupNodes.size > 0;
  }

  get stages(): Lane[] {
    return this.lanes.filter((lane) => lane.node.role !== "view" && lane.node.role !== "sink");
  }

  get sources(): Lane<SourceNode>[] {
    return this.lanes.filter((lane): lane is Lane<SourceNode> => lane.node.role === "source");
  }

  /** Every Cloud Function that this pipeline needs. Each has a topic of the same name. */
  get functionNames(): string[] {
    const names = this.lanes.map((lane) => lane.functionName);
    return [...new Set([...(this.isLive ? [INGEST_FUNCTION] : []), ...names, TICK_FUNCTION])];
  }

  /** What its sources and sinks use. */
  get needs(): (Need & { step: string })[] {
    return this.nodes.flatMap((node) => {
      const needs = node.role === "source" ? node.source.needs : node.role === "sink" ? node.sink.needs : undefined;
      return (needs ?? []).map((need) => ({ ...need, step: node.name }));
    });
  }

  /** The users' topics whose messages the ingest function takes, each as an ID or as `projects/P/topics/T`. */
  get subscribedTopics(): string[] {
    return this.#topicsTo("subscribe");
  }

  /** The users' topics that the load-job function publishes to. */
  get publishedTopics(): string[] {
    return this.#topicsTo("publish");
  }

  subscribesTo(topic: string, projectId: string): boolean {
    return this.subscribedTopics.some((each) => topicPath(projectId, each) === topicPath(projectId, topic));
  }

  laneOf<N extends LaneNode>(node: N): Lane<N> {
    return this.#byNode.get(node) as Lane<N>;
  }

  /** Undefined for work that a different revision of the pipeline stored. */
  laneByKey(key: string): Lane | undefined {
    return this.lanes.find((lane) => lane.key === key);
  }

  runsIn(scope: string, node: GraphNode): boolean {
    if (!this.isLive) return scope !== LIVE;
    return (scope === LIVE ? this.#liveNodes : this.#lookupNodes).has(node);
  }

  lanesIn(scope: string): Lane[] {
    return this.lanes.filter((lane) => this.runsIn(scope, lane.node));
  }

  /** A node that reads the same output twice is listed twice. */
  consumersOf(scope: string, node: GraphNode, tag: string): GraphNode[] {
    const consumers = this.#consumers.get(node) ?? [];
    return consumers.filter((each) => each.tag === tag && this.runsIn(scope, each.node)).map((each) => each.node);
  }

  #topicsTo(use: "subscribe" | "publish"): string[] {
    return [...new Set(this.needs.filter(({ to }) => to === use).map(({ at }) => at as string))];
  }

  #fuse(): void {
    /** The lanes whose invocations run each node's code. There are several behind a Flatten. */
    const hosts = new Map<GraphNode, Lane[]>();
    const hostsOf = (output: Output): Lane[] =>
      runsFused(output) ? hosts.get(output.node)! : [this.laneOf(output.node as LaneNode)];

    for (const node of this.nodes) {
      const upstream = [...new Set(node.inputs.flatMap(hostsOf))];
      hosts.set(node, upstream);
      const views = viewsOf(node).map((view) => this.laneOf(view));
      for (const host of upstream) {
        if (node.role !== "reshuffle") host.views = [...new Set([...host.views, ...views])];
        if (node.role === "step") host.steps.push(node);
      }
      if (node.role === "step") continue;
      const key = `${slug(node.name)}.${digest(fingerprint(node), 8)}`;
      const functionName = this.#functionFor(node, upstream);
      const lane: Lane = { key, node, functionName, steps: [], upstream, downstream: [], views: [] };
      if (node.role === "reshuffle") lane.views = [...new Set(views)];
      for (const host of upstream) host.downstream.push(lane);
      this.lanes.push(lane);
      this.#byNode.set(node, lane);
    }
  }

  #functionFor(node: LaneNode, upstream: Lane[]): string {
    if (node.role === "sink") return LOAD_JOB_FUNCTION;
    if (node.role === "view") return upstream[0].functionName;
    const name = `stage-${slug(node.name)}`;
    return this.lanes.some((lane) => lane.functionName === name) ? `${name}-${digest(node.name, 4)}` : name;
  }
}

/** The part of a lane's key that names its step, without the fingerprint. */
export function stepOfLane(laneKey: string): string {
  return laneKey.slice(0, laneKey.lastIndexOf("."));
}

function ancestry(ends: GraphNode[], throughBoundedViews: boolean): Set<GraphNode> {
  const found = new Set(ends);
  for (const node of found) {
    for (const input of node.inputs) found.add(input.node);
    for (const view of viewsOf(node)) if (throughBoundedViews || !view.traits.bounded) found.add(view);
  }
  return found;
}

function fingerprint(node: LaneNode): string {
  const parts: unknown[] = [node.name, node.role];
  if (node.role === "source") parts.push(node.source.fingerprint);
  if (node.role === "sink") parts.push(node.sink.kind);
  if (node.role === "reshuffle") parts.push(node.splittable !== undefined);
  if (node.role === "group") parts.push(node.partitions, node.combineFn?.name ?? node.combineFn !== undefined);
  if (node.role === "group" && node.layout !== undefined) parts.push(node.layout);
  if (node.role === "group" || node.role === "view") parts.push(describeWindowing(node.traits.windowing));
  return JSON.stringify(parts);
}

/** Lower case, digits and hyphens, as cloud resource names need. */
function slug(name: string): string {
  const words = name.replace(/([a-z])([A-Z])/g, "$1-$2").toLowerCase();
  return (words.match(/[a-z0-9]+/g) ?? ["step"]).join("-").slice(0, 40).replace(/-$/, "");
}
