import { digest, partitionOf } from "../base/hash.ts";
import type { GraphNode } from "./graph.ts";
import type { Plan } from "./plan.ts";

/** What a step is known again by, after the pipeline has been edited. A stored format. */
export interface StepMark {
  name: string;
  /** Set if the name depends on the order of the steps. */
  numberedAs?: string;
  /** A digest of its label and its callback's source. */
  code: string;
  /** In hex, a bit for each word of those, which tells a mended step from another. */
  words: string;
  inputs: [name: string, tag: string][];
}

const WORD_BITS = 256;

function markOf(node: GraphNode): StepMark {
  const { name, numberedAs, label, inputs } = node;
  const text = `${label} ${node.role === "step" && typeof node.userCode === "function" ? String(node.userCode) : ""}`;
  let words = 0n;
  for (const word of text.match(/[\p{L}\d_]+/gu) ?? []) words |= 1n << BigInt(partitionOf(word, WORD_BITS));
  return {
    name,
    numberedAs,
    code: digest(text, 10),
    words: words.toString(16),
    inputs: inputs.map(({ node, tag }) => [node.name, tag]),
  };
}

const described = new WeakMap<Plan, string>();

/** The JSON of a `StepMark` for each of the plan's steps. */
export function stepMarks(plan: Plan): string {
  if (!described.has(plan)) described.set(plan, JSON.stringify(plan.nodes.map(markOf)));
  return described.get(plan)!;
}

/** The share of their words that two steps have in common, from 0 to 1. */
export function likeness(a: StepMark, b: StepMark): number {
  const [first, second] = [BigInt(`0x${a.words}`), BigInt(`0x${b.words}`)];
  const count = (bits: bigint): number => bits.toString(2).replaceAll("0", "").length;
  return count(first & second) / Math.max(count(first | second), 1);
}
